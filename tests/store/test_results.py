"""A results folder gives the figures that were written to it, or none."""

import json

import pytest

from recipeplan.errors import RecipeplanError
from recipeplan.runtime.files import write_rows
from recipeplan.store.jobs import Job, Store, inventory
from recipeplan.store.results import Results, write_results

ROWS = [{"n": 1}, {"n": 2}]


@pytest.fixture
def folder(tmp_path):
    job = Job("scores", 1, {}, lambda folder: write_rows(folder / "scores.jsonl", ROWS))
    write_rows(tmp_path / "judged", ROWS)
    jobs = dict.fromkeys(["scores/beam", "scores/greedy"], Store(tmp_path / "store").obtain(job))
    about = {"profile": "study", "settings": {"alpha": 0.9}, "table_4": {"Beam": ["beam"]}}
    folder = tmp_path / "store" / "results" / "one"
    write_results(folder, about, jobs, {"labels/stages.jsonl": tmp_path / "judged"})
    return folder


def read(folder):
    results = Results(folder)
    return results.scores("Beam"), results.labels("stages.jsonl"), results.settings.alpha


def test_it_reads_back_and_is_no_job_of_its_store(folder):
    assert read(folder) == ([ROWS], ROWS, 0.9)
    assert [job["stage"] for job in inventory(folder.parents[1])] == ["scores"]


@pytest.mark.parametrize("file", ["labels/stages.jsonl", "scores/beam.jsonl"])
@pytest.mark.parametrize("text", ['{"n": 1}\n', '{"n": 1}\n{"n": 3}\n', None])
def test_a_halved_edited_or_deleted_file_is_refused(folder, file, text):
    (folder / file).unlink() if text is None else (folder / file).write_text(text)
    with pytest.raises(RecipeplanError, match=f"{file} is damaged"):
        read(folder)


@pytest.mark.parametrize(
    ("part", "name"),
    [("jobs", "scores/greedy"), ("files", "labels/stages.jsonl"), ("settings", "alpha")],
)
def test_so_is_an_edited_manifest(folder, part, name):
    manifest = json.loads((folder / "manifest.json").read_text())
    del manifest[part][name]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(RecipeplanError, match=r"manifest\.json is damaged"):
        read(folder)


def test_labels_that_it_does_not_list_are_not_read(folder):
    write_rows(folder / "labels" / "usable.jsonl", ROWS)
    assert Results(folder).labels("usable.jsonl") == []


def test_results_never_replace_a_folder_of_other_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(RecipeplanError, match="something other than results"):
        write_results(tmp_path, {}, {}, {})
    assert (tmp_path / "notes.txt").read_text() == "mine"
