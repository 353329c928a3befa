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


@pytest.mark.parametrize(
    ("method", "more", "marks"),
    [
        ("plan-aware", [], ""),
        ("beam", [], ""),
        ("strict", ["--plan=cooking,final"], '"strict": 2, '),  # as release 17e9564 wrote it
    ],
)
def test_a_run_goes_on_and_says_that_another_release_began_it(
    tmp_path, capsys, method, more, marks
):
    whole, out = RELEASE / f"{method}.jsonl", tmp_path / "out.jsonl"
    first = whole.read_text("utf-8").splitlines(True)[0].replace('"method"', f'{marks}"method"')
    out.write_text(first, "utf-8")
    assert generate(out, "--model=small", f"--method={method}", *more) == 0
    assert "An earlier release began" in capsys.readouterr().err
    (old, new), (_, then) = read_rows(out), read_rows(whole)
    assert old == json.loads(first) and new["instructions"]
    assert (new["run"]["input"], new["id"]) == (then["run"]["input"], then["id"])


def test_one_of_a_removed_method_is_left_as_it_is(tmp_path, capsys):
    out = Path(shutil.copy(RELEASE / "checked.jsonl", tmp_path))
    assert generate(out, f"--model={SMALLER_MODEL}", "--method=strict") == 2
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
