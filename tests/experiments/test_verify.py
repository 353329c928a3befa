"""`verify` agrees with honest results, and fails on a changed text, score or weight."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from recipeplan.experiments import verify
from recipeplan.recipes import Procedure
from recipeplan.runtime.files import describe, digest, read_json, read_rows, write_json, write_rows
from recipeplan.store.results import MANIFEST, TABLES, Results, plain_paths


def test_every_stored_row_agrees_and_no_training_recipe_is_tagged(tiny_study, tmp_path, capsys):
    results, data, _ = tiny_study
    assert verify.verify(results, data, tmp_path)
    out = capsys.readouterr().out
    said = {tuple(line.split()[:3]) for line in out.splitlines()}
    for job in results.about["jobs"]:
        kind, _, name = job.partition("/")
        if kind in ("scores", "eight_metrics"):
            assert (name, "scored", "again") in said
        elif kind == "outputs":
            assert {(name, "decoded", "again"), (name, "looked", "up")} & said
    assert {("bart_p2", "decoded", "again"), ("bart_p2", "likelihoods", "again")} <= said
    assert "no weights are kept: lstm_p2." in out and "near-tie:" not in out
    assert not (tmp_path / "labels").exists()


def resealed(folder):
    """With checksums that fit its files, as a run that made them would have written."""
    manifest = read_json(folder / MANIFEST)
    del manifest["checksum"]
    manifest |= {table: {} for table in TABLES[1:]}  # only to save time
    for name, job in manifest["jobs"].items():
        paths = plain_paths(name, job["files"])
        job["files"] = {file: describe(folder / path) for file, path in paths.items()}
    write_json(folder / MANIFEST, {"checksum": digest(json.dumps(manifest)), **manifest})
    return Results(folder)


def test_a_changed_text_a_changed_score_and_other_weights_are_each_named(
    tiny_study, tmp_path, capsys
):
    results, data, runs = tiny_study
    folder = shutil.copytree(results.folder, tmp_path / "results")
    for file, change in {
        "outputs/beam-unguarded.jsonl": {"instructions": ["Bake the leeks well."]},
        "scores/references-unguarded.jsonl": {"rouge_l": 99.9999},
        "eight_metrics/lstm_p2.jsonl": {"bertscore": 0.99},
    }.items():
        first, *rest = read_rows(folder / file)
        write_rows(folder / file, [first | change, *rest])
    torch.manual_seed(0)
    for path in (folder / role / "model.safetensors" for role in ("generator", "bart")):
        other = {name: own + torch.randn_like(own) for name, own in load_file(path).items()}
        save_file(other, path, {"format": "pt"})

    assert not verify.verify(resealed(folder), data, runs)
    (line,) = (x for x in capsys.readouterr().out.splitlines() if x.startswith("Differs: "))
    for failed in [
        "beam-unguarded (scores are of its text)",
        "beam-unguarded (scored again)",
        "references-unguarded (scored again)",
        "lstm_p2 (scored again)",
        "greedy-unguarded (decoded again)",
        "bart_p2 (likelihoods again)",
        "bart_p2 (decoded again)",
    ]:
        assert failed in line
    assert "greedy-unguarded (scored again)" not in line and "planner" not in line


@pytest.mark.parametrize(
    ("size", "wrong", "agrees", "said"),
    [
        (9, [], True, "2 of 2 agree"),
        (9, [1], True, "5 of 6 agree; taken for a near-tie"),
        (9, [0, 1], False, "0 of 2 agree; DIFFERS"),
        (9, [0, 5], False, "4 of 6 agree; DIFFERS"),
        (3, [0], False, "1 of 2 agree; DIFFERS"),
    ],
)
def test_one_recipe_may_differ_only_if_four_more_agree(size, wrong, agrees, said):
    places = [verify._drawn("row", size)[n] for n in wrong]
    recipes = [Procedure.from_text("Tea", ["tea"], (), str(n)) for n in range(size)]
    stored = verify._Stored(
        "row", recipes, [{"id": str(n), "bad": n in places} for n in range(size)]
    )
    finding = stored.again("decoded", 2, lambda some: [[{"id": r.id, "bad": False} for r in some]])
    assert finding.agrees == agrees and said in str(finding)
