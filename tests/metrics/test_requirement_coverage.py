import pytest

from recipeplan.metrics.faults import outcomes
from recipeplan.metrics.scoring import requirement_coverage, requirement_coverage_released
from recipeplan.recipes import Procedure, Requirement
from recipeplan.recipes.ingredients import Lexicon


def both(lines, text, essential=False):
    needs = list(map(Requirement.parse, lines))
    ours = requirement_coverage(needs, text, Lexicon([]), essential)
    return ours, requirement_coverage_released(needs, text, essential)


@pytest.mark.parametrize(
    ("lines", "text", "essential", "expected"),
    [
        (["1 cup flour", "3 eggs , beaten"], "wait 1 hour , then rest", False, (0, 100)),
        (["coffee (optional)", "water"], "Boil the water.", False, (50, 50)),
        (["coffee (optional)", "water"], "Boil the water.", True, (100, 50)),
        (["1 (8 ounce) package cream cheese"], "Wait.", True, (0, 100)),
        (["milk (whole) (cold)"], "Add milk.", False, (100, 0)),
        (["salt and pepper", "1 egg", "2 eggs"], "Add salt to an egg.", False, (200 / 3, 200 / 3)),
    ],
)
def test_ours_and_the_released_one(lines, text, essential, expected):
    assert both(lines, text, essential) == pytest.approx(expected)


def test_each_claim_is_tested_only_where_it_applies():
    reference = Procedure.from_text(
        "Bread",
        ["1 potato", "1 onion, chopped", "blueberries", "nuts (optional)"],
        ["Chop the potato and onion.", "Add the blueberries.", "Bake it."],
    )
    tasks = ["Add the potato, and nuts if using.", "Bake it.", "Top with blueberries and cinnamon."]
    names = Lexicon(["cinnamon"])
    assert outcomes(reference, tasks, names) == {
        "optional": [True],
        "essential": [True, False],
        "granularity": [False],
        "late": [False, True],
        "invented": [True],
    }
    assert outcomes(reference, [], names) == {
        "optional": [],
        "essential": [],
        "granularity": [False],
        "late": [],
        "invented": [False],
    }
