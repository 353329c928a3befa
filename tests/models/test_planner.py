from dataclasses import replace

import pytest
from transformers import AutoModelForSeq2SeqLM, GenerationConfig

from recipeplan.errors import RecipeplanError
from recipeplan.metrics.plans import ngrams
from recipeplan.models.planner import Planner
from recipeplan.recipes import Procedure
from recipeplan.runtime.files import read_json, write_json
from recipeplan.settings import Training
from recipeplan.training.loop import train
from recipeplan.training.tasks import planner_task


@pytest.fixture(scope="module")
def trained(tiny_base, toy_recipes, schema, tmp_path_factory):
    base, folder = (
        tiny_base(AutoModelForSeq2SeqLM, "facebook/bart-base"),
        tmp_path_factory.mktemp("p"),
    )
    GenerationConfig(min_length=56, no_repeat_ngram_size=3).save_pretrained(base)  # a summariser's
    train(planner_task(toy_recipes, schema, {}), Training(base, 120, 12, 8e-3, 5), folder)
    return folder


def test_it_can_return_one_stage_and_six_times_mixing(trained, schema):
    recipes = [Procedure.from_text(title, ["flour"]) for title in ("Bowl", "Mix", "Roast")]
    assert [schema.named(plan) for plan in Planner(trained, schema).plan(recipes, beams=1)] == [
        ["final"],
        ["mixing"] * 6,
        ["pre-processing", "cooking", "final"],
    ]


def test_weights_for_another_schema_are_refused(trained, schema):
    with pytest.raises(RecipeplanError, match="trained for the stages general, pre-processing"):
        Planner(trained, replace(schema, names=schema.names[::-1]))


@pytest.mark.parametrize(
    ("change", "message"),
    [({"new_token_ids": [1] * 7}, "vocabulary .* no longer fits"), ({"format": 99}, "format 99")],
)
def test_a_card_that_does_not_fit_is_named(trained, schema, change, message):
    card = read_json(trained / "recipeplan.json")
    write_json(trained / "recipeplan.json", card | change)
    try:
        with pytest.raises(RecipeplanError, match=message):
            Planner(trained, schema)
    finally:
        write_json(trained / "recipeplan.json", card)


def test_the_released_search_has_no_three_stages_twice(trained, schema):
    (plan,) = Planner(trained, schema).plan([Procedure.from_text("Mix", ["flour"])], beams=4)
    assert schema.named(plan[:2]) == ["mixing"] * 2 and max(ngrams(plan, 3).values()) == 1
