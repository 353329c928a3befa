"""The answers here are test data, and no one's ratings."""

import os
from pathlib import Path

import pytest

from recipeplan.runtime.files import read_json, write_json

HEADER = "study,rater,item,fluency_a,fluency_b,quality"


def write(name, key, *rows):
    Path(name).write_text("\n".join([HEADER, *(f"{key['study']},{row}" for row in rows)]), "utf-8")
    return name


def answers(key):
    return read_json(Path("kept", f"{key['study']}.json"))["answers"]


def test_the_page_names_no_system_and_the_sides_are_balanced(key):
    page = Path("page.html").read_text(encoding="utf-8")
    assert not any(name in page for name in ("alpha.jsonl", "omega", "<svg"))
    assert (
        sorted(item["a"] for item in key["items"].values())
        == ["alpha.jsonl"] * 2 + ["omega.jsonl"] * 2
    )


def test_exporting_never_overwrites_another_study_s_key(rate, key):
    again = ["export", "--a", "alpha.jsonl", "--b", "omega.jsonl", "--out", "page.html"]
    assert [rate(*again)[0], rate(*again, "--items", 2)[0]] == [0, 2]
    assert read_json(Path("page.key.json")) == key


@pytest.mark.parametrize(
    ("encoding", "delimiter", "top"),
    [("utf-8-sig", ",", ""), ("cp1252", ";", "sep=;\n"), ("utf-16", "\t", "My ratings\n\n")],
)
def test_a_half_finished_file_that_a_spreadsheet_saved_counts(rate, key, encoding, delimiter, top):
    rows = [HEADER.title(), "Zoë,item-1,4.0, 2 ,BOTH", "Zoë,Item-2,5", "Zoë,item-3,,,", ",,,,"]
    text = "\n".join(f"{key['study']},{row}" if "Zoë" in row else row for row in rows)
    Path("f.csv").write_text(top + text.replace(",", delimiter), encoding, newline="\r\n")
    assert rate("import", "f.csv")[0] == 0
    assert answers(key) == {
        "Zoë": {
            "item-1": {"fluency_a": 4, "fluency_b": 2, "quality": "both"},
            "item-2": {"fluency_a": 5},
        }
    }


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("r,item-9,1,1,a", "'item-9' is not an item"),
        ("r,item-2,6,1,a", "fluency_a is '6'"),
        ("r,item-2,1,1,c", "quality is 'c'"),
        ("R,item-1,2,1,a", "r has fluency_a 2 for item-1, but earlier had 1"),
        ("s,item-1,1,1,b", "s has quality b for item-1, but earlier had a"),
        (",item-2,1,1,a", "the rater has no name"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_stored(rate, key, row, message):
    files = write("one.csv", key, "r,item-1,1,1,a"), write("two.csv", key, "s,item-1,1,1,a", row)
    status, _, err = rate("import", *files)
    assert status == 2
    assert f"two.csv, row 3: {message}" in err
    assert not list(Path("kept").glob("*.json"))


def test_a_file_of_an_unknown_study_asks_for_its_key(rate, key):
    assert (
        "f.csv, row 2: no key"
        in rate("import", write("f.csv", {"study": "../x"}, "r,item-1,1,1,a"))[2]
    )


def test_a_later_import_adds_to_the_first_and_replaces_only_when_told(rate, key):
    assert rate("import", write("f.csv", key, "r,item-1,1,,"))[0] == 0
    Path("page.key.json").unlink()  # the stored ratings hold it
    assert rate("import", write("f.csv", key, "r,item-1,1,2,a", "r,item-2,3,3,b"))[0] == 0
    assert "--replace" in rate("import", write("f.csv", key, "r,item-1,5,2,a"))[2]
    assert rate("import", "f.csv", "--replace")[0] == 0
    assert [item["fluency_a"] for item in answers(key)["r"].values()] == [5, 3]


@pytest.mark.parametrize("order", [1, -1])
def test_a_halfway_file_and_a_final_one_are_one_rater(rate, key, order):
    final = write("final.csv", key, "ann  lee,item-1,1,2,a", "ann lee,item-2,3,3,b")
    files = [final, write("half.csv", key, "Ann Lee,item-1,1,,")][::order]
    assert rate("import", *files)[0] == 0
    write("half.csv", key, "Ann Lee,item-1,5,,")
    assert "pass --replace" in rate("import", *files)[2]
    assert rate("import", *files, "--replace")[0] == 0
    (kept,) = answers(key).values()
    assert [item["fluency_a"] for item in kept.values()] == [1, 3]


def test_of_two_files_as_full_the_newer_replaces(rate, key):
    os.utime(write("old.csv", key, "r,item-1,1,,"), (0, 0))
    assert rate("import", write("new.csv", key, "r,item-1,2,,"), "old.csv", "--replace")[0] == 0
    assert answers(key) == {"r": {"item-1": {"fluency_a": 2}}}


def test_a_removed_rater_can_be_brought_back(rate, key):
    rate("import", write("f.csv", key, "'=Zoë,item-1,1,,both", "Bob,item-1,4,2,a"))
    before = answers(key)
    assert "no rater 'Cy'; it has '=Zoë', 'Bob'" in rate("remove", "Cy")[2]
    assert "no ratings of 'study-0'" in rate("remove", "Bob", "--study", "study-0")[2]
    assert rate("remove", "=ZOË")[0] == 0
    assert list(answers(key)) == ["Bob"]
    assert "items rated: none" in rate("remove", "Bob")[1]
    copies = sorted(Path("kept/removed").iterdir())
    assert ",'=Zoë," in copies[0].read_text("utf-8")
    assert rate("import", *copies)[0] == 0
    assert answers(key) == before


def test_names_stored_in_two_cases_stay_until_one_is_removed(rate, key):
    stored = {name: {"item-1": {"fluency_a": n}} for n, name in enumerate(["Ann", "ann"], 1)}
    Path("kept").mkdir()
    write_json(Path("kept", f"{key['study']}.json"), key | {"answers": stored})
    assert rate("import", write("f.csv", key, "Ann,item-1,1,,"))[0] == 0
    assert answers(key) == stored
    rate("remove", "ann")
    assert list(answers(key)) == ["Ann"]


def test_a_question_without_answers_says_so(rate, key):
    out = rate("import", write("f.csv", key, "r,item-1,3,,"))[1]
    assert "nan" not in out
    assert out.count("no answers yet") == 2


def test_only_a_key_that_is_named_must_be_one(rate, key):
    Path("a.key.json").write_text('{"token": 1}')
    Path("b.key.json").mkdir()
    assert "a.key.json is not a key" in rate("import", "f.csv", "--key", "a.key.json")[2]
    assert rate("import", write("f.csv", key, "r,item-1,3,,"))[0] == 0


@pytest.mark.parametrize("end", ["", ";;"])
def test_rows_saved_as_single_cells_are_read(rate, key, end):
    lines = HEADER, f'{key["study"]},""Lee, Ann"",""item-1"",""1"","""",""A""'
    Path("f.csv").write_text("".join(f'"{line}"{end}\n' for line in lines))
    assert rate("import", "f.csv")[0] == 0
    assert answers(key) == {"Lee, Ann": {"item-1": {"fluency_a": 1, "quality": "a"}}}


def test_replaced_answers_are_counted_and_can_be_brought_back(rate, key):
    rate("import", write("f.csv", key, "Ann,item-1,1,2,a"))
    before = answers(key)
    assert "two people two names" in rate("import", write("f.csv", key, "Ann,item-1,5,5,a"))[2]
    assert "Replaced 2 of Ann's answers" in rate("import", "f.csv", "--replace")[2]
    assert rate("import", *Path("kept/removed").iterdir(), "--replace")[0] == 0
    assert answers(key) == before
