"""`make reproduce PROFILE=smoke` from nothing, killed once on the way."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from recipeplan.book.building import chapters
from recipeplan.book.executing import execute_chapter
from recipeplan.experiments import liu
from recipeplan.experiments.outputs import outputs, outputs_stage
from recipeplan.experiments.pipeline import all_stages
from recipeplan.experiments.recording import record
from recipeplan.experiments.run import Run
from recipeplan.files import read_rows, write_rows
from recipeplan.locations import ROOT
from recipeplan.store import Store

TABLES = {
    "tagging": "Table 1.",
    "planner": "Table 2.",
    "classifier": "Table 3.",
    "generation": "Table 4.",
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


def test_what_was_finished_before_the_kill_is_not_built_again(smoke):
    folder, before_kill = smoke
    assert "classifier" in {path.parent.name for path in before_kill}
    assert before_kill.items() < built(folder / "runs").items()
    assert not any(folder.glob("runs/*/*.partial"))


@pytest.mark.parametrize("chapter", [page.split("/")[1] for page in chapters(ROOT)])
def test_every_chapter_has_its_page_and_its_table(smoke, chapter):
    page = (smoke[0] / "build" / "html" / "chapters" / f"{chapter}.html").read_text(
        encoding="utf-8"
    )
    assert '<table class="result">' in page
    assert f'<p class="result-caption">{TABLES.get(chapter, "")}' in page
    assert page.count("profile smoke") == page.count("Toy result. Ours: profile smoke")
    assert "Ours: profile small" not in page
    assert str(smoke[0]) not in page


def test_changing_alpha_in_a_cell_decodes_again_and_trains_nothing(smoke, tmp_path):
    runs = smoke[0] / "runs"
    before = built(runs)
    parameters = {"profile": "smoke", "recorded": False, "runs": str(runs), "alpha": 0.7}
    execute_chapter(ROOT / "chapters" / "generation.md", tmp_path / "out.ipynb", parameters)
    new = built(runs).items() - before.items()
    assert sorted(path.parent.name for path, _ in new) == ["outputs"] * 2 + ["scores"] * 2
    assert "α = 0.7" in (tmp_path / "out.ipynb").read_text(encoding="utf-8")


def test_decoding_goes_on_from_the_rows_that_it_finds(smoke, tmp_path):
    run = Run.open("smoke", recorded=False, runs=smoke[0] / "runs")
    system = liu.baselines(run)["Top-k"][0]
    whole = outputs(run, system)
    whole[2]["instructions"] = ["written before the kill"]
    write_rows(tmp_path / "outputs.jsonl", [whole[2]])
    outputs_stage(run, system).build(tmp_path)
    assert read_rows(tmp_path / "outputs.jsonl") == whole


def test_a_recorded_run_needs_nothing_but_the_corpus_and_drops_old_stages(smoke, tmp_path):
    results, shipped = tmp_path / "results", tmp_path / "weights"
    for beams in (2, None):
        run = Run.open("smoke", recorded=False, runs=smoke[0] / "runs", beams=beams)
        record(run, results, shipped)
    elsewhere = replace(run, store=Store(tmp_path / "runs", [results, shipped]))
    found = {elsewhere.store.find(stage) for stage in all_stages(elsewhere)}
    assert found == {*results.glob("*/*"), *shipped.glob("*/*")}
    assert not (results / "corpus").exists()
