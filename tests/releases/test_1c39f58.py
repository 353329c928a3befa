"""Files that `generate --out` of release 1c39f58 wrote, from the recipes in its folder."""

import json
import shutil
from pathlib import Path

import pytest

from recipeplan import RecipeplanError, read_recipes
from recipeplan.cli import main
from recipeplan.runtime.files import checksum, read_rows, write_rows
from recipeplan.settings import SMALLER_MODEL, load_settings

RELEASE = Path(__file__).with_name("1c39f58")
RECIPES = str(RELEASE / "recipes.jsonl")


def generate(out, *flags):
    return main(["generate", "--input", RECIPES, "--out", str(out), "--max-new-tokens=24", *flags])


def begun(tmp_path, name="beam", **settings):
    """A file with its first line of two, as if it had been written with these settings."""
    first = read_rows(RELEASE / f"{name}.jsonl")[0]
    first["run"]["settings"] = {"max_new_tokens": 24, "dtype": "auto", **settings}
    write_rows(out := tmp_path / "out.jsonl", [first])
    return out


@pytest.mark.parametrize("method", ["plan-aware", "beam", "strict"])
def test_a_file_of_the_earlier_small_is_refused_and_can_still_be_scored(tmp_path, capsys, method):
    out = Path(shutil.copy(RELEASE / f"{method}.jsonl", tmp_path))
    out.write_bytes(before := out.read_bytes()[:-9])
    assert generate(out, "--model=small", f"--method={method}") == 2
    assert "would mix two systems in one file; choose another --out" in capsys.readouterr().err
    assert out.read_bytes() == before
    files = ["--references", RECIPES, "--predictions", str(RELEASE / out.name)]
    assert main(["score", *files, "--metrics=bleu"]) == 0


@pytest.mark.parametrize(
    ("flags", "then", "cause"),
    [
        ("--method=neurologic --no-repeat=0", {"method": "neurologic"}, "NeuroLogic changed"),
        ("--method=greedy", {"method": "greedy"}, "the ban on repeats changed"),
        ("--method=strict", {"method": "strict", "strict": 2}, "the planner changed"),
        ("--plan=final", {"method": "strict"}, "the strict decoder changed"),
    ],
)
def test_so_is_one_of_any_other_system_that_has_changed(
    tmp_path, capsys, any_model, flags, then, cause
):
    assert generate(begun(tmp_path, **then), f"--model={any_model}", *flags.split()) == 2
    assert cause in capsys.readouterr().err


def test_one_of_a_chat_model_that_is_left_alone_goes_on(tmp_path, any_model):
    out = begun(tmp_path, model=checksum(any_model)[:12], method="greedy", no_repeat=0)
    assert generate(out, f"--model={any_model}") == 0
    assert [(row["id"], row["run"]["format"]) for row in read_rows(out)] == [
        ("soup", 1),
        ("rice", 2),
    ]


def test_so_does_one_that_release_17e9564_held_to_a_given_plan(tmp_path, any_model):
    then = {"method": "strict", "strict": 2, "plan": "cooking,final"}
    out = begun(tmp_path, "strict", model=checksum(any_model)[:12], **then)
    assert generate(out, f"--model={any_model}", "--plan=cooking,final") == 0
    assert [row["id"] for row in read_rows(out)] == ["soup", "rice"]


def test_one_of_a_removed_method_is_left_as_it_is(tmp_path, capsys):
    out = Path(shutil.copy(RELEASE / "checked.jsonl", tmp_path))
    assert generate(out, f"--model={SMALLER_MODEL}") == 2
    assert "--method was checked" in capsys.readouterr().err
    assert out.read_bytes() == (RELEASE / out.name).read_bytes()


def test_a_recipe_that_followed_no_plan_is_not_scored_against_its_own_stages(capsys):
    out = RELEASE / "checked.jsonl"
    assert not any(getattr(recipe, "plan", ()) for recipe in read_recipes(out))
    files = ["--references", RECIPES, "--predictions", str(out)]
    assert main(["score", *files, "--metrics=plan_match", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["plan_match"] < 100


@pytest.mark.parametrize("name", ["strict.beams", "checked.alpha", "large_model_recipes"])
def test_a_removed_setting_is_refused_like_any_unknown_one(name):
    with pytest.raises(RecipeplanError, match="unknown setting"):
        load_settings(overrides=f"{name}=1")
