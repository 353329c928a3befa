import gzip
import json

import pytest

from recipeplan.cli import main

STEPS = [
    "Chop the leeks.",
    "Juggle the eggs.",
    "Juggle them again.",
    "Ignore the cat.",
    "It is hot.",
]
STAGES = ["pre-processing", *["general"] * 4]
RECORD = json.dumps({"id": "a", "title": "Soup", "tasks": STEPS})


@pytest.fixture
def tag(tmp_path, capsys):
    def command(name, content, *arguments):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        status = main(["tag", str(tmp_path / name), *arguments])
        out, errors = capsys.readouterr()
        return status, out.splitlines(), errors

    return command


@pytest.mark.parametrize(
    ("name", "content", "arguments"),
    [
        ("steps.txt", "\n".join(STEPS), []),
        ("corpus.jsonl", RECORD, []),
        ("no-ending", f"[\n {RECORD}]", []),
        ("packed", gzip.compress(RECORD.encode(), mtime=0), []),
        (
            "table.txt",
            'title,How\nSoup,"{}"'.format("\n".join(STEPS)),
            ["--columns=instructions=How"],
        ),
        ("table.CSV", 'title,steps\nSoup,"{}"'.format("\n".join(STEPS)), []),
        ("table.txt", 'title,steps\nSoup,"{}"'.format("\n".join(STEPS)), ["--corpus"]),
    ],
)
def test_a_corpus_is_tagged_a_step_a_line(tag, name, content, arguments):
    assert tag(name, content, *arguments) == (0, STAGES, "")


def test_the_verb_is_shown_with_its_step(tag):
    _, lines, _ = tag("steps.txt", "Bring\tit to a boil.\nIt is hot.", "--verbs")
    assert lines == ["cooking\tbring boil\tBring it to a boil.", "general\t\tIt is hot."]
    _, lines, _ = tag("corpus.jsonl", RECORD, "--json")
    place = {"id": "a", "title": "Soup", "step": 1}
    assert json.loads(lines[0]) == place | {"text": STEPS[0], "stage": STAGES[0], "verb": "chop"}


def test_the_commonest_verbs_with_no_stage_are_listed(tag):
    _, lines, _ = tag("corpus.jsonl", RECORD, "--unlisted", "1")
    assert [" ".join(line.split()) for line in lines] == [
        "4 of 5 steps (80.0%) are in the fallback stage.",
        "2 juggle Juggle the eggs.",
    ]
    _, (line,), _ = tag("steps.txt", "\n\n".join(STEPS), "--unlisted", "--json")
    assert [row["verb"] for row in json.loads(line)["unlisted"]] == ["juggle", "ignore"]
    assert json.loads(line)["stages"]["general"] == 4


def test_mistakes_are_named(tag):
    status, _, errors = tag("corpus.jsonl", f"{RECORD}\n{{broken")
    assert status == 2 and "corpus.jsonl, line 2" in errors
    assert tag("corpus.jsonl", f"{RECORD}\n{{broken", "--skip-bad")[:2] == (0, STAGES)
    assert "more than 0" in tag("steps.txt", "", "--unlisted", "0")[2]


def test_a_line_past_the_limit_is_refused(run, tmp_path):
    (path := tmp_path / "steps.txt").write_text("Stir.\n" + "stir " * 10_000)
    status, _, err = run("tag", path)
    assert status == 2 and "steps.txt, line 2: a step may have at most 40,000" in err
