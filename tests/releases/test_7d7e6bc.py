"""Programs and files from release 7d7e6bc. That release made all that is in its folder.

The ratings there are test data, and no one's answers.
"""

import argparse
import inspect
import re
import runpy
import shutil
from pathlib import Path

import pytest

import recipeplan
from recipeplan.cli import main, parser
from recipeplan.experiments import data
from recipeplan.experiments.data import corpus
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import weights_job
from recipeplan.models.classifier import StageClassifier
from recipeplan.recipes.schema import load_schema
from recipeplan.runtime.files import read_json
from recipeplan.settings import ROOT, Settings
from recipeplan.translation.translator import Translator

RELEASE = Path(__file__).with_name("7d7e6bc")
EXPECTED = read_json(RELEASE / "expected.json")
SOUP = recipeplan.Procedure.from_text("Soup", ["2 leeks"], ["Simmer."], "s")


def test_a_program_sees_what_it_saw(tmp_path):
    """But for the text of `small`, whose weights are now the study's."""
    now, then = runpy.run_path(RELEASE / "program.py")["run"](tmp_path), EXPECTED["program"]
    for seen in (now, then):
        for recipe in (*seen["generated"], seen["generate"]):
            assert recipe["instructions"][0][0].isupper()
            recipe.update(dict.fromkeys(recipe.keys() & {"instructions", "unused"}))
    assert now == then


@pytest.mark.parametrize(("name", "arguments"), EXPECTED["arguments"].items())
def test_every_argument_keeps_its_name_and_place(name, arguments):
    """A star marks one that could be passed only by name."""
    now = inspect.signature(getattr(recipeplan, name)).parameters
    by_place = [old for old in arguments.split() if not old.endswith("*")]
    assert list(now)[: len(by_place)] == by_place
    old = set(arguments.replace("*", "").split())
    assert old <= set(now)
    assert all(p.default is not p.empty for p in now.values() if p.name not in old)


def flags(command):
    yield from ((command.prog, flag) for one in command._actions for flag in one.option_strings)
    for action in command._actions:
        if isinstance(action, argparse._SubParsersAction):
            for subcommand in action.choices.values():
                yield from flags(subcommand)


def test_every_flag_setting_and_make_variable_remains_or_is_in_the_changelog():
    old = {
        (command, flag) for command, names in EXPECTED["flags"].items() for flag in names.split()
    }
    changes = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    assert all(f"{flag}`" in changes for _, flag in old - set(flags(parser())))
    for name in set(EXPECTED["settings"].split()) - set(Settings().flat()):
        assert f"`{name.partition('.')[0]}" in changes
    exported = re.search(r"(?m)^export (.*)", (ROOT / "Makefile").read_text())[1]
    assert set(EXPECTED["make"].split()) <= set(exported.split())


@pytest.fixture
def stored(tmp_path):
    runs = shutil.copytree(RELEASE / "runs", tmp_path / "runs")
    return Run.open("smoke", str(ROOT / "examples/bicycle.jsonl"), runs=runs)


def test_a_run_folder_is_found_under_its_keys_and_its_weights_compute_the_same(stored, schema):
    assert data.corpus_job(stored).key == "88aa37955fcc" and len(corpus(stored)["train"]) > 5
    lstm = Translator.load(next(RELEASE.glob("runs/lstm_p2/*")))
    assert lstm.likelihood(SOUP).bits == pytest.approx(EXPECTED["lstm_bits"], abs=0.01)
    adapter = StageClassifier.load(next(RELEASE.glob("runs/fast_guide/*")), schema)
    assert adapter.log_probs(["bake the bread"])[0].tolist() == pytest.approx(
        EXPECTED["fast_guide"], abs=0.01
    )


def test_a_stored_corpus_that_now_reads_otherwise_is_not_reused(stored, monkeypatch):
    read = data.read_records
    monkeypatch.setattr(
        data,
        "read_records",
        lambda *a, **k: (r | {"ingredients": ["a rag"]} for r in read(*a, **k)),
    )
    assert corpus(stored)["train"][0]["ingredients"] == ["a rag"]


def test_the_small_profile_s_generator_keeps_its_key():
    assert weights_job(Run.open("small"), "generator").key == "0fb1933f1fdf"


def test_a_schema_gives_the_same_labels():
    assert load_schema(RELEASE / "schema.toml").checksum == EXPECTED["schema_checksum"]


@pytest.mark.parametrize(
    ("copied", "items"), [("*", {"item-1", "item-2"}), ("[ps][ae]*", {"item-2"})]
)
def test_a_rater_s_file_joins_its_key_or_the_ratings_imported_before(tmp_path, copied, items):
    for path in RELEASE.glob(f"ratings/{copied}"):
        shutil.copy(path, tmp_path)
    assert main(["rate", "import", str(tmp_path / "second.csv"), "--into", str(tmp_path)]) == 0
    answers = read_json(next(tmp_path.glob("study-*.json")))["answers"]["test data"]
    assert answers == {item: {"fluency_a": 4, "fluency_b": 2, "quality": "a"} for item in items}
