import json
import re
import shutil
import subprocess
import sys

import pytest

from recipeplan.cli import commands
from recipeplan.settings import ROOT

SOUP = {
    "id": "soup",
    "title": "Leek Soup",
    "ingredients": ["2 leeks", "1 l stock"],
    "instructions": ["Chop the leeks finely.", "Simmer them in the stock."],
}
TOAST = {
    "id": "toast",
    "title": "Toast",
    "ingredients": ["bread"],
    "instructions": ["Toast it well."],
}
PAPERS = ["--model", "small", "--method", "plan-aware"]
LEEKS = ["--title", "Leek Soup", "--ingredient", "2 leeks"]
GENERATE = ["generate", *PAPERS, *LEEKS]


def test_tag_answers_each_line_of_standard_input():
    text = "\ufeffSauté the onions.\r\n\r\nServe.".encode()
    result = subprocess.run(
        [sys.executable, "-m", "recipeplan", "tag"], input=text, capture_output=True
    )
    assert (result.stdout.decode().split(), result.stderr) == (["cooking", "general", "final"], b"")


def test_the_version_is_the_one_to_cite(run, capsys):
    with pytest.raises(SystemExit):
        run("--version")
    version = capsys.readouterr().out.removeprefix("recipeplan ")
    assert f"\nversion: {version}date-released:" in (ROOT / "CITATION.cff").read_text("utf-8")


def test_convert_only_reads(run, jsonl):
    recipe = {"title": "Tea", "ingredients": ["tea"], "instructions": ["Boil. Pour.", "Sip."]}
    assert run("convert", jsonl("in", recipe, recipe)) == (0, (json.dumps(recipe) + "\n") * 2, "")


def test_generate_follows_a_given_plan_and_warns_of_the_cap(run):
    status, out, err = run(*GENERATE, "--plan", "Cooking, final", "--max-new-tokens", 8)
    assert status == 0
    assert out.startswith("Leek Soup\nPlan: cooking, final\n 1. [cooking] ")
    assert "'Leek Soup' was cut off at the length cap" in err


def test_strict_decoding_writes_one_sentence_for_each_stage(run):
    status, out, err = run(
        "generate", "--model=small", "--method=strict", *LEEKS, "--plan", "pre-processing,final"
    )
    assert status == 0 and "cut off" not in err
    assert re.fullmatch(r"(.+\n){2} 1\. \[pre-processing\] .+\.\n 2\. \[final\] .+[.!]\n", out)


def test_only_a_recipe_with_no_title_gets_one(run, jsonl):
    recipes = jsonl("in", TOAST, {"ingredients": ["4 potatoes", "1 l stock", "2 leeks"]})
    short = ["--plan", "final", "--max-new-tokens", 4, "--json"]
    toast, named = map(
        json.loads, run("generate", *PAPERS, "--input", recipes, *short)[1].splitlines()
    )
    assert toast["title"] == "Toast"
    assert re.search("potato|leek|soup", named["title"].lower())


def test_generate_avoids_words_and_lists_the_ingredients_left_out(run):
    _, out, err = run(*GENERATE, "--avoid", "leek,salt", "--json", "--max-new-tokens", 30)
    assert "leek" not in " ".join(json.loads(out)["instructions"]).lower()
    assert "'Leek Soup' does not name: leeks" in err


def test_generated_json_keeps_its_order_and_can_be_scored(run, jsonl, tmp_path):
    references = jsonl("references", TOAST, {**SOUP, "plan": ["mixing"]})
    _, out, _ = run("generate", *PAPERS, "--input", references, "--json", "--max-new-tokens", 12)
    toast, soup = map(json.loads, out.splitlines())
    assert list(toast) == ["id", "title", "ingredients", "plan", "instructions"]
    assert (toast["id"], soup["plan"]) == ("toast", ["mixing"])

    (tmp_path / "predictions").write_text(out, encoding="utf-8")
    files = ["--references", references, "--predictions", tmp_path / "predictions"]
    _, out, _ = run("score", *files, "--metrics", "bleu,plan_match")
    assert "2 recipes" in out and "\nplan_match " in out


def test_score_pairs_by_id_and_prefers_the_prediction_s_plan(run, jsonl):
    def scores(*predictions):
        files = ["--references", jsonl("r", SOUP, TOAST), "--predictions", jsonl("p", *predictions)]
        return json.loads(
            run("score", *files, "--json", "--metrics", "bleu,plan_match,coverage")[1]
        )

    assert scores(TOAST, SOUP) == pytest.approx({"bleu": 100, "plan_match": 100, "coverage": 50})
    assert scores({**TOAST, "plan": ["final"]}, SOUP)["plan_match"] == 50
    assert scores({"instructions": []}, {"instructions": TOAST["instructions"]})["plan_match"] == 50


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*GENERATE, "--plan", "mixing,frying"], "unknown stage 'frying'"),
        ([*GENERATE, "--plan", ","], "unknown stage ','"),
        ([*GENERATE, "--alpha", "1.5"], "1.5 is not a valid value for alpha"),
        ([*GENERATE, "--avoid", " "], "cannot avoid ' '"),
        ([*GENERATE, "--method", "best"], "unknown method 'best'"),
        ([*GENERATE, "--plan", "final", "--plan-in-prompt"], "cannot be told a plan"),
        ([*GENERATE, "--plan", "final", "--method", "strict", "--max-new-tokens", 5], "needs 12"),
        ([*GENERATE, "--batch-size", "0"], "batch_size must be more than 0"),
        ([*GENERATE, "--model", "./no/such/folder"], "Give a hub id"),
        ([*GENERATE, "--ingredient", "salt " * 1000], "too long"),
        (["generate", "--title", "Soup"], "'Soup' has no ingredients"),
        (["generate", "--title", "caf\udce9"], "is not UTF-8"),
        (["convert", "~draft.csv"], "~draft.csv: no such file"),
        (["generate"], "at least one --ingredient"),
        (["generate", "--input", "nowhere.csv"], "nowhere.csv: no such file"),
        (["score", "--references", "r", "--predictions", "p", "--metrics", "blue"], "'blue'"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(run, arguments, message):
    status, out, err = run(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ([SOUP, SOUP], "p, line 2: the id 'soup' is used twice"),
        ([SOUP, {**TOAST, "id": "tea"}], "p, line 2: no reference has the id 'tea'"),
        ([SOUP, {**TOAST, "plan": ["x"]}], "p, line 2: unknown stage 'x'"),
        ([{"instructions": []}], "2 references and 1 predictions"),
    ],
)
def test_predictions_that_do_not_pair_are_named(run, jsonl, predictions, message):
    files = ["--references", jsonl("r", SOUP, TOAST), "--predictions", jsonl("p", *predictions)]
    status, _, err = run("score", *files)
    assert status == 2
    assert message in err


@pytest.mark.parametrize("name", ["model.safetensors", "recipeplan.json"])
def test_a_damaged_model_is_named(run, any_model, tmp_path, name):
    (shutil.copytree(any_model, tmp_path / "copy") / name).write_text("{")
    status, _, err = run("generate", *LEEKS, "--model", tmp_path / "copy")
    assert status == 2 and "copy is damaged" in err


def test_an_unforeseen_error_gets_one_line_unless_more_is_asked_for(run, monkeypatch):
    monkeypatch.setattr(commands, "inventory", lambda _: 1 / 0)
    status, _, err = run("runs")
    assert (status, err.count("\n")) == (1, 1) and "ZeroDivisionError" in err
    monkeypatch.setenv("RECIPEPLAN_DEBUG", "1")
    with pytest.raises(ZeroDivisionError):
        run("runs")
