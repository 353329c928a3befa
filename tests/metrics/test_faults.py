import pytest

from recipeplan.metrics.faults import find_faults
from recipeplan.metrics.ingredients import Lexicon
from recipeplan.recipes import Procedure


@pytest.mark.parametrize(
    ("title", "steps", "expected"),
    [
        ("Tea", ["Preheat the oven.", "Brew the tea on a baking sheet."], ["0 Oven never used"]),
        ("Tea", ["Bake the tea.", "Heat oven to 350."], ["1 Oven never used"]),
        ("Tea", ["Pre-heat oven.", "Put the tea in the hot oven."], []),
        ("Tea", ["Heat the oven and roast the tea."], []),
        ("Tea", ["Bake the tea in a preheated oven."], []),
        ("Tea", ["Heat a Dutch oven.", "Add the tea."], []),
        ("Tea", ["Stir the tea and wait.", "Stir tea again, and wait!"], ["1 Repeated step"]),
        ("Iced Tea", ["Slice and serve the tea."], ["None Title needs: ice"]),
        ("Iced Tea", ["Pour the tea over ice."], []),
        ("Tea", ["Pour the tea over ice.", "Add ice."], ["0 Invented: ice"]),
        ("Lemon Tea", ["Add lemons to the tea."], []),
        ("Tea", [], ["None Unused: tea"]),
    ],
)
def test_a_fault_is_found_at_its_step(title, steps, expected):
    faults = find_faults(
        Procedure.from_text(title, ["1 cup tea"]), steps, Lexicon(["ice", "lemon"])
    )
    assert [f"{fault.step} {fault}" for fault in faults] == expected
