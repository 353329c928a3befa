"""What `generate` does when it is told nothing more."""

import inspect
import json
from dataclasses import asdict, fields

import pytest

import recipeplan
from recipeplan import Procedure, shipped
from recipeplan.api.generation import Options, _nearest_example, choose
from recipeplan.cli import main
from recipeplan.corpora.reading import read_records
from recipeplan.decoding.methods import DECODERS
from recipeplan.models.generator import Generator

SOUP = Procedure.from_text("Leek Soup", ["2 leeks", "stock"], ["Chop the leeks. Simmer them."])
CAKE = Procedure.from_text("Plum Cake", ["plums", "flour"], ["Bake it."])


@pytest.fixture
def prompts(monkeypatch):
    seen, prompt = [], Generator.prompt

    def spy(self, *arguments):
        seen.append(self.layout.spelling((found := prompt(self, *arguments)).tokens))
        return found

    monkeypatch.setattr(Generator, "prompt", spy)
    return seen


@pytest.mark.parametrize(
    ("options", "plan", "method", "no_repeat"),
    [
        ({}, None, "greedy", 0),
        ({}, ["final"], "strict", 0),
        ({"method": "greedy"}, None, "greedy", 5),
        ({"alpha": 0.5}, None, "plan-aware", 5),
        ({"beams": 3}, None, "beam", 0),
        ({"beams": 3}, ["final"], "plan-beam", 0),
        ({"model": "small"}, ["final"], "plan-aware", 0),
        ({"model": "small", "beams": 3}, None, "plan-beam", 0),
        ({"model": "bart"}, None, "beam", 0),
        ({"model": "openai-community/gpt2"}, None, "greedy", 5),
    ],
)
def test_the_model_and_the_plan_choose_the_method(any_model, options, plan, method, no_repeat):
    decoding = choose(Options(**{"model": any_model} | options), [plan]).decoding
    assert (decoding.method, decoding.no_repeat) == (method, no_repeat)


def test_the_options_are_in_the_signatures_and_no_other_is_taken():
    for function in (recipeplan.generate, recipeplan.generate_all):
        shown = inspect.signature(function).parameters
        assert list(shown)[-len(fields(Options)) :] == [one.name for one in fields(Options)]
        assert shown["beams"].kind == inspect.Parameter.KEYWORD_ONLY
    with pytest.raises(recipeplan.RecipeplanError, match="option 'beam'; did you mean 'beams'"):
        recipeplan.generate("Soup", ["leeks"], beam=3)


def test_a_removed_method_is_refused_like_any_unknown_one():
    with pytest.raises(recipeplan.RecipeplanError, match="unknown method 'checked'; choose from"):
        recipeplan.generate("Soup", ["leeks"], method="checked")


def test_a_file_s_plans_are_followed_and_the_other_recipes_have_none(any_model, tmp_path):
    row = {"title": "Soup", "ingredients": ["leeks"], "instructions": ["Boil."]}
    rows = [row | {"plan": ["mixing", "final"]}, row]
    (path := tmp_path / "soups.json").write_text(json.dumps(rows))
    recipes, options = recipeplan.read_recipes(path), {"model": any_model, "max_new_tokens": 24}
    planned, alone = recipeplan.generate_all(recipes, **options)
    assert planned.plan == ["mixing", "final"] and len(planned.instructions) == 2
    assert alone == recipeplan.generate("Soup", ["leeks"], **options)
    assert asdict(alone)["plan"] == [] and not alone.planned
    scores = recipeplan.score(recipes[:1], [["Serve."]], plans=[alone.plan], metrics=["plan_match"])
    assert scores["plan_match"].value == 0


@pytest.mark.parametrize("method", [*DECODERS, "adapter", "bart"])
def test_on_step_gets_every_step_in_order(method):
    told = []
    options = {"model": "bart"} if method == "bart" else {"model": "small", "method": method}
    options |= {"plans": [["mixing", "final"]] * 2, "max_new_tokens": 24, "on_step": told.append}
    soup, cake = recipeplan.generate_all([SOUP, CAKE], **options)
    assert told == soup.instructions + cake.instructions != []


def test_no_plan_is_forced_and_none_is_scored(any_model, monkeypatch, capsys, tmp_path):
    for name in ("planner", "guide"):
        monkeypatch.setattr(shipped, name, pytest.fail)
    options = ["--title=Soup", "--ingredient=leeks", "--max-new-tokens=8", f"--model={any_model}"]
    assert main(["generate", *options, "--json"]) == 0
    row = json.loads(line := capsys.readouterr().out)
    assert row["plan"] == [] and "planned" not in row
    (path := tmp_path / "soup.jsonl").write_text(line)
    assert next(read_records(path))["plan"] == []
    assert main(["generate", *options]) == 0
    steps = enumerate(zip(recipeplan.tag(row["instructions"]), row["instructions"], strict=True), 1)
    lines = [f"{number:2}. [{stage}] {step}" for number, (stage, step) in steps]
    assert capsys.readouterr().out.splitlines() == ["Soup", *lines]


def test_a_scorer_gets_a_plan_to_steer_along(any_model):
    asked, told = [], []

    def scorer(steps, stages):
        asked.extend(stages)
        return [1] * len(steps)

    options = {"model": any_model, "max_new_tokens": 4, "on_step": told.append}
    one = recipeplan.generate("Soup", ["leeks"], scorer=scorer, **options)
    assert one.planned and asked[0] == one.plan[0] and told == one.instructions


def test_the_likest_example_is_shown_but_never_the_recipe_itself(any_model, prompts):
    options = {"model": any_model, "max_new_tokens": 2, "examples": [CAKE, SOUP]}
    recipeplan.generate("Leek Stew", ["3 leeks"], **options)
    assert "1. Chop the leeks.\n2. Simmer them." in prompts[0] and "Plum" not in prompts[0]
    assert _nearest_example([CAKE, SOUP])(SOUP) == CAKE and _nearest_example([SOUP])(SOUP) is None


def test_the_prompt_has_the_schema_s_words(any_model, prompts, tmp_path):
    stages = 'fallback = "a"\nstages = [{name = "a"}, {name = "b"}]\n'
    (path := tmp_path / "lab.toml").write_text(
        stages + '[domain]\nprocedure = "protocol"\nrequirements = "reagents"'
    )
    recipeplan.generate("PCR", ["primers"], model=any_model, max_new_tokens=2, schema=path)
    assert "this protocol" in prompts[0] and "Reagents:" in prompts[0]
    assert "recipe" not in prompts[0]
    path.write_text(stages + '[[domain.appliances]]\nname = "bath"\nreadied = "("\nused = "x"')
    with pytest.raises(recipeplan.RecipeplanError, match=r"appliances 1 readied.*regular expr"):
        recipeplan.tag([], schema=path)
