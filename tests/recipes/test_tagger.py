import pytest

from recipeplan import RecipeplanError, tag
from recipeplan.recipes import tagger
from recipeplan.recipes.tagger import Tagger

CASES = {
    "Place chicken in pan.": "transferring",
    "Grill steak.": "cooking",
    "Cool completely.": "post-processing",
    "Pre-heat oven to 350.": "pre-processing",
    "Sauté the onions.": "cooking",
    "When the oil is hot, stir in the rice.": "mixing",
    "Pour milk and mix well.": "transferring",
    "Bring to a boil.": "cooking",
    "The dough will be sticky.": "general",
    "In a large bowl cream butter and sugar.": "mixing",
    "Once the onions soften and brown, add the garlic.": "mixing",
    "Meanwhile, whisk the yolks.": "mixing",
    "Use a blender, a mill, or a mortar to grind the seeds.": "pre-processing",
    "Let it simmer for an hour.": "cooking",
    "Heat oven to 350.": "pre-processing",
    "Heat oil in a dutch oven.": "cooking",
    "Stir fry the beef.": "cooking",
    "Butter will burn easily.": "general",
    "Do not stir.": "general",
    "It can be served cold.": "final",
    "Par-cook the noodles.": "cooking",
    "Twice-bake the potatoes.": "cooking",
    "Blind bake the crust.": "cooking",
    "Whizz the berries with the milk.": "mixing",
    "Spiralize the courgettes.": "pre-processing",
    "When the shallots brown pour in the wine.": "transferring",
    "As soon as the tops turn brown move the buns to a rack.": "transferring",
    "After ten minutes add the peas.": "mixing",
    "When the dumplings rise, they are done.": "general",
    "Let the batter stand overnight.": "pre-processing",
    "Allow to rest for a while before rolling.": "pre-processing",
    "Let the grill cool.": "post-processing",
    "Let the steak rest before slicing.": "post-processing",
    "": "general",
}


@pytest.mark.parametrize("case", [str, str.lower, str.upper])
def test_known_stages_in_any_letter_case(case):
    assert dict(zip(CASES, tag(map(case, CASES)), strict=True)) == CASES


NUMBERS = (
    "3.|3)|3 -|3\t|3|(3)|#3|3a)|2.1|2/5|c)|iv.|③|Step 3|STEP THREE:|**Step 3:**|Step 2 of 5 –|•"
)


@pytest.mark.parametrize("space", ["", " "])
def test_a_step_s_number_is_passed_over(space):
    numbers = [n for n in NUMBERS.split("|") if space or not n[-1].isalnum()]
    assert set(tag(f"{number}{space}Slice the leek." for number in numbers)) == {"pre-processing"}


def test_a_schema_s_phrase_matches_in_the_singular_and_the_plural(tmp_path):
    schema = tmp_path / "schema.toml"
    schema.write_text(
        'fallback = "other"\n[[stages]]\nname = "other"\n'
        '[[stages]]\nname = "wiring"\nverbs = ["strip wires", "crimp pin"]\n'
    )
    steps = ["Strip the wire.", "Strip both wires.", "Crimp the pins.", "Strip the paint."]
    assert tag(steps, schema=schema) == ["wiring", "wiring", "wiring", "other"]


def test_plans_keep_each_recipe_s_steps_together():
    plans = Tagger().plans([["Peel it.", "Fry it."], [], ["Serve."]])
    assert plans == [["pre-processing", "cooking"], [], ["final"]]


def test_a_failed_model_download_is_one_message_and_leaves_nothing(tmp_path, monkeypatch):
    async def refuse(folder):
        raise RuntimeError("connection refused\nmany more lines")

    monkeypatch.setenv("RECIPEPLAN_CACHE", str(tmp_path))
    monkeypatch.setattr(tagger, "_download", refuse)
    with pytest.raises(RecipeplanError, match=r"en_core_web_sm.*connection refused\. Check"):
        tagger.fetch()
    assert [path for path in tmp_path.iterdir() if path.suffix != ".lock"] == []
