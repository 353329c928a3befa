import json
import re
from pathlib import Path

import pytest

from recipeplan.runtime.files import read_json, read_rows, write_json, write_rows

EXPORT = ["export", "--a", "alpha.jsonl", "--b", "omega.jsonl"]
DISHES = ["Tea", "Jam", "Pie"]


def recipes(name, titles=DISHES, **changes):
    """A step names its dish. A change makes a field from the number and title, or empties it."""
    rows = [
        {"title": title, "ingredients": [title], "instructions": [f"Make {title}."]}
        | {field: change(n, title) if change else "" for field, change in changes.items()}
        for n, title in enumerate(titles, 1)
    ]
    if name.endswith(".json"):
        Path(name).write_text(json.dumps(rows))
    else:
        write_rows(Path(name), rows)
    return name


def exported(rate, a, b, *more):
    status, _, err = rate("export", "--a", a, "--b", b, "--out", "p.html", *more)
    assert status == 0, err
    Path("p.key.json").unlink()
    items = json.loads(re.search('json">(.*)</script>', Path("p.html").read_text("utf-8"))[1])
    assert all(one["a"] == one["b"] == [f"Make {one['title']}."] for one in items["items"])
    return sorted(one["title"] for one in items["items"])


def by_row(number, _):
    return number


def by_dish(_, title):
    return title.lower()


@pytest.mark.parametrize(("ours", "theirs"), [(by_dish, None), (by_row, by_row), (None, None)])
@pytest.mark.parametrize("suffix", [".json", ".jsonl"])
def test_each_title_gets_its_own_recipes(rate, ours, theirs, suffix):
    a, b = recipes("a" + suffix, id=ours), recipes("b" + suffix, DISHES[::-1], id=theirs)
    references = recipes("r" + suffix, ["Jam", "Tea", "Pie"], id=theirs)
    assert exported(rate, a, b) == exported(rate, a, b, "--references", references)
    assert exported(rate, a, b) == sorted(DISHES)


def test_titles_that_a_model_wrote_are_not_shown(rate):
    a, b = recipes("a", title=lambda n, _: f"Dish {n}"), recipes("b")
    files = ["export", "--a", a, "--b", b, "--out", "p.html"]
    assert "b, line 1: 'Tea' would be paired with 'Dish 1'" in rate(*files)[2]
    assert "needs --references" in rate(*files, "--ignore-titles")[2]
    assert exported(rate, a, b, "--ignore-titles", "--references", b) == sorted(DISHES)


def test_a_bare_file_cannot_follow_two_orders(rate):
    a, b = recipes("a", DISHES[::-1]), recipes("b", title=None, ingredients=None)
    err = rate("export", "--a", a, "--b", b, "--references", recipes("r"), "--out", "p.html")[2]
    assert "b, line 1: no id or title says" in err


def test_recipes_that_share_an_id_are_labelled_apart(rate):
    rate("export", "--stages", recipes("a", id=lambda *_: "x"), "--out", "p.html")
    assert len({item["recipe"] for item in read_json(Path("p.key.json"))["items"].values()}) == 3


def test_the_same_texts_keep_their_study_s_id(key):
    assert key["study"] == "study-bdfd86447bd9"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--out omega.jsonl", "not a rating page"),
        ("--out link.html", "not a rating page"),
        ("--out new.html --key ./alpha.jsonl", "is not a key"),
        ("--out new.html --key new.html", "both name"),
        ("--out page.key.json", "named like a key"),
        ("--out stored.json", "not a rating page"),
        ("--out new.html --key stored.json", "holds imported ratings"),
        ("--out .", "is a folder"),
        ("--out new.html --key keys/", "is a folder"),
    ],
)
def test_exporting_overwrites_nothing_else(rate, key, arguments, message):
    Path("link.html").symlink_to("alpha.jsonl")
    write_json(Path("stored.json"), key | {"answers": {"Ann": {"item-1": {"quality": "a"}}}})
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, _, err = rate(*EXPORT, *arguments.split())
    assert status == 2
    assert message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_model_judge_gets_the_page_s_items_as_text_and_its_answers_are_imported(rate):
    for _ in range(2):  # the second replaces the first
        assert rate(*EXPORT, "--out", "items.jsonl")[0] == 0
    items = read_rows(Path("items.jsonl"))
    assert [set(item) for item in items] == [
        {"study", "item", "title", "ingredients", "a", "b"}
    ] * 4
    answers = (f"{item['study']},judge,{item['item']},4,2,a" for item in items)
    Path("answers.csv").write_text(
        "\n".join(["study,rater,item,fluency_a,fluency_b,quality", *answers])
    )
    assert "items rated: judge 4" in rate("import", "answers.csv")[1]


@pytest.mark.parametrize("order", [1, -1])
def test_either_file_may_lack_some_recipes(rate, order):
    Path("few.jsonl").write_text("".join(Path("omega.jsonl").read_text().splitlines(True)[1:3]))
    a, b = ["few.jsonl", "alpha.jsonl"][::order]
    assert rate("export", "--a", a, "--b", b, "--out", "items.jsonl")[0] == 0
    items = map(json.loads, Path("items.jsonl").read_text().splitlines())
    assert sorted(item["title"] for item in items) == ["Dish 1", "Dish 2"]


def test_a_json_array_of_strings_is_one_reply_for_each_recipe(rate):
    Path("b.json").write_text(json.dumps(["1. Rinse it.\n2. Boil it."] * 4))
    assert rate("export", "--a", "alpha.jsonl", "--b", "b.json", "--out", "items.jsonl")[0] == 0
    assert Path("items.jsonl").read_text().count('["Rinse it.", "Boil it."]') == 4
