import pytest

from recipeplan import RecipeplanError, tag
from recipeplan.tagging import english
from recipeplan.tagging.tagger import Tagger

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
    "3. Bake it": "cooking",
    "": "general",
}


@pytest.mark.parametrize("case", [str, str.lower, str.upper])
def test_known_stages_in_any_letter_case(case):
    assert dict(zip(CASES, tag(map(case, CASES)), strict=True)) == CASES


def test_plans_keep_each_recipe_s_steps_together():
    plans = Tagger().plans([["Peel it.", "Fry it."], [], ["Serve."]])
    assert plans == [["pre-processing", "cooking"], [], ["final"]]


def test_a_failed_model_download_is_one_message_and_leaves_nothing(tmp_path, monkeypatch):
    async def refuse(folder):
        raise RuntimeError("connection refused\nmany more lines")

    monkeypatch.setenv("RECIPEPLAN_CACHE", str(tmp_path))
    monkeypatch.setattr(english, "_download", refuse)
    with pytest.raises(RecipeplanError, match=r"en_core_web_sm.*connection refused\. Check"):
        english.fetch()
    assert list(tmp_path.iterdir()) == []
