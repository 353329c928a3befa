import pytest
from hypothesis import given
from hypothesis import strategies as st

from recipeplan.corpora.corpus import build_corpus, liu_view
from recipeplan.corpora.sentences import split_sentences
from recipeplan.corpora.splits import SPLITS, split_by_title, title_key
from recipeplan.errors import RecipeplanError


def recipe(title, *steps, **more):
    steps = list(steps) or [f"Make the {title} well."]
    return {"id": "", "title": title, "ingredients": ["salt"], "instructions": steps, **more}


@pytest.mark.parametrize(
    "sentences",
    [
        ["Mix well.", "Bake at 350°F.", "Serve!"],
        ["Add 1 tsp. salt and 1.5 cups water.", "Wait approx. 5 min.", "Stir."],
        ["Add herbs (e.g. Thai basil. Not mint).", "(This is optional.)", "serve hot"],
    ],
)
def test_sentences(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


@given(st.text("aB1.!() ", max_size=40))
def test_splitting_loses_no_character(text):
    assert "".join(split_sentences(text)).replace(" ", "") == text.replace(" ", "")


@given(st.sets(st.text("abcd", min_size=3, max_size=3), min_size=3, max_size=30))
def test_variants_of_a_title_share_a_split_and_no_split_is_empty(stems):
    variants = ["{}", "{} II", "{}s (Vegan)"]
    titles = [form.format(stem) for stem in stems for form in variants]
    parts = split_by_title(titles)
    assert set(parts) == set(SPLITS)
    assert all(len(set(parts[at : at + 3])) == 1 for at in range(0, len(parts), 3))
    assert title_key("Crème Brûlées") == title_key("creme brulee")


def test_removed_recipes_are_counted_by_reason(tmp_path):
    steps = ["Whisk the eggs with all of the milk.", "Fry in a hot pan.", "Serve hot."]
    rows = [
        recipe("Crepes", " ".join(steps)),
        recipe("Copy", *map(str.upper, steps)),
        recipe("Near copy", *steps[:2], "Serve with jam."),
        recipe("Soup", "Boil the leeks in stock.", "Serve hot."),
        recipe("Lost", damaged=True),
        recipe("Empty", ingredients=[]),
        recipe("Stew"),
    ]
    corpus, counts = build_corpus(rows, tmp_path)
    assert counts == {"read": 7, "exact": 1, "near": 1, "damaged": 1, "incomplete": 1, "kept": 3}
    kept = {row["title"]: row["instructions"] for split in corpus.values() for row in split}
    assert kept.keys() == {"Crepes", "Soup", "Stew"}
    assert kept["Crepes"] == steps


def test_a_corpus_s_own_partitions_are_kept_and_the_filter_is_a_view(tmp_path):
    rows = [
        recipe("Long", "Stir.", *(f"Add spoon {n}." for n in range(20)), partition="train"),
        recipe("Terse", "Mix well.", partition="train"),
        recipe("Soup", partition="validation"),
        recipe("Stew", partition="test"),
    ]
    corpus, _ = build_corpus(rows, tmp_path)
    assert corpus.num_rows == {"train": 2, "validation": 1, "test": 1}
    (long,) = liu_view(corpus["train"])
    assert long["instructions"] == [f"Add spoon {n}." for n in range(15)]


def test_too_small_a_corpus_is_refused(tmp_path):
    with pytest.raises(RecipeplanError, match="at least 3 different titles"):
        build_corpus([recipe("Soup"), recipe("Stew")], tmp_path)
