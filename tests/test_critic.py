import pytest

from recipeplan.critic import NEW_INGREDIENT, RecipeCritic
from recipeplan.metrics.ingredients import Lexicon
from recipeplan.recipes import Procedure

RECIPE = ["2 tbsp olive oil", "1 tsp salt", "dried herbs", "brown sugar", "white sugar"]


@pytest.fixture
def critic():
    made = RecipeCritic(Procedure.from_text("Dip", RECIPE), 5, Lexicon(["bacon"]), str.encode)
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
def test_a_finished_sentence_and_its_every_start_are_permitted(critic, text):
    assert critic.permits(text, whole=True)
    assert all(critic.permits(text[:end], whole=False) for end in range(1, len(text)))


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
def test_a_faulty_one_is_not(critic, text):
    assert not critic.permits(text, whole=True)


def test_half_and_half_is_not_a_list():
    critic = RecipeCritic(
        Procedure.from_text("Dip", ["1 cup half and half"]), 1, Lexicon([]), str.encode
    )
    assert critic.permits("Add half and half, and stir.", whole=True)


def test_only_an_unused_ingredient_earns_a_reward_and_only_once(critic):
    def merit(text):
        return critic.merit(text, 4)

    assert merit("Heat the olive oil") == merit("Heat the oil") == NEW_INGREDIENT
    assert merit("Heat the oil and oil") < NEW_INGREDIENT
    assert merit("Heat the salt") == merit("Oil the pan") == 0
    assert merit("Heat the bacon") < 0
    assert critic.merit("Whisk the salt", 2) < critic.merit("Add the salt", 2) < 0


def test_a_step_earns_nothing_for_more_than_its_share_of_the_ingredients(critic):
    two = critic.merit("Add oil, herbs", 2)
    assert critic.merit("Add oil, herbs, brown sugar", 2) == two == 2 * NEW_INGREDIENT


def test_what_is_in_the_dish_is_not_added_again(critic):
    critic.accept("Season the dip with herbs.", 2)
    assert critic.merit("Stir in the herbs", 4) < critic.merit("Cook the herbs", 4) == 0


def test_a_hot_oven_is_to_be_used_and_a_cold_one_left_alone(critic):
    for step in ("Preheat the oven.", "Rest."):
        critic.accept(step, 0)
    assert critic.merit("Cover and bake", 5) > critic.merit("Cover and rest", 5)
    critic.accept("Bake it.", 4)
    assert critic.merit("Cover and bake", 5) == 0 > critic.merit("Preheat", 1)


def test_serving_and_stopping_belong_to_the_last_step(critic):
    assert critic.merit("Drain and serve", 5) < critic.merit("Drain and rest", 5)
    assert critic.ending(0.9) < critic.ending(0.1)
    for step in ("Wait.", "Rest.", "Stir."):
        critic.accept(step, 0)
    assert critic.merit("Drain and serve", 5) == critic.merit("Drain and rest", 5)
    assert critic.ending(0.9) > critic.ending(0.1)


def test_an_ablation_takes_out_its_own_terms_and_no_others():
    def merits(without):
        made = RecipeCritic(Procedure.from_text("Dip", RECIPE), 5, Lexicon([]), str.encode, without)
        made.accept("Add the salt.", 2)
        return [bool(made.merit(text, 2)) for text in ("Heat the oil", "Add salt", "Mix and serve")]

    assert [merits(part) for part in ("ingredients", "repetition", "ending")] == [
        [False, True, True],
        [True, False, True],
        [True, True, False],
    ]


def test_a_name_that_is_begun_loses_its_reward_if_it_is_not_finished(critic):
    assert critic.merit("Add the oliv", 2) == NEW_INGREDIENT
    assert critic.merit("Add the olive branch", 2) == 0
    assert ord("v") in critic.wanted(b"Add the oli")
    assert ord("v") not in critic.wanted(b"Add the")
