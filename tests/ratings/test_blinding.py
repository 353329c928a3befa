import pytest

from recipeplan.ratings.study import alike

PLAIN = ["Heat the oven to 350°F.", "Add 1.5 cups of Parmesan, grated.", "Bake (uncovered)."]


@pytest.mark.parametrize(
    "steps",
    [
        [" ".join(PLAIN)],
        [step.lower().rstrip(".") for step in PLAIN],
        [step.upper() for step in PLAIN],
        [f"{n}. {step}" for n, step in enumerate(PLAIN, 1)],
        [f"- **Step {n}:** {step}" for n, step in enumerate(PLAIN, 1)],
        [" ".join(f"{n}. {step}" for n, step in enumerate(PLAIN, 1))],
        [" ".join(f"{n}) {step[:-1]}" for n, step in enumerate(PLAIN, 1))],
        ["## Instructions", "Step 1", PLAIN[0], "Step 2", *PLAIN[1:]],
        ["heat the oven to 350°f . add 1.5 cups of parmesan , grated . bake ( uncovered ) ."],
    ],
)
def test_no_format_gives_a_system_away(steps):
    assert alike({"x": [PLAIN], "y": [steps]}) == {"x": [PLAIN], "y": [PLAIN]}


@pytest.mark.parametrize(
    "steps",
    [
        ["2 - 3 minutes will do.", "1.5 cups go next.", "1:1 is the ratio.", "2 eggs go on top."],
        ["Divide into 2.", "Cut each into 3.", "Step 2 is optional."],
        ["Add 1 T of oil, 1 t of salt and .5 c of milk.", "Cut 2*3*4 cm cubes."],
    ],
)
def test_what_a_step_says_is_kept(steps):
    assert alike({"x": [steps, [" ".join(steps)]]})["x"] == [steps, steps]


@pytest.mark.parametrize(
    "steps",
    [
        ["a) Chop it.", "b) Fry it."],
        ["(a) Chop it. (b) Fry it."],
        ["Pre-processing: Chop it.", "**Cooking:** Fry it."],
        ["[pre-processing] Chop it.", "[cooking] Fry it."],
    ],
)
def test_letters_and_the_names_of_stages_are_taken_off(steps):
    assert alike({"one": [steps]}) == {"one": [["Chop it.", "Fry it."]]}
