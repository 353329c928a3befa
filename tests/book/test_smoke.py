"""`make reproduce PROFILE=smoke` from nothing, killed once on the way."""

import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import replace
from html import escape

import pytest
from bs4 import BeautifulSoup

from recipeplan.book.building import chapters, execute_chapter
from recipeplan.cli import main
from recipeplan.experiments import cases, geluykens, liu
from recipeplan.experiments.data import sample
from recipeplan.experiments.outputs import outputs, outputs_job
from recipeplan.experiments.pipeline import all_jobs, record
from recipeplan.experiments.run import Run
from recipeplan.runtime.files import read_rows, write_rows
from recipeplan.settings import ROOT
from recipeplan.store.jobs import Store, fill_rows

TABLES = {
    "tagging": "Table 1.",
    "planner": "Table 2.",
    "classifier": "Table 3.",
    "generation": "Table 4.",
    "human-evaluation": "Table 5, as reported",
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


@pytest.mark.parametrize(
    "chapter", sorted({p.split("/")[1] for p in chapters(ROOT)} - {"protocol"})
)
def test_every_chapter_has_its_page_and_its_table(smoke, chapter):
    page = (smoke[0] / "build" / "html" / "chapters" / f"{chapter}.html").read_text(
        encoding="utf-8"
    )
    assert '<table class="result">' in page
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
    results, shipped = tmp_path / "results", tmp_path / "weights"
    for seeds in (3, None):
        run = Run.open("smoke", recorded=False, runs=smoke[0] / "runs", sampling_seeds=seeds)
        record(run, results, shipped)
    elsewhere = replace(run, store=Store(tmp_path / "runs", [results, shipped]))
    found = {elsewhere.store.find(job) for job in all_jobs(elsewhere)}
    assert found == {*results.glob("*/*"), *shipped.glob("*/*")}
    assert not (results / "corpus").exists()


def test_all_ten_translators_are_scored_on_every_output(run):
    entries = geluykens.entries(run)
    assert len(entries) == 10
    for entry in entries:
        found = geluykens.totals(run, entry)
        counts = {score.recipes for name, score in found.items() if "tau" not in name}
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


def test_every_claim_links_to_its_table(smoke):
    pages = {p.name: p.read_text(encoding="utf-8") for p in smoke[0].glob("build/html/chapters/*")}
    links = re.findall(r'data-column="Where"><a href="([^"#]+)#([^"]+)', pages["scorecard.html"])
    assert len(links) > 20
    assert len(links) == pages["scorecard.html"].count('data-column="Where"')
    for page, name in set(links):
        target = BeautifulSoup(pages[page], "html.parser").find(id=name)
        results = target and [target, *target.parents]
        assert results and any(
            one.name == "figure" or "result-caption" in one.get("class", ()) for one in results
        ), f"{page}#{name} is no table or figure"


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
    recipes, explorer = sample(run, "test"), smoke[0] / "build/html/chapters/explorer.html"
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
    assert all(text in shown for text in ("4.00 <small>", "1 instructions with a majority"))
    execute_chapter(ROOT / "chapters" / "scorecard.md", tmp_path / "out.ipynb", parameters)
    assert "The reported figure" in (tmp_path / "out.ipynb").read_text(encoding="utf-8")
