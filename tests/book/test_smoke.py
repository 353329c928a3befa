"""`make reproduce PROFILE=smoke` from nothing, killed once on the way."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from urllib.parse import unquote

import nbformat
import pytest
from bs4 import BeautifulSoup

import recipeplan
from recipeplan.book.building import chapters
from recipeplan.book.executing import execute_chapter, has_code, read_chapter
from recipeplan.book.report import print_report, report_html
from recipeplan.cli import main
from recipeplan.experiments import liu, pipeline
from recipeplan.experiments.data import sample
from recipeplan.experiments.outputs import outputs, outputs_job
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import weights_job
from recipeplan.runtime.files import read_rows, write_rows
from recipeplan.settings import RESULTS, ROOT
from recipeplan.store.results import PLAN_AWARE, Results, write_results


def built(runs):
    return {path.parent: path.stat().st_mtime_ns for path in runs.glob("*/*/manifest.json")}


def ours():
    return {path: path.stat().st_mtime_ns for path in RESULTS.rglob("*")}


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    folder, before = tmp_path_factory.mktemp("smoke") / "a folder with spaces", ours()
    command = ["make", "reproduce", "PROFILE=smoke", f"RUNS={folder}/runs", f"BUILD={folder}/build"]
    command += [f"VENV={sys.prefix}", f"--old-file={sys.prefix}/.recipeplan-installed"]
    with subprocess.Popen(command, cwd=ROOT, start_new_session=True) as first:
        while not any(folder.glob("runs/planner/*.partial")):
            assert first.poll() is None, "the run ended before it trained the planner"
            time.sleep(0.05)
        os.killpg(first.pid, signal.SIGKILL)
    before_kill = built(folder / "runs")
    printed = subprocess.check_output(command, cwd=ROOT, text=True)
    assert ours() == before
    return folder, before_kill, printed


@pytest.fixture(scope="module")
def run(smoke):
    return Run.open("smoke", runs=smoke[0] / "runs")


@pytest.fixture(scope="module")
def results(run):
    return Results(pipeline.results_folder(run))


@pytest.fixture(scope="module")
def site(smoke):
    return smoke[0] / "build" / "html"


@pytest.fixture(scope="module")
def pages(site):
    paths = {name: site / "chapters" / f"{name}.html" for name in chapters(ROOT)}
    return {name: BeautifulSoup(path.read_bytes(), "html.parser") for name, path in paths.items()}


def test_what_was_finished_before_the_kill_is_not_built_again(smoke):
    folder, before_kill, _ = smoke
    assert "corpus" in {path.parent.name for path in before_kill}
    assert before_kill.items() < built(folder / "runs").items()
    assert not any(folder.glob("runs/*/*.partial"))


def test_it_ends_with_the_reader_s_findings_beside_ours(smoke, results):
    *_, findings = smoke[2].partition("Your results")
    figure = r"[\d.]+ \([\d.]+, [\d.]+\) +"
    yours, our = re.search(rf"({figure})({figure})BLEU: Plan-aware\n", findings).groups()
    assert float(yours.split()[0]) < 5 < float(our.split()[0])
    assert re.search("Inconclusive +Reproduced +Plan-aware decoding follows the plan", findings)
    assert f"make book RESULTS='{results.folder}'" in findings


@pytest.mark.parametrize("chapter", chapters(ROOT))
def test_every_chapter_shows_the_reader_s_results_and_all_of_them(smoke, pages, chapter):
    page = pages[chapter]
    names = [caption["id"] for caption in page.select(".result-caption")]
    assert len(names) == len(set(names))
    lines = " ".join(line.text for line in page.select(".result-source"))
    assert "The study;" not in lines and not page.select(".missing")
    if "Your run" in lines:
        assert page.select_one(".notice").text.startswith("Toy result. Your run: profile smoke.")
    assert "≠ The cell" not in page.text and str(smoke[0]) not in str(page)


def test_no_link_is_dead_and_none_leaves_the_site_s_folder(site, pages):
    for name, page in pages.items():
        assert not page.select("script[src*='//'], link[href*='//'], img[src^=http], iframe")
        for link in page.select("a[href], link[href], [src]"):
            address = link.get("href") or link["src"]
            if address.startswith(("http", "data:")):
                continue
            file, _, label = unquote(address.partition("?")[0]).partition("#")
            target = (site / "chapters" / (file or f"{name}.html")).resolve()
            assert target.is_relative_to(site.resolve()) and target.exists(), (name, address)
            if label and file and target.stem in pages:
                assert pages[target.stem].find(id=label), (name, address)
    assert list(site.glob("rate/pairs-*.html")) and not list(site.rglob("*.key.json"))


def test_each_of_the_papers_tables_and_figures_leads_to_ours(pages):
    links = pages["credits"].find(id="papers-tables").find_next("table").select("tbody a")
    assert len(links) == 16
    for link in links:
        page, _, label = link["href"].partition(".html#")
        kind, number = link.text.split()
        assert re.match(rf"{kind}s? (\d and )?{number}", pages[page].find(id=label).text)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_every_latex_download_compiles(pages, tmp_path):
    links = (link for page in pages.values() for link in page.select("a[download$='.tex']"))
    files = [unquote(link["href"].partition(",")[2]) for link in links]
    starts, tables = zip(*(text.split(r"\begin{document}") for text in files), strict=True)
    (start,) = set(starts)  # so one run will do for them all
    body = "".join(table.replace(r"\end{document}", r"\clearpage") for table in tables)
    (tmp_path / "a.tex").write_text(rf"{start}\begin{{document}}{body}\end{{document}}", "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0 and len(files) > 30, done.stdout[-1500:]


def test_no_page_scrolls_sideways_on_a_small_phone(site, page):
    page.set_viewport_size({"width": 320, "height": 640})
    for name in chapters(ROOT):
        page.goto((site / "chapters" / f"{name}.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, name


def test_the_report_is_a_paper_with_no_word_of_the_site(site, results, page, tmp_path):
    paths = {name: site.parent / "source" / f"{name}.ipynb" for name in chapters(ROOT)}
    html = report_html(ROOT, {name: nbformat.read(p, 4) for name, p in paths.items()}, results)
    page.set_content(html)
    after_an_empty_section = page.locator("h2 + h2, h3 + h2, h3 + h3")
    assert after_an_empty_section.all_inner_texts() == []
    of_the_site = r"make lab|JupyterLab|\b[Cc]lick|\b(?:[Tt]his|[Tt]he) (?:cell|page|chapter)s?\b"
    assert re.findall(f".{{,40}}(?:{of_the_site}).{{,40}}", page.inner_text("body")) == []
    cited = page.inner_text(".references")
    assert "LoRA" in cited and "Stein" in cited
    print_report(html, tmp_path / "report.pdf")
    if not shutil.which("pdftotext"):
        pytest.skip("counting the pages needs pdftotext")
    text = subprocess.check_output(["pdftotext", tmp_path / "report.pdf", "-"], text=True)
    assert 8 < text[: text.index("Appendix A:")].count("\f") + 1 <= 16


@pytest.mark.slow
@pytest.mark.parametrize("chapter", pipeline._CHAPTER_JOBS)
def test_a_chapter_reads_only_the_jobs_that_are_listed_for_it(run, results, tmp_path, chapter):
    jobs = {name: run.store.find(job) for name, job in pipeline.named_jobs(run, chapter).items()}
    about = {name: part for name, part in results.about.items() if name not in ("jobs", "files")}
    write_results(tmp_path / "results", about, jobs, {})
    if has_code(notebook := read_chapter(source := chapters(ROOT)[chapter])):
        notebook = execute_chapter(source, Results(tmp_path / "results"), {})
    assert "Something is left out" not in str(notebook)


def test_decoding_goes_on_from_the_rows_that_it_finds(run, tmp_path):
    system = liu.table_4(run)["Top-k"][0]
    whole = outputs(run, system)
    whole[2]["instructions"] = ["written before the kill"]
    write_rows(tmp_path / "outputs.jsonl", [whole[2]])
    outputs_job(run, system).build(tmp_path)
    assert read_rows(tmp_path / "outputs.jsonl") == whole


def test_a_stored_generator_brings_its_run_s_planner_and_classifier(run, results, capsys):
    folder, plans = run.folder(weights_job(run, "generator")), results.scores(PLAN_AWARE)[0]
    recipes, cap = sample(run, "test"), run.settings.max_new_tokens
    written = recipeplan.generate_all(recipes, model=folder, max_new_tokens=cap)
    for new, old, scored in zip(written, results.outputs(PLAN_AWARE), plans, strict=True):
        assert run.schema.ids(new.plan) == scored["plan"]
        assert " ".join(new.instructions).lower() == " ".join(old["instructions"]).lower()

    assert main(["runs", str(run.store.root)]) == 0
    line = next(x for x in capsys.readouterr().out.splitlines() if folder.name in x)
    assert re.search(r"\d{4}-\d\d-\d\d +smoke +Wikibooks Cookbook +whole", line)
