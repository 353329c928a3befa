"""Exported files, and a user's predictions as rows of Table 4."""

import csv
import json

import pytest

from recipeplan.cli import main
from recipeplan.errors import RecipeplanError
from recipeplan.experiments import cases, liu
from recipeplan.experiments.data import sample
from recipeplan.experiments.outputs import outputs, outputs_job, scores, scores_job
from recipeplan.experiments.own_systems import export_run, exported_files, own_decoder, own_systems
from recipeplan.experiments.planning import predicted_plans
from recipeplan.experiments.run import Run
from recipeplan.runtime.files import read_rows, write_rows


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return Run.open(runs=tmp_path_factory.mktemp("runs"))


@pytest.fixture(scope="module")
def exported(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    assert main(["export", str(folder), "--runs", str(run.store.root)]) == 0
    return folder


@pytest.fixture
def beam(exported):
    return read_rows(exported / "outputs" / "fine-tuned-beam.jsonl")


def only_system(run, folder, rows):
    write_rows(folder / "mine.jsonl", rows)
    return own_systems(run, folder)["Yours: mine"]


def test_the_test_file_is_the_scored_sample_with_the_planner_s_plans(run, exported):
    rows, planned = read_rows(exported / "test.jsonl"), predicted_plans(run, "test")
    assert [(row["id"], row["instructions"], row["plan"]) for row in rows] == [
        (one.id, one.instructions, run.schema.named(planned[one.id])) for one in sample(run, "test")
    ]
    splits = [read_rows(path) for path in exported.glob("*.jsonl")]
    assert len({row["id"] for split in splits for row in split}) == sum(map(len, splits)) > 2000


def test_every_decoded_row_and_seed_is_exported_and_reads_back_as_it_is_stored(run, exported):
    found = own_systems(run, exported / "outputs")
    assert len(found) == 10 + 6 + 1
    for name in (*liu.BASELINES, liu.PLAN_AWARE):
        ours = liu.table_4_systems(run)[name][0]
        assert outputs(run, found[f"Yours: fine-tuned-{name.lower()}"]) == outputs(run, ours)
    (ours,) = liu.table_4_systems(run, zero_shot=True)["Beam"]
    assert outputs(run, found["Yours: zero-shot-beam"]) == outputs(run, ours)


def test_export_decodes_nothing_and_names_what_is_not_stored(run, caplog):
    assert "outputs/fine-tuned-beam.jsonl" not in exported_files(run.changed(beams=2))
    assert "left out: fine-tuned-beam" in caplog.text


def test_export_replaces_no_file_of_the_user_s(run, tmp_path):
    (tmp_path / "validation.jsonl").write_text("mine")
    with pytest.raises(RecipeplanError, match=r"validation\.jsonl holds something else"):
        export_run(run, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_our_text_in_any_order_scores_as_ours_under_another_name_and_key(run, beam, tmp_path):
    write_rows(tmp_path / "Beam.jsonl", beam[2::-1])
    ((name, mine),) = own_systems(run, tmp_path).items()
    (ours,) = liu.table_4_systems(run)["Beam"]
    assert name == "Yours: Beam"
    assert scores(run, mine) == scores(run, ours)[:3]
    assert cases.sample_versions(run, mine) == cases.sample_versions(run, ours, 3)
    assert scores_job(run, only_system(run, tmp_path, beam)).key != scores_job(run, ours).key


def test_scores_are_keyed_by_the_text_alone(run, beam, tmp_path):
    first = scores_job(run, only_system(run, tmp_path, beam)).key
    with (tmp_path / "mine.csv").open("w", newline="", encoding="utf-8") as file:
        lines = [(row["id"], json.dumps(row["instructions"])) for row in beam]
        csv.writer(file).writerows([("id", "instructions"), *lines])
    beam[-1]["instructions"].append("Serve.")
    write_rows(tmp_path / "mine.jsonl", beam)
    found = own_systems(run, tmp_path)
    assert scores_job(run, found["Yours: mine.csv"]).key == first
    assert scores_job(run, found["Yours: mine.jsonl"]).key != first
    assert outputs(run, found["Yours: mine.csv"])[0]["truncated"] is None


@pytest.mark.parametrize(
    ("steps", "warning"), [([], "2 of 2 predictions are empty"), (["Mix. Bake."], "is one step")]
)
def test_a_file_without_steps_gets_a_warning(run, beam, tmp_path, caplog, steps, warning):
    only_system(run, tmp_path, [row | {"instructions": steps} for row in beam[:2]])
    assert warning in caplog.text


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: rows[:3] + rows[4:], "no prediction for test recipe 4"),
        (lambda rows: [*rows, rows[0]], "line 101: the id .* is used twice"),
        (lambda rows: [{"id": "x", "instructions": ["Mix."]}], "no test recipe has the id 'x'"),
        (lambda rows: [rows[0] | {"title": "Tar"}], "'Tar' would be paired.*leave them out"),
        (lambda rows: [{"id": rows[0]["id"]}], "line 1: no instructions field"),
        (lambda rows: [{"instructions": ["Mix."]}], "100 test recipes and 1 predictions"),
        (lambda rows: [], "no recipes found"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(run, beam, tmp_path, spoil, cause):
    with pytest.raises(RecipeplanError, match=rf"mine\.jsonl.*{cause}"):
        only_system(run, tmp_path, spoil(beam))


@pytest.mark.parametrize(
    ("name", "cause"), [("", "holds no predictions"), ("x", "no such"), ("a.md", "not a folder")]
)
def test_so_is_a_folder_without_predictions(run, tmp_path, name, cause):
    (tmp_path / "a.md").write_text("Notes")
    with pytest.raises(RecipeplanError, match=cause):
        own_systems(run, tmp_path / name)


def test_a_rule_is_stored_under_its_source_and_never_as_one_of_our_rows(run):
    def weighted(weight):
        return lambda candidates: weight * candidates.log_probs

    def key(decoder):
        return outputs_job(run, own_decoder(run, decoder, 100)[1]).key

    keys = [key(one) for one in ("greedy", weighted(1), weighted(2), lambda c: -c.tokens)]
    assert len(set(keys)) == len(keys) and key(weighted(1)) == keys[1]
    assert key("plan-aware") == outputs_job(run, liu.table_4_systems(run)[liu.PLAN_AWARE][0]).key


@pytest.mark.parametrize(
    ("decoder", "changes", "cause"),
    [
        ("plan-aware", {"alpha": 2}, "not a valid value for alpha"),
        ("beam", {"alpha": 0.3}, "takes no_repeat, beams, but not alpha"),
        ("bean", {}, "neither a rule nor one of"),
    ],
)
def test_a_change_that_means_nothing_is_refused(run, decoder, changes, cause):
    with pytest.raises(RecipeplanError, match=cause):
        own_decoder(run, decoder, 8, **changes)
