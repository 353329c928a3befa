"""`score` on one file of predictions and on several."""

import io
import json

import pandas as pd
import pytest

import recipeplan
from recipeplan.settings import ROOT

STEPS = ["Peel the leeks.", "Chop them.", "Simmer them in the stock.", "Serve hot."]
SOUP = {"title": "Soup", "ingredients": ["2 leeks", "1 l stock"], "instructions": STEPS}
TOAST = {"title": "Toast", "ingredients": ["bread"], "instructions": ["Toast the bread well."]}
SHAPES = [
    STEPS,
    [" ".join(STEPS)],
    [" ".join(STEPS[:3]), STEPS[3]],
    [f"Step {n}: {step}" for n, step in enumerate(STEPS, 1)],
    [f"1. {STEPS[0]} 2. {STEPS[1]}", f"3. {STEPS[2]} 4. {STEPS[3]}"],
    [f"1.{n}. {step}" for n, step in enumerate(STEPS, 1)],
    ["\n".join(f"- {step}" for step in STEPS)],
]


@pytest.fixture
def score(run, jsonl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(references, *files, flags="--metrics=bleu --json"):
        names = [
            f"--predictions={jsonl(n, *own).name}" for n, own in zip("abc", files, strict=False)
        ]
        status, out, err = run(
            "score", "--references", jsonl("r", *references), *names, *flags.split()
        )
        return json.loads(out) if status == 0 and "--json" in flags else out, err

    return command


@pytest.mark.parametrize("plan", [None, ["pre-processing", "pre-processing", "cooking", "final"]])
def test_the_same_text_scores_the_same_however_it_is_cut(plan):
    references = [recipeplan.Procedure.from_text("Soup", ["leeks"], steps) for steps in SHAPES]
    predictions, plans = [*SHAPES[1:], STEPS], [plan] * len(SHAPES)
    found = recipeplan.score(references, predictions, plans=plans, metrics=["bleu", "plan_match"])
    assert [one.value for one in found.values()] == pytest.approx([100, 100])


def test_steps_can_be_kept_as_a_decoder_wrote_them(score):
    written = [{"instructions": SHAPES[2], "plan": ["pre-processing", "final"]}]
    cut, _ = score([SOUP], written, flags="--metrics=plan_match --json")
    assert cut == {"plan_match": 50}
    written[0]["instructions"] = [" ".join(STEPS[:2]), STEPS[3]]
    kept = score([SOUP], written, flags="--metrics=plan_match --json --keep-steps")
    assert kept == ({"plan_match": 100}, "")


def test_a_signature_tells_the_plans_the_schema_the_steps_and_the_text(score):
    def signature(metric, flags="", **changes):
        flags += f" --metrics={metric} --json --details"
        return score([SOUP, TOAST], [SOUP | changes, TOAST], flags=flags)[0][metric]["signature"]

    found = [signature("plan_match", plan=plan) for plan in ([], ["final"], ["cooking"])]
    found += [signature("plan_match", f"--schema={ROOT / 'examples/bicycle.toml'}")]
    found += [
        signature("plan_match", "--keep-steps"),
        signature("bleu"),
        signature("bleu", "--titles"),
    ]
    assert len(set(found)) == len(found)


def test_what_has_nothing_to_cover_has_no_coverage(score):
    names = "coverage,extra,extra_released,requirement_coverage,essential_coverage"
    bare, flags = TOAST | {"ingredients": []}, f"--metrics={names} --json"
    found, err = score([bare], [TOAST], flags=flags)
    assert set(found.values()) == {None} and "1 of 1 references have no ingredients" in err
    found, err = score([bare, SOUP], [TOAST, SOUP | {"instructions": []}], flags=flags)
    assert found["coverage"] == 0 and "a: 1 of 2 predictions is empty" in err
    optional = TOAST | {"ingredients": ["bread (optional)"]}
    assert score([optional], [TOAST], flags=flags)[0]["essential_coverage"] is None


def test_several_files_are_tested_against_the_first_on_the_recipes_that_all_have(score):
    references = [SOUP | {"id": str(n)} for n in range(9)]
    halved = [row | {"instructions": STEPS[:2]} for row in references[:0:-1]]
    files = references, references, halved, references
    found, err = score(*files, flags="--metrics=coverage --json")
    assert found == {
        "a": {"coverage": {"value": 100, "difference": None, "p_value": None}},
        "b": {"coverage": {"value": 50, "difference": -50, "p_value": 0.5**7}},
        "c": {"coverage": {"value": 100, "difference": 0, "p_value": 1}},
    }
    assert "every file has are scored: 8" in err
    rows = score(*files, flags="--metrics=coverage")[0].splitlines()[-3:]
    assert " ".join(rows[1].split()) == "b 50.0 (50.0, 50.0) -50.0 (-50.0, -50.0), p = 0.008"


def test_plan_match_against_other_plans_is_not_tested(caplog):
    references, steps = [recipeplan.Procedure.from_text(**SOUP)] * 2, [STEPS] * 2
    options = {"plans": {"b": [["final"]] * 2}, "metrics": ["bleu", "plan_match"]}
    found = recipeplan.compare(references, {"a": steps, "b": steps}, **options)["b"]
    assert (found["bleu"].p_value, found["plan_match"].p_value) == (1, None)
    assert "whose plans differ" in caplog.text
    with pytest.raises(recipeplan.RecipeplanError, match="names are among"):
        recipeplan.compare(references, {"a": steps}, **options)


def test_a_column_that_meets_itself_gets_a_warning(score):
    both = [SOUP | {"output": ["Wait."]}]
    assert (
        "meets itself" in score(both, both, flags="--metrics=bleu --columns=instructions=output")[1]
    )


def test_a_repeated_flag_adds_its_metrics(score):
    found, _ = score([SOUP], [SOUP], flags="--metrics=bleu --metrics=rouge_l,rouge_1 --json")
    assert list(found) == ["bleu", "rouge_l", "rouge_1"]


def test_ingredients_are_read_in_the_schema_s_units(score):
    protocol = [{"ingredients": ["0.5 M EDTA"], "instructions": ["Add it."]}]
    flags = f"--metrics=requirement_coverage --json --details --schema={ROOT}/examples/wet-lab.toml"
    found = score(protocol, [{"instructions": ["Add EDTA."]}], flags=flags)[0]
    (row,) = found.values()
    assert row["value"] == 100 and "units:kitchen" not in row["signature"]


@pytest.mark.parametrize(
    "shape",
    [
        "<think>Hm.</think>\n{}",
        "[THINK]Roast, or not?\n1. No.[/THINK]{}",
        "analysisOptions:\n1. Roast.assistantfinal{}",
        "{}<|im_end|>\n<|endoftext|>",
        "Sure! Here it is:\n\n{}\n\nEnjoy!",
        "# Soup\n## Steps\n{}",
    ],
)
def test_a_chat_model_s_reply_is_scored_by_its_steps(score, shape):
    reply = shape.format("\n".join(f"{n}. **{step}**" for n, step in enumerate(STEPS, 1)))
    found = score([SOUP], [{"instructions": reply}], flags="--metrics=bleu,plan_match --json")[0]
    assert found == pytest.approx({"bleu": 100, "plan_match": 100})
    references = [recipeplan.Procedure.from_text(**SOUP)]
    assert round(recipeplan.score(references, [[reply]], metrics=["bleu"])["bleu"].value) == 100


@pytest.mark.parametrize("kind", [float, lambda number: f"{number}.0"])
def test_an_id_that_a_data_frame_saved_as_a_float_pairs(score, kind):
    references = [SOUP | {"id": 1}, TOAST | {"id": 2}]
    floats = [{"id": kind(r["id"]), "instructions": r["instructions"]} for r in references[::-1]]
    assert score(references, floats) == ({"bleu": pytest.approx(100)}, "")


def test_a_reference_with_no_steps_is_skipped_only_when_asked(score):
    rows = [SOUP, TOAST | {"instructions": []}]
    assert "line 2: the reference has no instructions" in score(rows, rows)[1]
    found, err = score(rows, rows, flags="--metrics=bleu --json --skip-bad")
    assert found == {"bleu": pytest.approx(100)} and "skipped 1 of 2 pairs" in err


def test_our_own_rows_keep_their_steps_and_another_system_s_are_cut(score):
    test = SOUP | {"id": "1", "plan": ["pre-processing", "final"]}
    row = test | {"instructions": [" ".join(STEPS[:2]), STEPS[3]]}
    flags = "--metrics=plan_match --json"
    assert score([test], [row | {"truncated": False}], flags=flags) == ({"plan_match": 100}, "")
    assert score([test], [row], flags=flags)[0] == {"plan_match": 50}


def test_an_export_brings_its_own_list_of_ingredients(score, tmp_path):
    test = SOUP | {"id": "1", "plan": []}
    rows, flags = [{"instructions": ["Add the zorb."]}], "--metrics=extra --json"
    assert score([test], rows, flags=flags)[0] == {"extra": 0}
    (tmp_path / "ingredients.json").write_text('["zorb"]')
    assert score([test], rows, flags=flags)[0] == {"extra": 50}
    assert score([SOUP], rows, flags=flags)[0] == {"extra": 0}


def test_a_prediction_with_no_plan_is_measured_against_its_reference_s(score):
    flags, steps = "--metrics=plan_match --json", [{"instructions": STEPS}]
    assert score([SOUP], steps, flags=flags)[0] == {"plan_match": 100}
    planned = SOUP | {"plan": ["pre-processing", "final"]}
    assert score([planned], steps, flags=flags) == ({"plan_match": 50}, "")


def test_latex_has_differences_and_signatures_and_marks_what_does_not_compare(score):
    files = [SOUP] * 2, [SOUP] * 2, [SOUP | {"instructions": STEPS[:1], "plan": ["final"]}] * 2
    out = score(*files, flags="--metrics=coverage,plan_match --latex")[0]
    assert r"b & 50.0 (50.0, 50.0) & 0.0 (0.0, 0.0), by other plans \\" in out
    assert "b minus a & " in out and r"p = 0.500 & does not compare: other plans \\" in out
    assert "% plan_match: plans:references|" in out and "% plan_match of 'b': plans:given" in out
    assert "does not compare" in score(*files, flags="--metrics=plan_match")[0]
    assert score(*files, flags="--metrics=plan_match --json")[0]["b"]["plan_match"] == {
        "value": 0,
        "difference": None,
        "p_value": None,
        "compares": False,
    }


def test_each_recipe_s_scores_load_in_pandas(score):
    rows = [SOUP | {"instructions": STEPS[:2]}, TOAST]
    references = [SOUP, TOAST | {"ingredients": []}]
    out = score(references, rows, references, flags="--metrics=bleu,coverage --per-recipe")[0]
    frame = pd.read_json(io.StringIO(out), lines=True).set_index(["file", "title"])
    assert frame.coverage.fillna(-1).tolist() == [50, -1, 100, -1]
    assert frame.bleu["a", "Soup"] < frame.bleu["b", "Soup"] == pytest.approx(100)
