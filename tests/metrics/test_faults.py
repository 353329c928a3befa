import pytest

from recipeplan.metrics.faults import fault_kinds, find_faults
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import open_schema
from recipeplan.settings import ROOT


@pytest.mark.parametrize(
    ("title", "steps", "expected"),
    [
        ("Tea", ["Preheat the oven.", "Brew the tea on a baking sheet."], ["0 Oven never used"]),
        ("Tea", ["Bake the tea.", "Heat oven to 350."], ["1 Oven never used"]),
        ("Tea", ["Pre-heat oven.", "Put the tea in the hot oven."], []),
        ("Tea", ["Heat the oven and roast the tea."], []),
        ("Tea", ["Bake the tea in a preheated oven."], []),
        ("Tea", ["Heat a Dutch oven.", "Add the tea."], []),
        ("Tea", ["Preheat a skillet.", "Add the tea."], []),
        ("Tea", ["Stir the tea and wait.", "Stir tea again, and wait!"], ["1 Repeated step"]),
        ("Iced Tea", ["Slice and serve the tea."], ["None Title needs: ice"]),
        ("Iced Tea", ["Pour the tea over ice."], []),
    ],
)
def test_a_fault_is_found_at_its_step(schema, title, steps, expected):
    faults = find_faults(Procedure.from_text(title, ["1 cup tea"]), steps, schema)
    assert [f"{fault.step} {fault}" for fault in faults] == expected


def test_another_domain_has_its_own_faults():
    schema = open_schema(ROOT / "examples/wet-lab.toml")
    protocol = Procedure.from_text("Frozen Sections", ["0.5 M EDTA", "1X PBS"])
    steps = ["Preheat the oven.", "Pre-warm a water bath.", "Wash in PBS.", "Wash in PBS."]
    assert list(map(str, find_faults(protocol, steps, schema))) == ["Water bath never used"]
    assert fault_kinds(schema) == ["Water bath never used", "Centrifuge never used"]
