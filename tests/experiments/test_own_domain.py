"""The schema's filter and units reach the stored jobs, and the example's script works."""

import runpy
from dataclasses import replace

import pytest

from recipeplan.experiments import data
from recipeplan.experiments.run import Run
from recipeplan.recipes.records import LIU_FILTER
from recipeplan.runtime.files import write_rows
from recipeplan.settings import ROOT

EXAMPLES = ROOT / "examples"


@pytest.fixture
def run(tmp_path):
    def protocol(name):
        steps = [f"Vortex {name}.", *(f"Add {n} drops to {name}." for n in range(19))]
        return {"title": name, "requirements": ["0.5 M EDTA"], "tasks": steps}

    write_rows(tmp_path / "corpus.jsonl", map(protocol, ["yeast", "blood", "soil", "leaves"]))
    overrides = {"deduplicate": False, "schema": EXAMPLES / "wet-lab.toml"}
    return Run.open("smoke", str(tmp_path / "corpus.jsonl"), overrides, tmp_path)


def test_a_run_follows_its_schema_and_takes_no_job_of_another(run):
    plain = replace(run, schema=replace(run.schema, step_filter=LIU_FILTER))
    no_units = replace(run, schema=replace(run.schema, units=()))
    for one, steps, name in [(run, 20, "edta"), (plain, 15, "edta"), (no_units, 20, "m edta")]:
        (protocol,) = data.sample(one, "test")
        assert (len(protocol.instructions), protocol.requirements[0].object) == (steps, name)
    assert run.json(data.ingredients_job(run), "names.json") == ["edta"]
    assert no_units.json(data.ingredients_job(no_units), "names.json") == []


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_brat_files_become_a_record(tmp_path, end):
    text = end.join(["Rinse Cells", "Add 5 µl PBS.", "", "Wait.", "Mix the pbs and spin.", ""])
    marked = [("Action", w) for w in ("spin", "Rinse", "Add", "Mix")]
    marked += [("Reagent", "pbs"), ("Reagent", "PBS"), ("Amount", "5 µl")]
    lines = [f"T1\t{kind} {text.index(w)} {text.index(w) + len(w)}\t{w}" for kind, w in marked]
    (tmp_path / "protocol_1.txt").write_bytes(text.encode())
    (tmp_path / "protocol_1.ann").write_bytes(end.join([*lines, "E1\tAction:T1"]).encode())
    convert = runpy.run_path(str(EXAMPLES / "wet_lab_corpus.py"))["protocol"]
    assert convert(tmp_path / "protocol_1.ann") == {
        "id": "protocol_1",
        "title": "Rinse Cells",
        "requirements": ["PBS"],
        "tasks": ["Add 5 µl PBS.", "Wait.", "Mix the pbs and spin."],
        "actions": [["add"], [], ["mix", "spin"]],
    }
