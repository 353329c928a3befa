import random

from datasets import Dataset

from recipeplan.recipes import Procedure
from recipeplan.settings import Scratch
from recipeplan.translation.layout import TranslationLayout
from recipeplan.translation.task import draw_swaps, head_words, swapped, translation_task

ROWS = [
    {"id": "1", "title": "Leek Pot", "ingredients": ["2 leeks"], "instructions": ["Fry a leek."]},
    {"id": "2", "title": "Dip", "ingredients": ["1 cup olive oil"], "instructions": ["Boil oil."]},
]
RECIPES = [Procedure.from_text(**row) for row in ROWS]


def test_a_name_is_swapped_as_a_whole_word_in_any_case_and_number():
    swaps = {"leek": "rice", "oil": "salt"}
    assert swapped("Leek Pot: boil 2 leeks in oil.", swaps) == "Rice Pot: boil 2 rice in salt."


def test_only_a_recipe_s_own_head_words_are_swapped():
    assert head_words(RECIPES) == ["leeks", "oil"]
    drawn = [draw_swaps(RECIPES[1], ["rice"], random.Random(seed)) for seed in range(20)]
    assert {tuple(one.items()) for one in drawn} == {(), (("oil", "rice"),)}


def test_source_and_target_change_alike_and_the_recipe_itself_comes_first():
    settings = Scratch("lstm", 1, 2, 1e-2, 0, vocabulary=330, width=8, swaps=20)
    task = translation_task(Dataset.from_list(ROWS), [], "P1", settings, {})
    tokenizer = task.start()[1]
    spelling = TranslationLayout(tokenizer, "P1", moses=True).spelling
    examples = task.encoder(tokenizer)(ROWS[0])
    texts = [" ".join(spelling(ids).split()) for ids, _ in examples]
    assert len(texts) == 21 and texts[0] == "Leek Pot 2 leeks Fry a leek ."
    assert set(texts) == {texts[0], "Oil Pot 2 oil Fry a oil .", "Leeks Pot 2 leeks Fry a leeks ."}
    assert task.encoder(tokenizer)(ROWS[0]) == examples
