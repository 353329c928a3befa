import math

import pytest

from recipeplan.experiments.beyond import ablations
from recipeplan.experiments.run import Run
from recipeplan.metrics.ingredients import Lexicon
from recipeplan.recipes import Procedure
from recipeplan.recipes.domain import Domain
from recipeplan.recipes.schema import cooking_schema
from recipeplan.settings import Strict
from recipeplan.writing.rules import RecipeRules

RECIPE = ["2 tbsp olive oil", "1 tsp salt", "dried herbs", "brown sugar", "white sugar"]
COOKING = cooking_schema().domain
NEW_INGREDIENT = Strict().new_ingredient


def reward(rules, text, stage):
    return rules.score([text], [stage])[0]


def permits(rules, text, whole):
    return (rules.score_whole(text, 0) if whole else reward(rules, text, 0)) > -math.inf


def ending(rules, stop_probability):
    return rules.score_whole("Chill it.", 0, stop_probability)


@pytest.fixture
def rules():
    made = RecipeRules(
        Procedure.from_text("Dip", RECIPE), 5, COOKING, Lexicon(["bacon"]), str.encode, Strict()
    )
    made.accept("Whisk the salt in a large bowl until smooth.", 2)
    return made


@pytest.mark.parametrize(
    "text",
    [
        "Bake at 350°F (175°C) for 1.5 hours.",
        "Add the brown sugar and white sugar.",
        "Heat the oil, and stir the herbs into the oil until fragrant.",
        "Enjoy!",
    ],
)
def test_a_finished_sentence_and_its_every_start_are_permitted(rules, text):
    assert permits(rules, text, whole=True)
    assert all(permits(rules, text[:end], whole=False) for end in range(1, len(text)))


@pytest.mark.parametrize(
    "text",
    [
        "Add the salt, herbs, and herbs.",
        "Add the oil and olive oil.",
        "whisk the salt in a large bowl until smooth!",
        "Stir in the.",
        "Bake (covered.",
        "Mix. Then bake.",
        "Sauce: mix it.",
        "Stir it very well and stir it very well.",
    ],
)
def test_a_faulty_one_is_not(rules, text):
    assert not permits(rules, text, whole=True)


def test_half_and_half_is_not_a_list():
    rules = RecipeRules(
        Procedure.from_text("Dip", ["1 cup half and half"]),
        1,
        COOKING,
        Lexicon([]),
        str.encode,
        Strict(),
    )
    assert permits(rules, "Add half and half, and stir.", whole=True)


def test_only_an_unused_ingredient_earns_a_reward_and_only_once(rules):
    def earns(text):
        return reward(rules, text, 4)

    assert earns("Heat the olive oil") == earns("Heat the oil") == NEW_INGREDIENT
    assert earns("Heat the oil and oil") < NEW_INGREDIENT
    assert earns("Heat the salt") == earns("Oil the pan") == 0
    assert earns("Heat the bacon") < 0
    assert reward(rules, "Whisk the salt", 2) < reward(rules, "Add the salt", 2) < 0


def test_a_step_earns_nothing_for_more_than_its_share_of_the_ingredients(rules):
    two = reward(rules, "Add oil, herbs", 2)
    assert reward(rules, "Add oil, herbs, brown sugar", 2) == two == 2 * NEW_INGREDIENT


def test_what_is_in_the_dish_is_not_added_again(rules):
    rules.accept("Season the dip with herbs.", 2)
    assert reward(rules, "Stir in the herbs", 4) < reward(rules, "Cook the herbs", 4) == 0


def test_a_hot_oven_is_to_be_used_and_a_cold_one_left_alone(rules):
    for step in ("Preheat the oven.", "Rest."):
        rules.accept(step, 0)
    assert reward(rules, "Cover and bake", 5) > reward(rules, "Cover and rest", 5)
    rules.accept("Bake it.", 4)
    assert reward(rules, "Cover and bake", 5) == 0 > reward(rules, "Preheat", 1)


def test_serving_and_stopping_belong_to_the_last_step(rules):
    assert reward(rules, "Drain and serve", 5) < reward(rules, "Drain and rest", 5)
    assert ending(rules, 0.9) < ending(rules, 0.1)
    for step in ("Wait.", "Rest.", "Stir."):
        rules.accept(step, 0)
    assert reward(rules, "Drain and serve", 5) == reward(rules, "Drain and rest", 5)
    assert ending(rules, 0.9) > ending(rules, 0.1)


def test_an_ablation_takes_out_its_own_terms_and_no_others():
    def rewards(part):
        weights = ablations(Run.open(ablation_recipes=1))[f"No {part} terms"].decoding.strict
        made = RecipeRules(
            Procedure.from_text("Dip", RECIPE), 5, COOKING, Lexicon([]), str.encode, weights
        )
        made.accept("Add the salt.", 2)
        return [
            bool(reward(made, text, 2)) for text in ("Heat the oil", "Add salt", "Mix and serve")
        ]

    assert [rewards(part) for part in ("ingredient", "repetition", "ending")] == [
        [False, True, True],
        [True, False, True],
        [True, True, False],
    ]


def test_a_name_that_is_begun_loses_its_reward_if_it_is_not_finished(rules):
    assert reward(rules, "Add the oliv", 2) == NEW_INGREDIENT
    assert reward(rules, "Add the olive branch", 2) == 0
    assert ord("v") in rules.wanted(b"Add the oli")
    assert ord("v") not in rules.wanted(b"Add the")


@pytest.mark.parametrize("step", ["Grow E. coli overnight.", "Dilute 1:1000.", "Wash with PBS."])
def test_a_protocol_s_terms_and_its_second_wash_are_allowed(step):
    protocol = Procedure.from_text("Stain", ["PBS"])
    rules = RecipeRules(protocol, 5, Domain(), Lexicon([]), str.encode, Strict())
    rules.accept("Wash with PBS.", 1)
    assert all(
        permits(rules, step[:end], False) for end in range(1, len(step)) if step[end - 1] != " "
    )
    assert permits(rules, step, True) and not permits(rules, "Grow E.", True)
