import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recipeplan.corpora.corpus import (
    SPLITS,
    DuplicateFinder,
    Fingerprint,
    build_corpus,
    liu_view,
    split_by_title,
    title_key,
)
from recipeplan.corpora.lines import split_sentences
from recipeplan.corpora.reading import read_records
from recipeplan.errors import RecipeplanError
from recipeplan.runtime import parallel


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
def test_splitting_loses_nothing_but_a_list_s_numbers(text):
    sentences = (re.escape(sentence.replace(" ", "")) for sentence in split_sentences(text))
    assert re.fullmatch(r"(11?\.)*".join(["", *sentences, ""]), text.replace(" ", ""))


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
    (long,) = liu_view(corpus["train"], tmp_path / "view.arrow")
    assert long["instructions"] == [f"Add spoon {n}." for n in range(15)]


def test_too_small_a_corpus_is_refused(tmp_path):
    with pytest.raises(RecipeplanError, match="at least 3 different titles"):
        build_corpus([recipe("Soup"), recipe("Stew")], tmp_path)


@given(
    st.lists(st.lists(st.sampled_from(["a", "b c", "d e f", "g h i j k"]), min_size=1), max_size=8)
)
def test_a_text_is_kept_once_at_most_and_the_first_always(recipes):
    finder = DuplicateFinder()
    for steps in recipes * 2:
        finder.add(Fingerprint.of(steps))
    outcomes = list(finder.outcomes())
    assert "kept" not in outcomes[len(recipes) :]
    assert outcomes[:1] == ["kept"] * bool(recipes)


def test_an_id_that_is_used_twice_is_named_by_its_later_place(tmp_path):
    rows = [recipe(t, id=t[0], place=f"line {n}") for n, t in enumerate(["Soup", "Pie", "Stew"], 1)]
    with pytest.raises(RecipeplanError, match="line 3: the id 'S' is used twice"):
        build_corpus(rows, tmp_path)


def test_all_cores_make_the_corpus_that_one_makes(tmp_path, monkeypatch, write_layer1):
    write_layer1(tmp_path / "layer1.json", 60)
    monkeypatch.setattr(parallel, "ITEMS_AT_ONCE", 5)
    found = []
    for count in (1, 2):
        monkeypatch.setattr(parallel, "cores", lambda count=count: count)
        rows = read_records(tmp_path / "layer1.json", on_all_cores=True)
        found.append({n: split.to_list() for n, split in build_corpus(rows, tmp_path)[0].items()})
    assert found[0] == found[1]
    assert [len(split) for split in found[0].values()] == [42, 9, 9]


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Add 2 Tbsp. Parmesan and serve.", ["Add 2 Tbsp. Parmesan and serve."]),
        ("Leave 2 tbsp. Fry the leeks in it.", ["Leave 2 tbsp.", "Fry the leeks in it."]),
        ("Write: 1. Boil water. 2. Add pasta. 3.", ["Write: 1. Boil water.", "Add pasta."]),
        ("Divide by 2. Chill.", ["Divide by 2.", "Chill."]),
    ],
)
def test_a_measure_or_a_list_s_number_ends_no_sentence(text, sentences):
    assert split_sentences(text) == sentences
