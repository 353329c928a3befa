from dataclasses import replace

import pytest
from datasets import concatenate_datasets
from transformers import AutoModelForSeq2SeqLM, GenerationConfig

from recipeplan.errors import RecipeplanError
from recipeplan.metrics.plans import ngrams
from recipeplan.models.planner import Planner
from recipeplan.models.similar_plans import SimilarPlanner, save_votes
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
    assert [schema.named(plan) for plan in Planner(trained, schema).plan(recipes, 0, {})] == [
        ["final"],
        ["mixing"] * 6,
        ["pre-processing", "cooking", "final"],
    ]


def test_samples_are_valid_plans_and_do_not_depend_on_the_batch(trained, schema, short_and_long):
    planner = Planner(trained, schema)
    together = planner.sample(short_and_long, 20)
    assert together == [planner.sample([recipe], 20)[0] for recipe in short_and_long]
    plans = [plan for samples in together for plan in samples]
    assert len(set(map(tuple, plans))) > 1
    assert all(1 <= len(plan) <= 15 and set(plan) <= set(range(7)) for plan in plans)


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


def test_similar_recipes_vote_for_their_own_plan(toy_recipes, schema, tmp_path):
    save_votes(concatenate_datasets([toy_recipes] * 20), schema, tmp_path, {})
    recipes = [Procedure.from_text(title, ["leeks"]) for title in ("Bowl", "Mix", "Roast")]
    bowl, mix, roast = map(schema.named, SimilarPlanner(tmp_path, schema).plan(recipes))
    assert (set(bowl), set(mix), roast[0], roast[-1]) == (
        {"final"},
        {"mixing"},
        "pre-processing",
        "final",
    )
    assert len(bowl) < len(roast) < len(mix)


def test_the_released_search_has_no_three_stages_twice(trained, schema):
    (plan,) = Planner(trained, schema).search([Procedure.from_text("Mix", ["flour"])], beams=4)
    assert schema.named(plan[:2]) == ["mixing"] * 2 and max(ngrams(plan, 3).values()) == 1
