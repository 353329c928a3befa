import csv
import gzip
import io
import json

import pyarrow as pa
import pytest
from pyarrow import parquet

from recipeplan.corpora import formats
from recipeplan.corpora.reading import WHOLE_RECIPE, read_records
from recipeplan.errors import RecipeplanError

RECIPES = [
    {
        "title": 'Café "Noir"; Iced',
        "ingredients": ["1½ cups coffee, cold", "1.5 tsp sugar"],
        "instructions": ["Stir in the sugar.", "Chill to <5°C."],
    },
    {"title": "Toast", "ingredients": ["1 slice bread"], "instructions": ["Toast the bread."]},
]
FIELDS = [(r["title"], r["ingredients"], r["instructions"]) for r in RECIPES]


def sheet(header, cell, delimiter=",", above=()):
    stream = io.StringIO()
    rows = [[title, cell(needs), cell(steps)] for title, needs, steps in FIELDS]
    csv.writer(stream, delimiter=delimiter).writerows([*above, header, *rows, ["", "", ""]])
    return stream.getvalue()


def as_parquet():
    stream = io.BytesIO()
    parquet.write_table(pa.Table.from_pylist(RECIPES), stream)
    return stream.getvalue()


def wrapped(lines, **more):
    return [{"text": line, **more} for line in lines]


def numbered(lines):
    return "\n".join(f"{n}. {line}" for n, line in enumerate(lines, 1))


JSON_LINES = "\n".join(json.dumps(recipe, ensure_ascii=False) for recipe in RECIPES)
FILES = {
    "JSON Lines": JSON_LINES,
    "JSON Lines with blanks and nulls": "null\r\n\r\n" + JSON_LINES.replace("\n", "\r\n") + "\n\n",
    "gzip": gzip.compress(JSON_LINES.encode()),
    "UTF-8 with a mark": JSON_LINES.encode("utf-8-sig"),
    "UTF-16": JSON_LINES.encode("utf-16"),
    "UTF-16 without a mark": JSON_LINES.encode("utf-16-be"),
    "array": json.dumps([RECIPES[0], None, RECIPES[1]], indent=2),
    "wrapper": json.dumps({"meta": {"by": "a cook"}, "recipes": RECIPES}, indent=2),
    "Recipe1M": json.dumps(
        [{"title": t, "ingredients": wrapped(a), "instructions": wrapped(b)} for t, a, b in FIELDS]
    ),
    "Recipe Box": json.dumps(
        {
            t: {"title": t, "ingredients": [*a, "ADVERTISEMENT"], "instructions": "\n".join(b)}
            for t, a, b in FIELDS
        }
        | {"empty": {}}
    ),
    "JSON-LD": json.dumps(
        {
            "@graph": [{"@type": "WebSite", "name": "A site"}]
            + [
                {"@type": "Recipe", "name": t, "recipeIngredient": a}
                | {"recipeInstructions": [{"name": "Part", "itemListElement": wrapped(b)}]}
                for t, a, b in FIELDS
            ]
        }
    ),
    "RecipeNLG": sheet(["title", "ingredients", "directions"], json.dumps),
    "Food.com": sheet(["name", "ingredients", "steps"], repr),
    "TSV": sheet(["Title", " INGREDIENTS ", "Steps"], numbered, "\t"),
    "Excel": sheet(
        ["Name", "Ingredients", "Directions"],
        lambda lines: "\n".join(f"• {line}" for line in lines),
        ";",
        above=[["Recipe", "", ""], []],
    ).encode("cp1252"),
    "Parquet": as_parquet(),
}


def read(folder, content):
    path = folder / "recipes"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_records(path))


@pytest.mark.parametrize("layout", FILES)
def test_every_layout_reads_the_same(tmp_path, layout):
    rows = read(tmp_path, FILES[layout])
    assert [{name: row[name] for name in WHOLE_RECIPE} for row in rows] == RECIPES


GOOD = json.dumps(RECIPES[1])
BROKEN = {
    "line 2: not valid JSON": f'{GOOD}\n{{"title": "cut\n{GOOD}',
    "line 3: not valid JSON": f'[\n{GOOD},\n{{"title": }}]',
    "line 1: not valid JSON": f"[{GOOD}",
    "line 2: not valid JSON: Extra data": f"[{GOOD}]\n[{GOOD}]",
    "line 2: a recipe must be an object": f"{GOOD}\n7",
    r"no ingredients field \(found title, steps\)": "title,steps\nToast,Toast it.",
    "line 2: 4 cells under 3 headings": "title,ingredients,steps\nToast,bread,butter,Toast it.",
    "line 2: not valid CSV": 'title,ingredients,steps\nToast,"bread,Toast it.\n',
    "starts like a list": "title,ingredients,steps\nToast,['a' + str(1)],Toast it.",
    "title must be text": json.dumps({**RECIPES[1], "title": {"a": 1}}),
    "more than one title": json.dumps({**RECIPES[1], "title": ["a", "b"]}),
    "nested too deeply": "[" * 100_000,
    "line 2: a recipe may have at most 40,000": f"{GOOD}\n{GOOD.replace('Toast', 'a' * 50_000)}",
    "line 1: neither JSON nor a table": "exported today\n" + GOOD,
    "no recipes found": " \n",
    "not a text file": b"PK\x03\x04\0\0\0\0",
    "cannot be read": FILES["gzip"][:-20],
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_file_is_refused_with_its_cause_and_place(tmp_path, message):
    with pytest.raises(RecipeplanError, match=f"recipes.*{message}"):
        read(tmp_path, BROKEN[message])


def test_notes_beside_a_table_are_no_recipes_and_a_bare_title_is_pointed_out(tmp_path, caplog):
    rows = read(tmp_path, "title,ingredients,steps,note\n,,,see below\nTotal,,,\n")
    assert [row["title"] for row in rows] == ["Total"]
    assert "line 3: no ingredients and no instructions" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_a_long_array_is_streamed_and_reads_the_same(tmp_path, monkeypatch, encoding):
    text = json.dumps(RECIPES, ensure_ascii=False)
    whole = read(tmp_path, text.encode(encoding))
    monkeypatch.setattr(formats, "_WHOLE_ARRAY_CHARACTERS", 10)
    assert read(tmp_path, text.encode(encoding)) == whole
    with pytest.raises(RecipeplanError, match="item 2: not valid JSON"):
        read(tmp_path, text[:-9])


@pytest.mark.parametrize("steps", [["stir the soup " * 3000], ["Stir <!-- " * 100] * 50])
def test_a_recipe_past_the_limit_is_refused_in_a_file_of_one_line(tmp_path, steps):
    with pytest.raises(RecipeplanError, match="line 1: a recipe may have at most 40,000"):
        read(tmp_path, json.dumps(RECIPES[1] | {"instructions": steps}))


@pytest.mark.parametrize(
    ("items", "place"),
    [
        ('{{"title": "Tea"}}, {0}', "item 1"),
        ("{0}, {0}, 7", "item 3"),
    ],
)
def test_a_fault_in_an_array_on_one_line_names_its_item(tmp_path, items, place):
    with pytest.raises(RecipeplanError, match=f"{place}: "):
        read(tmp_path, f"[{items.format(json.dumps(RECIPES[1]))}]")


@pytest.mark.parametrize("preface", ["```json", "// exported today"])
def test_a_fence_or_a_comment_before_json_is_named(tmp_path, preface):
    with pytest.raises(RecipeplanError, match="line 1: a code fence or a comment"):
        read(tmp_path, f"{preface}\n{json.dumps(RECIPES, indent=1)}")


@pytest.mark.parametrize("value", [float("nan"), float("-inf")])
def test_nan_in_a_long_array_is_named_with_its_remedy(tmp_path, monkeypatch, value):
    monkeypatch.setattr(formats, "_WHOLE_ARRAY_CHARACTERS", 10)
    with pytest.raises(RecipeplanError, match=r"item 2: .* null in place of NaN"):
        read(tmp_path, json.dumps([RECIPES[0], RECIPES[1] | {"rating": value}]))
