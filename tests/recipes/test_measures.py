import pytest
from hypothesis import given
from hypothesis import strategies as st

from recipeplan.recipes import Procedure, Requirement
from recipeplan.recipes.schema import open_schema
from recipeplan.settings import ROOT

WET_LAB = open_schema(ROOT / "examples/wet-lab.toml")
LINES = {
    "0.5 M EDTA": ("edta", "0.5 M"),
    "EDTA, 0.5M": ("edta", "0.5M"),
    "NaCl (5 M)": ("nacl", "5 M"),
    "5ml of 1 N NaOH": ("naoh", "5ml 1 N"),
    "1 M Tris-HCl, pH 8.0": ("tris-hcl", "1 M pH 8.0"),
    "5-10 mg/mL lysozyme": ("lysozyme", "5-10 mg/mL"),
    "5 U/\N{GREEK SMALL LETTER MU}l Taq": ("taq", "5 U/\N{GREEK SMALL LETTER MU}l"),
    "1,000 \N{MICRO SIGN}l water": ("water", "1,000 \N{MICRO SIGN}l"),
    "cold 70% (v/v) ethanol": ("ethanol", "70% (v/v)"),
    "10X PBS (optional)": ("pbs", "10X"),
    "2 x 10^6 cells": ("cells", "2 x 10^6"),
    "1:500 antibody": ("antibody", "1:500"),
    "2 drops of mineral oil": ("mineral oil", "2 drops"),
    "5 ml LB broth": ("lb broth", "5 ml"),
    "20 mM": ("20 mm", ""),
}
NAMES = "SM buffer|A. thaliana seeds|2-propanol|1,4-dioxane|16S primers|(NH4)2SO4|phenol:chloroform"


@pytest.mark.parametrize(("line", "expected"), LINES.items())
def test_a_measure_in_the_schema_s_units_is_the_quantity(line, expected):
    (parsed,) = WET_LAB.parsed(Procedure.from_text("Buffer", [line])).requirements
    assert (parsed.text, parsed.object, parsed.quantity) == (line, *expected)
    assert parsed.optional == ("optional" in line)


@pytest.mark.parametrize("name", [*NAMES.split("|"), "Tween 20", "5' adapter", "96-well plate"])
@pytest.mark.parametrize("amount", ["", "2 ml ", "10 mM "])
def test_a_technical_name_stays_whole(amount, name):
    assert Requirement.parse(amount + name, WET_LAB.units).object == name.lower()


def test_the_kitchen_s_units_stay_and_the_cooking_schema_has_no_others(schema):
    lines = ["2 katori rice", "1½ cups flour, sifted", "2% milk"]
    assert [Requirement.parse(one, ["katori"]).object for one in lines] == [
        "rice",
        "flour",
        "2% milk",
    ]
    recipe = Procedure.from_text("Rice", lines)
    assert schema.parsed(recipe) == recipe


@given(st.text("05.,:/-x%()µMl pH#", min_size=1).filter(str.strip))
def test_any_line_has_an_object(line):
    assert Requirement.parse(line, WET_LAB.units).object
