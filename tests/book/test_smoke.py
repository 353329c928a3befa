"""`make reproduce PROFILE=smoke` from nothing, killed once on the way."""

import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import replace
from html import escape
from urllib.parse import unquote

import pytest
from bs4 import BeautifulSoup
from recipeplan.experiments.results import Results

import recipeplan
from recipeplan import shipped
from recipeplan.book.building import chapters, execute_chapter
from recipeplan.book.report import build_report
from recipeplan.cli import main
from recipeplan.experiments import cases, geluykens, liu
from recipeplan.experiments.data import sample
from recipeplan.experiments.outputs import outputs, outputs_job, plans
from recipeplan.experiments.pipeline import all_jobs, record
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import classifier_job, generator_job
from recipeplan.metrics.scoring import GELUYKENS_METRICS, METRICS
from recipeplan.runtime.files import read_rows, write_rows
from recipeplan.settings import ROOT
from recipeplan.store.jobs import Store, fill_rows

PROSE = {"protocol", "formats", "credits"}
TABLES = {
    "method": "Figure 1.",
    "tagging": "Table 1.",
    "plan-lengths": "Figure 2.",
    "case-studies": "Table 6.",
    "planner": "Table 2.",
    "classifier": "Table 3.",
    "generation": "Table 4.",
    "human-evaluation": "Table 5, by people",
    "translation": "Table 2.",
    "translation-results": "Table 4, P2",
}


def built(runs):
    return {path.parent: path.stat().st_mtime_ns for path in runs.glob("*/*/manifest.json")}


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    folder = tmp_path_factory.mktemp("smoke") / "a folder with spaces"
    command = ["make", "reproduce", "PROFILE=smoke", f"RUNS={folder}/runs", f"BUILD={folder}/build"]
    command.append(f"VENV={os.path.relpath(sys.prefix, ROOT)}")
    with subprocess.Popen(command, cwd=ROOT, start_new_session=True) as first:
        while not any(folder.glob("runs/planner/*.partial")):
            assert first.poll() is None, "the run ended before it trained the planner"
            time.sleep(0.05)
        os.killpg(first.pid, signal.SIGKILL)
    before_kill = built(folder / "runs")
    subprocess.run(command, cwd=ROOT, check=True)
    return folder, before_kill


@pytest.fixture(scope="module")
def run(smoke):
    return Run.open("smoke", recorded=False, runs=smoke[0] / "runs")


def test_what_was_finished_before_the_kill_is_not_built_again(smoke):
    folder, before_kill = smoke
    assert "classifier" in {path.parent.name for path in before_kill}
    assert before_kill.items() < built(folder / "runs").items()
    assert not any(folder.glob("runs/*/*.partial"))


@pytest.mark.parametrize("chapter", sorted({p.split("/")[1] for p in chapters(ROOT)} - PROSE))
def test_every_chapter_has_its_page_and_its_table(smoke, chapter):
    page = (smoke[0] / "build" / "html" / "chapters" / f"{chapter}.html").read_text(
        encoding="utf-8"
    )
    results = re.findall(r'<p id="([^"]+)" class="result-caption">', page)
    assert len(results) == len(set(results))
    assert f'" class="result-caption">{TABLES.get(chapter, "")}' in page
    assert page.count("profile smoke") == page.count("Toy result. Ours: profile smoke")
    assert "Ours: profile small" not in page
    assert "≠ The cell" not in page
    assert str(smoke[0]) not in page
    assert "CC BY-SA 4.0" in page.rpartition('<footer class="bd-footer-content')[2]


def test_changing_alpha_in_a_cell_decodes_again_and_trains_nothing(smoke, tmp_path):
    runs = smoke[0] / "runs"
    before = built(runs)
    parameters = {"profile": "smoke", "recorded": False, "runs": str(runs), "alpha": 0.7}
    execute_chapter(ROOT / "chapters" / "generation.md", tmp_path / "out.ipynb", parameters)
    new = built(runs).items() - before.items()
    assert sorted(path.parent.name for path, _ in new) == ["outputs", "scores"]
    assert "alpha=0.7" in (tmp_path / "out.ipynb").read_text(encoding="utf-8")


def test_decoding_goes_on_from_the_rows_that_it_finds(run, tmp_path):
    system = liu.baselines(run)["Top-k"][0]
    whole = outputs(run, system)
    whole[2]["instructions"] = ["written before the kill"]
    write_rows(tmp_path / "outputs.jsonl", [whole[2]])
    outputs_job(run, system).build(tmp_path)
    assert read_rows(tmp_path / "outputs.jsonl") == whole


def test_a_recorded_run_needs_nothing_but_the_corpus_and_drops_old_jobs(smoke, tmp_path):
    results, weights = tmp_path / "results", tmp_path / "weights"
    for seeds in (3, None):
        run = Run.open("smoke", recorded=False, runs=smoke[0] / "runs", sampling_seeds=seeds)
        record(run, results, weights)
    elsewhere = replace(run, store=Store(tmp_path / "runs", [results, weights]))
    found = {elsewhere.store.find(job) for job in all_jobs(elsewhere)}
    assert found == {*results.glob("*/*"), *weights.glob("*/*")}
    assert not (results / "corpus").exists()


def test_all_ten_translators_are_scored_on_every_output(run):
    entries = geluykens.entries(run)
    assert len(entries) == 10
    for entry in entries:
        rows = Results.of(run).eight_metrics(entry)
        counts = {METRICS[m].total([rows]).recipes for m in GELUYKENS_METRICS if "tau" not in m}
        assert counts == {run.settings.translation_recipes}


def test_a_larger_sample_takes_the_outputs_of_a_smaller_one(run, monkeypatch):
    asked = []

    def spy(path, recipes, make, *rest):
        fill_rows(path, recipes, lambda left: asked.extend(left) or make(left), *rest)

    monkeypatch.setattr("recipeplan.experiments.outputs.fill_rows", spy)
    larger = run.changed(test_recipes=3, max_new_tokens=5)
    system = liu.baselines(larger)["Beam"][0]
    first = outputs(larger.changed(test_recipes=2), system)
    assert outputs(larger, system)[:2] == first
    assert len(asked) == 3


def test_each_claim_links_to_a_table_that_holds_its_figure(smoke):
    def read(name):
        return BeautifulSoup((smoke[0] / "build/html/chapters" / name).read_bytes(), "html.parser")

    rows = read("overview.html").select("table.result tbody tr")
    assert len(rows) == 8 and any(row.svg for row in rows)
    for row in rows:
        name, _, anchor = row.a["href"].partition("#")
        table = read(name).find(id=anchor).find_next("table")
        assert row.find(attrs={"data-column": "Ours"}).text.strip("–") in table.text


def test_the_report_has_the_papers_parts_and_no_link_that_leads_nowhere(smoke, page):
    report = build_report(ROOT, smoke[0] / "build")
    assert report.read_bytes().startswith(b"%PDF")
    page.goto((smoke[0] / "build/report/_build/singlehtml/index.html").as_uri())
    titles = page.locator("h2").all_inner_texts()
    assert {"Generation", "Five models", "References"} <= {*titles} and "Reproducing" not in titles
    links = page.locator(".body a[href]:visible").evaluate_all("all => all.map(a => a.href)")
    targets = {unquote(link.partition("#")[2]) for link in links if link.startswith("file:")}
    is_shown = "name => document.getElementById(name)?.checkVisibility()"
    assert targets and [name for name in targets if not page.evaluate(is_shown, name)] == []


def test_a_stored_generator_brings_its_run_s_planner_and_classifier(run, capsys):
    folder, (system,) = run.folder(generator_job(run)), liu.table_4_systems(run)[liu.PLAN_AWARE]
    written = recipeplan.generate_all(
        sample(run, "test"), model=folder, alpha=system.decoding.alpha
    )
    for new, old in zip(written, outputs(run, system), strict=True):
        assert run.schema.ids(new.plan) == plans(run, system)[new.id]
        assert " ".join(new.instructions).lower() == " ".join(old["instructions"]).lower()
    assert shipped.part_of_run(folder, "classifier") == run.folder(classifier_job(run))

    assert main(["runs", str(run.store.root)]) == 0
    line = next(x for x in capsys.readouterr().out.splitlines() if folder.name in x)
    assert re.search(r"\d{4}-\d\d-\d\d +smoke +Wikibooks Cookbook +whole", line)


def test_no_link_is_dead_and_none_leaves_the_site_s_folder(smoke):
    site = smoke[0] / "build" / "html"
    for page in site.glob("chapters/*.html"):
        text = page.read_text(encoding="utf-8")
        assert not re.search(r"""<(script|link|img|iframe)[^>]*(src|href)=["'](https?:)?//""", text)
        for target in re.findall(r"""(?:src|href)="(?!https?:|data:|#)([^"#?]+)""", text):
            assert (page.parent / target).resolve().is_relative_to(site.resolve())
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    assert not list(site.rglob("*.key.json"))


def test_the_explorer_switches_recipes_and_has_none_that_is_rated(smoke, run, page):
    recipes, explorer = sample(run, "test"), smoke[0] / "build/html/chapters/case-studies.html"
    rated = {item["title"] for item in cases.studies(run)["pairs-1"].page["items"]}
    text = explorer.read_text(encoding="utf-8")
    assert [escape(r.title) in text for r in recipes] == [r.title not in rated for r in recipes]
    page.goto(explorer.as_uri())
    page.select_option(".switcher select", label=recipes[1].title)
    page.reload()
    assert page.locator(".panel:visible .dish").all_inner_texts() == [recipes[1].title]
    assert page.locator(".panel:visible .plan .stage").count()
    assert page.locator(".panel:visible .version > b").first.inner_text() == "A person"


def test_imported_ratings_fill_the_chapter_s_tables(smoke, run, tmp_path):
    """These answers are test data, and reach no book."""
    pages, files = cases.studies(run), []
    for name, answer in [
        ("pairs-1", "fluency_a,fluency_b,quality\n{},4,4,both"),
        ("stages", "stage\n{},final"),
    ]:
        files.append(tmp_path / f"{name}.csv")
        files[-1].write_text("study,rater,item," + answer.format(f"{pages[name].id},r,item-1"))
    keys = [f"--key={path}" for path in smoke[0].glob("build/keys/*")]
    assert main(["rate", "import", *map(str, files), *keys, "--into", str(tmp_path)]) == 0

    parameters = {
        "profile": "smoke",
        "recorded": False,
        "runs": str(smoke[0] / "runs"),
        "ratings": str(tmp_path),
    }
    execute_chapter(ROOT / "chapters" / "human-evaluation.md", tmp_path / "out.ipynb", parameters)
    shown = (tmp_path / "out.ipynb").read_text(encoding="utf-8")
    assert all(text in shown for text in ("4.00 <small>", "1 steps with a majority"))
    assert "imported human ratings." in shown and "awaits raters. " not in shown
    execute_chapter(ROOT / "chapters" / "generation.md", tmp_path / "out.ipynb", parameters)
    assert "minus the reported figure" in (tmp_path / "out.ipynb").read_text(encoding="utf-8")
