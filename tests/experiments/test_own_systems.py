"""Exported files, and a reader's rule or predictions beside the rows of Table 4."""

import json
import shutil

import pytest

from recipeplan.cli import main
from recipeplan.errors import RecipeplanError
from recipeplan.experiments import own_systems as own
from recipeplan.experiments.restored import Restored, export
from recipeplan.metrics.scoring import LIU_METRICS, METRICS
from recipeplan.runtime.files import read_rows, write_rows
from recipeplan.store.results import ORACLE, PLAN_AWARE, REFERENCES


@pytest.fixture(scope="module")
def results(tiny_study):
    return tiny_study[0]


@pytest.fixture(scope="module")
def flags(tiny_study):
    results, data, runs = tiny_study
    return [f"--results={results.folder}", f"--data={data}", f"--runs={runs}"]


@pytest.fixture(scope="module")
def exported(tiny_study, flags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    assert main(["export", str(folder), *flags]) == 0
    assert not (tiny_study[2] / "labels").exists() and not (folder / "train.jsonl").exists()
    return folder


@pytest.fixture
def beam(exported):
    return read_rows(exported / "outputs" / "beam-unguarded.jsonl")


@pytest.fixture
def try_out(tiny_study):
    results, data, runs = tiny_study
    return lambda decoder, **changes: own.try_out(results, decoder, 3, data, runs, **changes)


@pytest.fixture
def trials(tiny_study, tmp_path):
    def of(rows=None, folder=tmp_path):
        if rows is not None:
            write_rows(folder / "mine.jsonl", rows)
        return own.own_systems(tiny_study[0], folder, *tiny_study[1:])

    return of


def test_export_has_the_test_recipes_and_every_row_with_its_plans(results, exported):
    stored = {path.name for path in (results.folder / "outputs").iterdir()}
    assert {path.name for path in (exported / "outputs").iterdir()} == stored
    for file, row in [("test", REFERENCES), ("outputs/plan-aware-oracle-unguarded", ORACLE)]:
        pairs = zip(read_rows(exported / f"{file}.jsonl"), results.scores(row)[0], strict=True)
        for ours, scored in pairs:
            assert (ours["id"], results.schema.ids(ours["plan"])) == (scored["id"], scored["plan"])
            assert ours["title"] and ours["ingredients"]


def test_the_training_split_comes_only_when_asked_for(results, flags, tmp_path):
    assert main(["export", str(tmp_path), *flags, f"--runs={tmp_path / 'runs'}", "--train"]) == 0
    rows = read_rows(tmp_path / "train.jsonl")
    assert len(rows) == results.about["corpus"]["recipes"]["train"]
    assert rows[0]["plan"] == ["pre-processing", "cooking"]


def test_export_replaces_no_file_of_the_user_s(tiny_study, tmp_path):
    (tmp_path / "validation.jsonl").write_text("mine")
    with pytest.raises(RecipeplanError, match=r"validation\.jsonl holds something else"):
        export(Restored(*tiny_study), tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_export_s_error_names_its_own_flag(flags, tmp_path, capsys):
    assert main(["export", str(tmp_path), *flags, f"--data={tmp_path / 'none'}"]) == 2
    assert "--data can name: " in capsys.readouterr().err


def scored(capsys, references, *files):
    arguments = [f"--references={references}", "--json", f"--metrics={','.join(LIU_METRICS)}"]
    assert main(["score", *arguments, "--predictions", *map(str, files)]) == 0
    return json.loads(capsys.readouterr().out)


def test_stored_and_exported_rows_score_as_in_the_book(results, exported, tmp_path, capsys):
    rows = {
        results.folder / "outputs/plan-aware-unguarded.jsonl": PLAN_AWARE,
        results.folder / "outputs/plan-aware-oracle-unguarded.jsonl": ORACLE,
        exported / "outputs/nearest-recipe-copied-unguarded.jsonl": "Nearest recipe, copied",
    }
    no_text = results.folder / "outputs/nearest-recipe-copied-unguarded.jsonl"
    copy = shutil.copy(next(iter(rows)), tmp_path)
    found = scored(capsys, exported / "test.jsonl", *rows, no_text, copy)
    assert list(found) == [*map(str, rows), copy]
    for file, row in rows.items():
        book = {name: METRICS[name].total(results.scores(row)).value for name in LIU_METRICS}
        values = {name: one["value"] for name, one in found[str(file)].items()}
        assert values == pytest.approx(book, abs=1e-3)
        assert ("compares" in found[str(file)]["plan_match"]) == (row == ORACLE)
    assert found[copy]["plan_match"]["difference"] == 0


def test_a_few_references_score_against_a_whole_stored_row(results, exported, tmp_path, capsys):
    write_rows(tmp_path / "few.jsonl", read_rows(exported / "test.jsonl")[1:3])
    found = scored(capsys, tmp_path / "few.jsonl", results.folder / "outputs/beam-unguarded.jsonl")
    assert found["bleu"] == METRICS["bleu"].total([results.scores("Beam")[0][1:3]]).value


def test_a_method_with_no_change_is_table_4_s_own_row(results, try_out):
    trial = try_out("plan-aware")
    assert trial.outputs == results.outputs(PLAN_AWARE)[:3]
    assert [trial.scores] == trial.rivals[PLAN_AWARE] and len(trial.rivals["Top-k"]) == 2
    assert trial.totals()["Yours"] == trial.totals()[PLAN_AWARE]
    gaps = trial.differences()["Yours minus Plan-aware"]
    assert {name: gap.value for name, gap in gaps.items()} == dict.fromkeys(
        ["Plan match", "BLEU", "ROUGE-L as released"], 0
    )


def test_a_rule_is_decoded_afresh_whatever_in_it_changed(results, try_out, tiny_study):
    table = {"sign": 1}

    def rule(candidates):
        return table["sign"] * candidates.log_probs

    assert try_out(rule).outputs == results.outputs("Greedy")[:3]
    table["sign"] = -1
    assert try_out(rule).outputs != results.outputs("Greedy")[:3]
    assert not (tiny_study[2] / "outputs").exists()


def test_a_rule_can_have_beams(try_out):
    rows = []

    def counting(candidates):
        rows.append(len(candidates.log_probs))
        return candidates.log_probs

    assert try_out(counting, beams=2).name == "Yours: counting, beams=2"
    assert max(rows) == 3 * 2


@pytest.mark.parametrize(
    ("decoder", "changes", "cause"),
    [
        ("plan-aware", {"alpha": 2}, "not a valid value for alpha"),
        ("beam", {"alpha": 0.3}, "takes beams, no_repeat, max_new_tokens, but not alpha"),
        ("bean", {}, "neither a rule nor one of"),
        (lambda candidates: candidates.log_probs * float("nan"), {}, "NaN"),
    ],
)
def test_what_means_nothing_is_refused(try_out, decoder, changes, cause):
    with pytest.raises(RecipeplanError, match=cause):
        try_out(decoder, **changes)


def test_our_text_in_any_order_scores_as_ours(results, trials, beam):
    (trial,) = trials(beam[2::-1])
    assert (trial.name, trial.outputs) == ("Yours: mine", results.outputs("Beam")[:3])
    assert [trial.scores] == trial.rivals["Beam"]


@pytest.mark.parametrize(
    ("steps", "warning"), [([], "2 of 2 predictions are empty"), (["Mix well."], "is one step")]
)
def test_a_file_without_steps_gets_a_warning(trials, beam, caplog, steps, warning):
    (trial,) = trials([{"id": row["id"], "instructions": steps} for row in beam[:2]])
    assert warning in caplog.text and trial.outputs[0]["truncated"] is None


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: rows[:2] + rows[3:], "no prediction for test recipe 3"),
        (lambda rows: [*rows, rows[0]], "the id .* is used twice"),
        (lambda rows: [{"id": "x", "instructions": ["Mix."]}], "no test recipe has the id 'x'"),
        (lambda rows: [rows[0] | {"title": "Tar"}], "'Tar' would be paired.*leave them out"),
        (lambda rows: [{"id": rows[0]["id"]}], "line 1: no instructions field"),
        (lambda rows: [], "no recipes found"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(trials, beam, spoil, cause):
    with pytest.raises(RecipeplanError, match=rf"mine\.jsonl.*{cause}"):
        trials(spoil(beam))


@pytest.mark.parametrize(
    ("name", "cause"), [("", "holds no predictions"), ("x", "no such"), ("a.md", "not a folder")]
)
def test_so_is_a_folder_without_predictions(trials, tmp_path, name, cause):
    (tmp_path / "a.md").write_text("Notes")
    with pytest.raises(RecipeplanError, match=cause):
        trials(folder=tmp_path / name)
