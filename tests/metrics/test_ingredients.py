import pytest

from recipeplan.recipes import Procedure, Requirement
from recipeplan.recipes.ingredients import Lexicon, clauses, common_names

LEXICON = Lexicon(["oil", "ice", "cream", "cream cheese", "egg", "eggplant", "salt", "olive oil"])


@pytest.mark.parametrize(
    ("lines", "text", "given_used_extra"),
    [
        (["cream cheese spread", "flour"], "Spread the oil in a pan.", (2, 0, 1)),
        (["cream cheese spread", "flour"], "Mix in the cream cheese.", (2, 1, 0)),
        (["1 box cake mix"], "Add the water and mix well.", (1, 0, 0)),
        (["1 box cake mix", "2 pork chops"], "Coat chops with the mix.", (2, 2, 0)),
        (["heavy cream", "butter"], "Cream butter until pale.", (2, 1, 0)),
        (["heavy cream", "butter"], "Melt butter, cream and stir in cream.", (2, 2, 0)),
        (["Garnish: chopped chives"], "Top with chives.", (1, 1, 0)),
        (["oil", "ice"], "Boil and slice.", (2, 0, 0)),
        (["2 eggs", "1 tomato"], "Beat an EGG with the tomatoes.", (2, 2, 0)),
        (["1 egg"], "Roast the eggplant.", (1, 0, 1)),
        (["1 cup cream"], "Add the cream cheese.", (1, 0, 1)),
        (["cream", "cheese"], "Add the cream, cheese and salt.", (2, 2, 1)),
        (["2 tbsp olive oil"], "Heat the oil.", (1, 1, 0)),
        (["olive oil", "oil"], "Heat the oil.", (2, 1, 0)),
        (["3 garlic cloves"], "Fry the garlic.", (1, 1, 0)),
        (["salt and pepper to taste"], "Add salt, then more salt.", (2, 1, 0)),
        (["butter or oil"], "Heat the oil.", (1, 1, 0)),
        (["1 lemon"], "Add the lemon juice.", (1, 1, 0)),
        (["baking powder"], "Grease a baking sheet.", (1, 0, 0)),
        (["1 white or yellow onion"], "Beat until white.", (1, 0, 0)),
        (["cayenne pepper, paprika, and turmeric to taste"], "Add the paprika.", (3, 1, 0)),
        (["1 teaspoon or more salt"], "Add salt.", (1, 1, 0)),
        (["2 cored and sliced pears"], "Add the pears.", (1, 1, 0)),
        (["3 tortillas (fried in oil)"], "Drain the oil from the tortillas.", (1, 1, 0)),
        (["100 g cheddar"], "Add the cheese.", (1, 1, 0)),
        (
            ["3 biscottis", "1 quiche", "2 cactuses"],
            "Add a biscotti, quiches and cactus.",
            (3, 3, 0),
        ),
        (["rice"], "", (1, 0, 0)),
    ],
)
def test_usage(lines, text, given_used_extra):
    assert LEXICON.usage([*map(Requirement.parse, lines)], text) == given_used_extra


def test_the_released_form_finds_raw_substrings():
    assert LEXICON.usage_released([Requirement.parse("1 cup oil")], "Boil and slice.") == (1, 1, 1)


def test_the_list_holds_names_that_two_recipes_share():
    recipes = [["1 cup rice", "salt or miso"], ["Rice", "salt", "leek", "1 leek"]]
    assert common_names(map(Requirement.parse, lines) for lines in recipes) == ["rice", "salt"]


def test_a_verb_does_not_meet_neurologic_s_clause():
    cake_mix, spread = clauses(Procedure.from_text("Cake", ["1 box cake mix", "1 cup spread"]))
    assert "cake mix" in cake_mix and "the spread" in spread
    assert "spread" not in spread and "mix" not in cake_mix
