"""Recipes that are spread over rows, columns, sections or a graph, or packed into one text."""

import json
import socket
from contextlib import suppress

import datasets
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recipeplan.corpora.corpus import build_corpus
from recipeplan.corpora.lines import MAX_RECIPE_CHARACTERS
from recipeplan.corpora.reading import read_records, share_columns
from recipeplan.errors import RecipeplanError

NEEDS, STEPS = ["90 g oats", "2 figs"], ["Soak.", "Stir."]
MUESLI = ("Muesli", NEEDS, STEPS)
PLAIN = {"title": "Muesli", "ingredients": NEEDS, "instructions": STEPS}
NODE = {"@type": "Recipe", "name": "Muesli", "recipeIngredient": NEEDS, "recipeInstructions": STEPS}
GRAPH = [
    {"@type": "HowToStep", "@id": "#b", "text": "Stir."},
    NODE | {"recipeInstructions": {"@id": "#all"}},
    {"@type": "HowToSection", "@id": "#all", "itemListElement": [{"@id": "#a"}, {"@id": "#b"}]},
    {"@type": "HowToStep", "@id": "#a", "text": "Soak."},
]
TEXT = "{}\n\nIngredients:\n- 90 g oats\n- 2 figs\n\nDirections:\n- {}\n- Stir."
SCRIPT = json.dumps(NODE | {"@context": "https://schema.org"})
FILES = {
    "repeated headings": "Name,Ingredient,Ingredient,Step,Step\n"
    "Muesli,90 g oats,2 figs,Soak.,Stir.",
    "numbered headings": "Name,Qty 1,Ingredient 1,Qty 2,Ingredient 2,Step 10,Step 9,Step 11\n"
    "Muesli,90 g,oats,2,figs,Stir.,Soak.,",
    "headings by pandas": "title,ingredients,ingredients.1,steps,steps.1\n"
    "Muesli,90 g oats,2 figs,Soak.,Stir.",
    "repeated keys": '{"title": "Muesli", "ingredients": "90 g oats", "ingredients": ["2 figs"], '
    '"steps": ["Soak.", "Stir."]}',
    "rows under a title": "Title,Ingredients,Steps\nMuesli,90 g oats,Soak.\n,2 figs,\n,,Stir.",
    "rows that repeat": "Title,Amount,Unit,Ingredient,Steps\n"
    'Muesli,90,g,oats,"Soak.\nStir."\nMuesli,2,,figs,"Soak.\nStir."',
    "a row for each step": 'title,ingredients,step\nMuesli,"90 g oats\n2 figs",Soak.\n'
    'Muesli,"90 g oats\n2 figs",Stir.',
    "Markdown": "# Mine\n\n| Title | Ingredients | Steps |\n|:--|:-:|---|\n"
    "| Muesli | 90 g oats<br>2 figs | Soak.<br>Stir. |\n\nThat is all.",
    "pandas by column": pd.DataFrame([PLAIN]).to_json(),
    "pandas split": pd.DataFrame([PLAIN]).to_json(orient="split"),
    "Food.com in R": "Name,RecipeIngredientQuantities,RecipeIngredientParts,RecipeInstructions\n"
    'Muesli,"c(NA, ""2"")","c(""90 g oats"", ""figs"")","c(""Soak."", ""Stir."")"',
    "an empty usual name": PLAIN | {"instructions": None, "directions": STEPS},
    "one text": {"input": TEXT.format("Muesli", "Soak.")},
    "one text in a table": f'text\n"{TEXT.format("Muesli", "1. Soak.")}"',
    "sections": {
        "title": "Muesli",
        "sections": [
            {"name": "Part", "ingredients": [need], "steps": [step]}
            for need, step in zip(NEEDS, STEPS, strict=True)
        ],
    },
    "Tandoor": {
        "name": "Muesli",
        "steps": [
            {"name": "Base", "instruction": "", "ingredients": [{"is_header": True, "note": "A"}]},
            {"instruction": "Soak.", "ingredients": [{"amount": 90, "unit": "g", "food": "oats"}]},
            {"instruction": "Stir.", "ingredients": [{"amount": 2.0, "food": {"name": "figs"}}]},
        ],
    },
    "references": {"@graph": GRAPH},
    "references in an array": GRAPH,
    "a recipe with a graph": NODE | {"@type": ["recipe"], "@graph": [{"@type": "WebSite"}]},
    "a list of names": NODE | {"name": [{"@value": "M&#117;esli"}, "Birchermus"]},
    "an item list": {
        "@type": "ItemList",
        "itemListElement": [{"item": {"@type": "Recipe", "name": "A link"}}, {"item": NODE}],
    },
    "a page": f'<!DOCTYPE html><script type="application/ld+json">{SCRIPT}</script>',
    "microdata": '<html><div itemscope itemtype="https://schema.org/Recipe">'
    '<h1 itemprop="name">Muesli</h1><p itemprop="recipeIngredient">90 g oats</p>'
    '<p itemprop="recipeIngredient">2 figs</p>'
    '<ol itemprop="recipeInstructions"><li>Soak.</li><li>Stir.</li></ol></div></html>',
}


@pytest.mark.parametrize("layout", FILES)
def test_every_layout_reads_the_same_with_no_network(recipes_of, monkeypatch, layout):
    monkeypatch.delattr(socket, "getaddrinfo")
    assert recipes_of(FILES[layout]) == [MUESLI]


@pytest.mark.parametrize(
    "rows",
    [
        '1,Tea,"tea, milk",Brew.\n1,Tea,"tea, lemon",Steep.',
        "1,Tea,tea,Brew.\n2,Tea,mint,Steep.",
        ",Tea,tea,Brew.\n,Tea,tea,Steep.",
        ",,tea,Brew.\n,,mint,Steep.",
        ',Tea,tea,Brew.\n,,"mint\nwater",Steep.',
    ],
)
def test_whole_recipes_are_not_joined(recipes_of, rows):
    assert len(recipes_of(f"id,title,ingredients,steps\n{rows}")) == 2


def test_joined_rows_are_pointed_out(recipes_of, caplog):
    recipes_of(FILES["rows under a title"])
    assert "line 3: a recipe seems to take several rows" in caplog.text


def test_quantities_that_do_not_pair_are_left_out_and_named(recipes_of, caplog):
    row = {"Name": "Tea", "RecipeIngredientQuantities": '"1"', "RecipeInstructions": '"Brew."'}
    row["RecipeIngredientParts"] = 'c("tea", "milk")'
    assert recipes_of(row) == [("Tea", ["tea", "milk"], ["Brew."])]
    assert "left out quantities" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<html><p>Hello</p></html>", "no schema.org recipe"),
        ({"input": "Muesli is oats and figs."}, "needs the lines 'Ingredients:'"),
        ({"@graph": GRAPH[:3]}, "refers to #a"),
        ("Title,Ingredient,Step,How\nTea,tea,1,Brew.\n,milk,2,Pour.", "only numbers"),
    ],
)
def test_refusals(recipes_of, content, cause):
    with pytest.raises(RecipeplanError, match=f"recipes, (line|item) .*{cause}"):
        recipes_of(content)


def test_an_oversized_first_line_is_skipped_and_a_long_document_is_read(recipes_of, caplog):
    large = json.dumps(PLAIN | {"title": "x" * 3 * MAX_RECIPE_CHARACTERS})
    assert recipes_of(f"{large}\n{json.dumps(PLAIN)}", skip_bad=True) == [MUESLI]
    assert "line 1: skipped: a recipe may have at most" in caplog.text
    assert recipes_of({"note": "x" * MAX_RECIPE_CHARACTERS, "recipes": [PLAIN]}) == [MUESLI]


def test_a_mapped_name_must_exist_and_no_usual_name_stands_in_for_it(recipes_of):
    with pytest.raises(RecipeplanError, match=r"no column 'ouput' \(found title, "):
        recipes_of([PLAIN], columns="instructions=ouput", skip_bad=True)
    with pytest.raises(RecipeplanError, match="no output field"):
        recipes_of([PLAIN, PLAIN | {"output": "Eat."}], columns="instructions=output")


def test_two_files_share_the_mapped_names(tmp_path):
    files = [tmp_path / "references", tmp_path / "predictions"]
    files[0].write_text(json.dumps(PLAIN))
    files[1].write_text("output\nEat.")
    assert share_columns("instructions=Output", files) == [{}, {"instructions": "Output"}]
    with pytest.raises(RecipeplanError, match=r"references and .*predictions: no column 'ouput'"):
        share_columns("instructions=ouput", files)


def test_the_id_partition_and_plan_are_read_as_written(tmp_path):
    fields = {"id": "a1", "partition": "val", "plan": ["mixing", "final"]}
    (tmp_path / "f").write_text(json.dumps(PLAIN | fields))
    assert next(read_records(tmp_path / "f")).items() >= fields.items()


KEYS = (
    "title name ingredients ingredient steps text input items item quantity unit food position "
    "sections RecipeIngredientParts RecipeIngredientQuantities @id @type @graph 1 columns data plan"
)
VALUES = st.recursive(
    st.sampled_from([None, True, 1, 0.5, "", "a", "Recipe", "HowToSection", "c(", "{'a'}", "1."]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(KEYS.split()), inner),
    max_leaves=20,
)


@given(st.dictionaries(st.sampled_from(KEYS.split()), VALUES))
def test_any_json_is_read_or_refused(tmp_path_factory, value):
    (path := tmp_path_factory.getbasetemp() / "any").write_text(json.dumps(value))
    with suppress(RecipeplanError):
        list(read_records(path, required=[]))


HUB_ROWS = {
    "corbt/all-recipes": lambda title, step: {"input": TEXT.format(title, step)},
    "Hieu-Pham/kaggle_food_recipes": lambda title, step: {
        "Unnamed: 0": 0,
        "Title": title,
        "Ingredients": str(NEEDS),
        "Instructions": f"{step}\nStir.",
        "Cleaned_Ingredients": "[]",
    },
    "how2everything/how2bench": lambda title, step: {
        "goal": title,
        "resources": NEEDS,
        "steps": [step, "Stir."],
    },
}


@pytest.mark.parametrize("name", HUB_ROWS)
def test_a_stand_in_for_a_hub_corpus_is_split_by_title(tmp_path, monkeypatch, name):
    titles = [f"{letter}-muesli{end}" for letter in "abcdefghij" for end in ("", " II")]
    rows = (HUB_ROWS[name](title, f"Soak {title} well.") for title in titles)
    monkeypatch.setattr(datasets, "load_dataset", lambda *_, **options: {"train": rows})
    corpus, _ = build_corpus(read_records(name), tmp_path)
    assert corpus.num_rows == {"train": 16, "validation": 2, "test": 2}
    first, second = corpus["test"]
    assert first["title"][0] == second["title"][0]
    assert first["ingredients"] == NEEDS
    assert first["instructions"] == [f"Soak {first['title']} well.", "Stir."]
