"""The ways to write a list of ingredients or steps."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recipeplan.corpora.fields import normalise
from recipeplan.corpora.lines import BadRecord, parse_list

NEEDS = ["90 g oats", "2 figs"]
STEPS = ["Soak the oats.", "Add the figs."]
SOAK, ADD = STEPS


def read(field, value):
    return normalise({field: value}, [field], {})[field]


@pytest.mark.parametrize(
    "value",
    [
        "['90 g oats'\n '2 figs']",
        "['90 g oats' nan None '2 figs']",
        "[nan, '90 g oats', '2 figs']",
        "array(['90 g oats', '2 figs'], dtype=object)",
        "array(['90 g oats', '2 figs'], dtype='<U9')",
        "[np.str_('90 g oats'), np.str_('2 figs')]",
        "[{'text': '90 g oats'} {'text': '2 figs'}]",
        "('90 g oats', '2 figs')",
        '{"90 g oats","2 figs"}',
        'c("90 g oats", NA,\n"2 figs")',
        "<ul><li>90&nbsp;g\n <b>oats</b></li><li>2 <a href='/f'>figs</a></li></ul>",
        ["90 g oats\n2 figs"],
        ["1. 90 g oats", "2. 2 figs"],
        ["Base:", "- 90 g oats", "For the top", "<h4>Fruit</h4>", "▢ 2 figs", "**To serve:**"],
        [{"name": "Base", "items": NEEDS[:1]}, {"purpose": "Top", "ingredients": NEEDS[1:]}],
        [{"name": "Nothing", "items": []}, *NEEDS],
        {"Base": NEEDS[:1], "Top": NEEDS[1:]},
        [
            {"amount": 90.0, "unit": {"name": "g"}, "food": {"name": "oats"}},
            {"qty": 2, "item": "figs"},
        ],
        [{"@type": "PropertyValue", "value": 90, "unitText": "g", "name": "oats"}, "2 figs"],
        [
            {"display": "90 g oats", "quantity": 90},
            {"quantity": 1.0, "food": None, "note": "2 figs"},
        ],
        [{"text": "90 g oats", "quantity": 90}, {"text": "figs", "quantity": "2"}],
    ],
)
def test_ingredients(value):
    assert read("ingredients", value) == NEEDS


@pytest.mark.parametrize(
    "value",
    [
        [f"1. {SOAK}", f"2) {ADD}"],
        [f"Step 1: {SOAK}", f"STEP 2 - {ADD}"],
        f"Step 1\n{SOAK}\n\nStep 2:\n{ADD}",
        f"1\n{SOAK}\n2\n{ADD}",
        f"1. {SOAK} 2. {ADD}",
        [f"1. {SOAK}\n2. {ADD}"],
        ["For the base:", f"(1) {SOAK}", "Topping:", f"(1) {ADD}"],
        f"<h3>Base</h3><p>Soak the\n<em>oats</em>.</p><!-- ad --><p>{ADD}</p>",
        f"{SOAK}&lt;br /&gt;{ADD}",
        {"10": ADD, "9": SOAK},
        {"step2": {"text": ADD}, "step1": {"text": SOAK}},
        [{"name": "Base", "steps": [SOAK]}, {"name": "Top", "steps": [{"description": ADD}]}],
        [{"position": 2, "text": ADD}, {"position": "1", "item": {"name": "Soak", "text": SOAK}}],
        [{"step": "Base", "description": SOAK}, {"instruction": ADD, "substeps": []}],
        [{"step": 1, "instruction": SOAK}, {"number": 2, "step": ADD}],
        [{"text": SOAK, "itemListElement": [{"@type": "HowToTip", "text": ADD}]}],
        [{"text": SOAK, "itemListElement": {"text": SOAK}}, {"@type": "HowToStep", "name": ADD}],
        [{"@type": "HowToSection", "name": "Top"}, {"name": "Base", "itemListElement": STEPS}],
    ],
)
def test_steps(value):
    assert read("instructions", value) == STEPS


@pytest.mark.parametrize(
    ("field", "lines"),
    [
        ("ingredients", ["2 cups of either:", "Pepper: lots", "1. cup milk", "-20°C ice", "M&M;s"]),
        ("instructions", ["Cut <1 cm or >2 cm.", "Add <your sauce> and salt&not sugar."]),
        ("instructions", ["Add:", "To the flour add:", "Whisk these together:", "eggs"]),
        ("instructions", ["1.5 cups go in.", "Step 2 can wait.", "1 - 2 minutes will do."]),
        ("instructions", ["Heat to", "350. Bake."]),
    ],
)
def test_content_that_looks_like_markup_is_kept(field, lines):
    assert read(field, lines) == read(field, "\n".join(lines)) == lines


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (str(np.array(["oats"] * 2000)), "shortened"),
        ("[oats, figs]", "not a valid one"),
        ("c('oats', 'figs'", "not a valid one"),
        ([{"grams": 90}], "has no text.*grams"),
        ([{"@id": "#lost"}], "refers to #lost"),
    ],
)
def test_a_list_that_cannot_be_read_is_refused(value, cause):
    with pytest.raises(BadRecord, match=cause):
        read("ingredients", value)


def test_what_is_left_out_is_named(recipes_of, caplog):
    recipes_of({"title": "A", "ingredients": ["Base:", {"name": "oats", "grams": 90}], "steps": []})
    assert "left out headings in 1 of 1 recipes, such as 'Base:' (line 1)" in caplog.text
    assert "left out the key 'grams' inside ingredients" in caplog.text


@given(st.lists(st.text("a '\"\\\n,].½", max_size=40), min_size=1, max_size=9))
def test_whatever_numpy_or_python_prints_is_read_back(items):
    for cell in (str(items), str(np.array(items)), repr(np.array(items, dtype=object))):
        assert np.ravel(parse_list(cell, "steps")).tolist() == items


@pytest.mark.parametrize(
    "value",
    [
        [f"1.1. {SOAK}", f"2.1. {ADD}"],
        [f"1.1 {SOAK}", f"1.2 {ADD}"],
        [f"1. {SOAK}", f"1.1) {ADD}"],
        [f"1.1. {SOAK}\n1.2. {ADD}"],
        f"1.1. {SOAK} 1.2. {ADD}",
        f"* {SOAK} * {ADD}",
        [f"**Step 1:** {SOAK}", f"**2**. {ADD}"],
    ],
)
def test_outline_numbers_bold_numbers_and_run_on_bullets_are_taken_off(value):
    assert read("instructions", value) == STEPS


def test_a_decimal_amount_at_the_start_of_a_step_is_kept():
    steps = ["1.1 L of water is enough.", "1.5 Tbsp of salt goes in."]
    assert read("instructions", steps) == steps


@pytest.mark.parametrize(
    ("ingredient", "step"),
    [
        ("[Pastry]", "[For the filling]"),
        ("Special equipment: a toaster", "Photograph by Jo Bloggs"),
        ("Accompaniments: lemon wedges", "Adapted from The Toast Book"),
        ("Equipment : a whisk", "Recipe courtesy of Jo Bloggs"),
    ],
)
def test_headings_equipment_and_credits_are_no_items(recipes_of, caplog, ingredient, step):
    kept = ["1 slice [stale] bread"], ["Photograph the toast.", "[Toast it twice.]"]
    recipe = {"title": "T", "ingredients": [ingredient, *kept[0]], "steps": [*kept[1], step]}
    assert recipes_of(recipe) == [("T", *kept)]
    assert ingredient in caplog.text
