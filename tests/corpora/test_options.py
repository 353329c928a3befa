"""Unusual names, broken records, and data sets from the hub."""

import json

import datasets
import pytest

from recipeplan import RecipeplanError, read_recipes
from recipeplan.cli import main
from recipeplan.corpora.lines import MAX_RECIPE_CHARACTERS

TEA = {"title": "Tea", "ingredients": ["tea"], "instructions": ["Brew the tea well."]}
SOUP = {"title": "Soup", "ingredients": ["leeks"], "instructions": ["Simmer all those leeks."]}


@pytest.mark.parametrize(
    "text",
    [
        "My sheet\nName;The Dish;Stuff;How-to\nAnn;Tea;tea;Brew the tea well.",
        '{"all": [{"name": "Ann", "the dish": "Tea", "stuff": ["tea"], '
        '"howTo": "Brew the tea well."}]}',
    ],
)
def test_a_mapped_name_comes_before_the_usual_ones(tmp_path, capsys, text):
    (tmp_path / "f").write_text(text)
    columns = "title=The Dish, ingredients=stuff,instructions=how to"
    assert main(["convert", str(tmp_path / "f"), "--columns", columns]) == 0
    assert json.loads(capsys.readouterr().out) == TEA
    assert main(["convert", str(tmp_path / "f"), "--columns", "dish=title"]) == 2
    assert "cannot map the column 'dish'" in capsys.readouterr().err


def test_skipping_names_and_counts_the_broken_records(tmp_path, capsys):
    lines = [json.dumps(TEA), "{oops", "x" * (2 * MAX_RECIPE_CHARACTERS), "7", json.dumps(SOUP)]
    (tmp_path / "f").write_text("\n".join(lines))
    assert main(["convert", str(tmp_path / "f"), "--skip-bad"]) == 0
    out, err = capsys.readouterr()
    assert list(map(json.loads, out.splitlines())) == [TEA, SOUP]
    assert all(f"line {number}: skipped" in err for number in (2, 3, 4))
    assert "skipped 3 of 5 records" in err


def test_skipping_never_loses_the_rest_of_a_file_in_silence(tmp_path):
    (tmp_path / "f").write_text(f"[{json.dumps(TEA)},\n{{oops}},\n{json.dumps(SOUP)}]")
    with pytest.raises(RecipeplanError, match="line 2: not valid JSON"):
        read_recipes(tmp_path / "f", skip_bad=True)


def test_a_skipped_record_does_not_shift_the_pairs(tmp_path, capsys):
    for name, rows in [("references", [TEA, 7, SOUP]), ("predictions", [7, TEA, SOUP])]:
        (tmp_path / name).write_text(json.dumps([{"x": 1} if row == 7 else row for row in rows]))
    files = [f"--{name}={tmp_path / name}" for name in ("references", "predictions")]
    assert main(["score", *files, "--skip-bad", "--metrics=rouge_1", "--json", "--details"]) == 0
    found = json.loads(capsys.readouterr().out)["rouge_1"]
    assert (found["value"], found["recipes"]) == (1, 1)


def test_a_hub_id_is_streamed_and_a_missing_file_is_not_taken_for_one(monkeypatch):
    def load_dataset(name, revision, streaming):
        if name != "someone/recipes":
            raise FileNotFoundError("not on the hub")
        return {"train": [TEA], "test": [SOUP]}

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    assert [recipe.title for recipe in read_recipes("someone/recipes")] == ["Tea", "Soup"]
    with pytest.raises(RecipeplanError, match=r"no such file, and no data set.*not on the hub"):
        read_recipes("someone/else")
    with pytest.raises(RecipeplanError, match=r"recipes\.csv: no such file$"):
        read_recipes("data/recipes.csv")
