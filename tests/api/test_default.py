"""What `generate` does when it is told nothing more."""

import json

import pytest

import recipeplan
from recipeplan import Procedure
from recipeplan.cli import main
from recipeplan.corpora.reading import read_records
from recipeplan.models.generator import Generator
from recipeplan.writing import shipped
from recipeplan.writing.examples import Examples
from recipeplan.writing.steering import Steering

SOUP = Procedure.from_text("Leek Soup", ["2 leeks", "stock"], ["Chop the leeks. Simmer them."])
CAKE = Procedure.from_text("Plum Cake", ["plums", "flour"], ["Bake it."])


@pytest.fixture
def prompts(monkeypatch):
    seen, prompt = [], Generator.prompt

    def spy(self, *arguments):
        seen.append(self.layout.spelling(tokens := prompt(self, *arguments)))
        return tokens

    monkeypatch.setattr(Generator, "prompt", spy)
    return seen


def test_a_chat_model_is_checked_and_any_other_is_strict(any_model):
    models = [any_model, "small", "openai-community/gpt2"]
    assert list(map(shipped.default_method, models)) == ["checked", "strict", "strict"]


def test_no_plan_is_forced_and_none_is_scored(any_model, monkeypatch, capsys, tmp_path):
    for name in ("planning", "guide"):
        monkeypatch.delattr(Steering, name)
    options = ["--title=Soup", "--ingredient=leeks", "--max-new-tokens=8", f"--model={any_model}"]
    assert main(["generate", *options, "--json"]) == 0
    row = json.loads(line := capsys.readouterr().out)
    assert row["plan"] == recipeplan.tag(row["instructions"]) and row["planned"] is False
    (path := tmp_path / "soup.jsonl").write_text(line)
    assert next(read_records(path))["plan"] == []
    assert main(["generate", *options]) == 0
    steps = enumerate(zip(row["plan"], row["instructions"], strict=True), 1)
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
    assert Examples([CAKE, SOUP])(SOUP) == CAKE and Examples([SOUP])(SOUP) is None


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
