"""Files that `generate --out` of release 1c39f58 wrote, from the recipes in its folder."""

import json
import shutil
from pathlib import Path

import pytest

from recipeplan import RecipeplanError, read_recipes
from recipeplan.cli import main
from recipeplan.runtime.files import read_rows
from recipeplan.settings import SMALLER_MODEL, load_settings

RELEASE = Path(__file__).with_name("1c39f58")
RECIPES = str(RELEASE / "recipes.jsonl")


def generate(out, *flags):
    return main(["generate", "--input", RECIPES, "--out", str(out), "--max-new-tokens=24", *flags])


@pytest.mark.parametrize("method", ["plan-aware", "beam"])
def test_a_run_goes_on_to_the_same_file(tmp_path, method):
    whole, out = RELEASE / f"{method}.jsonl", tmp_path / "out.jsonl"
    out.write_bytes(whole.read_bytes().splitlines(keepends=True)[0])
    assert generate(out, "--model=small", f"--method={method}") == 0
    assert read_rows(out) == read_rows(whole)


@pytest.mark.parametrize(("method", "model"), [("checked", SMALLER_MODEL), ("strict", "small")])
def test_one_of_a_removed_decoder_is_left_as_it_is(tmp_path, capsys, method, model):
    out = Path(shutil.copy(RELEASE / f"{method}.jsonl", tmp_path))
    assert generate(out, f"--model={model}", "--method=strict") == 2
    assert f"an earlier release's {method} decoding" in capsys.readouterr().err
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
