import pytest
from hypothesis import given
from hypothesis import strategies as st

from recipeplan import Procedure, RecipeplanError, Requirement


@pytest.mark.parametrize(
    ("line", "name", "quantity"),
    [
        ("1 (8 ounce) package cream cheese", "cream cheese", "1 (8 ounce) package"),
        ("2 tbsp ground coffee (optional)", "ground coffee", "2 tbsp"),
        ("1½ cups flour, sifted", "flour", "1½ cups"),
        ("salt and pepper to taste", "salt and pepper", "to taste"),
        ("2–3 large cloves of garlic, minced", "garlic", "2–3 large cloves"),
        ("4 cloves", "cloves", "4"),
        ("200g finely chopped walnuts", "walnuts", "200g"),
        ("1 cup 2% milk", "2% milk", "1 cup"),
        ("1 tsp five-spice powder", "five-spice powder", "1 tsp"),
        ("1 cup milk or ½ cup cream", "milk or cream", "1 cup"),
        ("2 boneless, skinless chicken thighs", "boneless skinless chicken thighs", "2"),
        ("Juice of 1 lemon", "lemon juice", ""),
        ("2 cups plus 1 teaspoon water", "water", "2 cups plus 1 teaspoon"),
        ("4 M6 bolts", "m6 bolts", "4"),
    ],
)
def test_object_and_quantity(line, name, quantity):
    parsed = Requirement.parse(line)
    assert (parsed.object, parsed.quantity) == (name, quantity)


@pytest.mark.parametrize(
    ("line", "optional"),
    [
        ("coffee (optional)", True),
        ("1 chile, chopped, optional", True),
        ("Optional: parsley", True),
        ("1/2 c. nuts, chopped, if desired", True),
        ("rum (if using)", True),
        ("1 (8 ounce) package cream cheese", False),
        ("2 chiles, seeded if you like", False),
        ("4 potatoes, optionally peeled", False),
        ("1 tsp salt (more if desired)", False),
        ("400 g flour (500 g if using yoghurt)", False),
        ("2 eggs (not optional)", False),
    ],
)
def test_optional_flag(line, optional):
    assert Requirement.parse(line).optional is optional


@given(st.lists(st.sampled_from([*"(),;-½1 ", "cup ", "of ", "or ", "fresh ", "juice ", "egg"])))
def test_any_line_that_is_not_blank_has_an_object(pieces):
    line = "".join(pieces)
    assert bool(Requirement.parse(line).object) == bool(line.strip())


def test_one_string_is_not_read_as_a_list_of_letters():
    with pytest.raises(RecipeplanError, match="ingredients must be a list"):
        Procedure.from_text("Toast", "bread")


@pytest.mark.parametrize(
    "amount",
    [
        "3 cups minus 2 teaspoons",
        "2 and 1/4 cups",
        "two and a half tablespoons",
        "4 ounces, weight",
        "between 1 and 2 pounds",
        "3 to 3 1/2 lbs",
        "3\u20114 tbsp",
        "500 ml | 2 cups",
        "2 cups, 480 ml",
        "450g/1lb",
        "1 pkt",
        "tin",
        "1 teaspoon or more",
    ],
)
@pytest.mark.parametrize("price", ["", " $1.20", " (£0.45)"])
def test_no_part_of_an_amount_or_a_price_is_left_in_the_object(amount, price):
    assert Requirement.parse(f"{amount} pearl barley{price}").object == "pearl barley"
