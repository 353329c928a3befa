import json

import pytest

from recipeplan.cli import main

# The reader takes out the tags of ordinary prose, and leaves these.
MARKUP = "</script><svg onload=document.title='run'> <q>stir</q>."


@pytest.fixture
def rate(capsys, tmp_path, monkeypatch):
    """Runs `recipeplan rate` in a folder that has two systems' outputs for four recipes."""
    monkeypatch.chdir(tmp_path)
    for name, step in [("alpha", "Good step."), ("omega", MARKUP)]:
        rows = (
            {"title": f"Dish {n}", "ingredients": ["rice"], "instructions": [step]}
            for n in range(4)
        )
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    def command(action, *arguments):
        into = ["--into", "kept"] * (action != "export")
        return (main(["rate", action, *map(str, arguments), *into]), *capsys.readouterr())

    return command


@pytest.fixture
def key(rate, tmp_path):
    assert rate("export", "--a", "alpha.jsonl", "--b", "omega.jsonl", "--out", "page.html")[0] == 0
    return json.loads((tmp_path / "page.key.json").read_text())
