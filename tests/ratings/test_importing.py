"""The answers here are test data, and no one's ratings."""

from pathlib import Path

import pytest

from recipeplan.runtime.files import read_json

HEADER = "study,rater,item,fluency_a,fluency_b,quality"


def write(name, key, *rows):
    Path(name).write_text("\n".join([HEADER, *(f"{key['study']},{row}" for row in rows)]), "utf-8")
    return name


def answers(key):
    return read_json(Path("kept", f"{key['study']}.json"))["answers"]


def test_the_page_names_no_system_and_the_sides_are_balanced(key):
    page = Path("page.html").read_text(encoding="utf-8")
    assert not any(name in page for name in ("alpha.jsonl", "omega", "<img"))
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
        ("r,item-1,1,1,a", "r has rated item-1 already, in one.csv, row 2"),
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
