import pytest

from recipeplan.recipes.amounts import amounts


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Add 1 cup of the cold water and stir.", [(1, "cup", "cold water")]),
        ("2¾ cups (350 g) flour", [(2.75, "cup", "flour"), (350, "g", "")]),
        ("1 1/2 tsp. salt, ¼ Cup milk", [(1.5, "tsp", "salt"), (0.25, "cup", "milk")]),
        ("6–8 pounds apples", [(8, "pound", "apples")]),
        ("Dilute 1:1000 in 2.5mL PBS.", [(2.5, "ml", "pbs")]),
        ("1/0 cup of H2O", []),
    ],
)
def test_amounts_are_read_with_their_units(text, expected):
    assert list(amounts(text)) == expected
