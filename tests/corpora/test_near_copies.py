from datasets import Dataset

from recipeplan.corpora.similar import Index, near_copies

STEW = "Brown the beef in a heavy pot. Add the onions and cook until soft. Simmer for two hours."
CAKE = "Cream the butter and the sugar. Beat in the eggs one at a time. Bake until golden."


def test_a_text_with_another_dish_s_sentences_is_found_with_its_source():
    training = Dataset.from_dict({"instructions": [[CAKE], [STEW]]})
    held_out = ["Add the onions to the salad, and chill it.", STEW.replace("beef", "lamb"), "Stir."]
    ((position, source, bleu),) = near_copies(held_out, training, 25)
    assert (position, source) == (1, 1) and 80 < bleu < 100


def test_the_nearest_recipe_shares_rare_words():
    index = Index([("Cake", ["salt", "flour"]), ("Stew", ["salt", "leeks"])])
    found, _ = index.nearest([("Soup", ["1 leek"]), ("Cakes", ["salt"])], 1)
    assert found.tolist() == [[1], [0]]
