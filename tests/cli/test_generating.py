"""`generate` on a file: what is saved, skipped and warned of."""

import json

import pytest

import recipeplan
from recipeplan import shipped
from recipeplan.cli.generating import _held
from recipeplan.models import loading
from recipeplan.models.generator import Generator
from recipeplan.recipes.schema import load_schema
from recipeplan.settings import ROOT

TEA, RICE = ({"title": name, "ingredients": [name.lower()]} for name in ("Thé", "Rice"))
LONG = {"title": "Stew", "ingredients": ["salt " * 2100]}


@pytest.fixture(scope="module")
def generator(any_model):
    return shipped.generator(any_model)


@pytest.fixture
def generate(run, jsonl, generator, any_model, monkeypatch, tmp_path):
    monkeypatch.setattr(shipped, "generator", lambda *_: generator)
    monkeypatch.setattr(
        shipped, "planner", lambda *_: lambda some: [[0] * len(r.title) for r in some]
    )
    monkeypatch.setenv("RECIPEPLAN_CACHE", str(tmp_path / "cache"))
    short = ["--model", any_model, "--method=greedy", "--max-new-tokens=3"]
    return lambda rows, *more: run("generate", "--input", jsonl("in", *rows), *short, *more)


def titles(text):
    return [json.loads(line)["title"] for line in text.splitlines()]


def test_a_run_goes_on_from_wherever_it_was_cut(generate, tmp_path):
    out, rows = tmp_path / "new/out.jsonl", [TEA, RICE, TEA]
    status, printed, err = generate(rows, "--out", out)
    whole = out.read_bytes()
    assert (status, printed, titles(whole)) == (0, "", ["Thé", "Rice", "Thé"]) and "3/3" in err
    assert [recipe.title for recipe in recipeplan.read_recipes(out)] == titles(whole)
    first = whole.index(b"\n")
    for cut in (5, whole.index("é".encode()) + 1, first, first + 1, first + 40, len(whole)):
        out.write_bytes(whole[:cut])
        assert generate(rows, "--out", out, "--batch-size=1")[0] == 0
        assert out.read_bytes() == whole
    assert "has 3 of the 4" in generate([*rows, RICE], "--out", out)[2]
    assert titles(out.read_bytes()) == ["Thé", "Rice", "Thé", "Rice"]


def test_a_recipe_is_saved_or_printed_before_later_batches_start(generate, tmp_path, monkeypatch):
    write = Generator.write

    def interrupted(self, prompts, *arguments):
        for ended in write(self, prompts, *arguments):
            if any(prompts[one.position].recipe.title == "Rice" for one in ended):
                raise KeyboardInterrupt
            yield ended

    monkeypatch.setattr(Generator, "write", interrupted)
    assert generate([TEA, RICE], "--batch-size=1", "--out", tmp_path / "out")[0] == 130
    printed = generate([TEA, RICE], "--batch-size=1", "--json")[1]
    assert titles((tmp_path / "out").read_bytes()) == titles(printed) == ["Thé"]


@pytest.mark.parametrize(
    ("rows", "more", "added", "message"),
    [
        ([TEA], ["--method=beam"], "", "line 1: it was written with other settings (--method was"),
        ([TEA], ["--avoid=salt"], '{"run"', "(--avoid was not given)"),
        ([RICE], [], "", "other input"),
        ([TEA | {"plan": ["final"]}], [], "", "other input"),
        ([TEA], [], json.dumps(RICE), "line 2: it was not written by generate --out"),
        ([TEA], [], "my notes", "line 2: it was not written by generate --out"),
        ([TEA], [], '{"run": {"format": 3}}\n', "needs a newer recipeplan"),
    ],
)
def test_a_file_from_another_run_is_left_as_it_is(generate, tmp_path, rows, more, added, message):
    generate([TEA], "--out", out := tmp_path / "out")
    out.write_bytes(before := out.read_bytes() + added.encode())
    status, _, err = generate(rows, "--out", out, *more)
    assert (status, out.read_bytes()) == (2, before) and message in err


def test_the_type_that_was_used_is_stored(generate, tmp_path, monkeypatch):
    generate([TEA], "--out", out := tmp_path / "out", "--device=cpu")
    assert json.loads(out.read_text())["run"]["settings"]["dtype"] == "float32"
    assert generate([TEA, RICE], "--out", out, "--dtype=float32")[0] == 0
    monkeypatch.setattr(loading, "_LARGE", 0)  # as the default model is, on a CPU
    status, _, err = generate([TEA, RICE, TEA], "--out", out, "--device=cpu")
    assert status == 2 and "--dtype was float32" in err


def test_a_word_to_avoid_that_neurologic_must_name_is_refused(generate):
    rows = [TEA, {"title": "Satay", "ingredients": ["1 cup peanut butter"]}]
    status, out, err = generate(rows, "--method=neurologic", "--avoid=peanuts", "--json")
    assert (status, out) == (2, "") and "in, line 2: NeuroLogic must name 'peanut butter'" in err


def test_out_is_never_the_input_a_folder_or_another_run_s(generate, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "in")
    assert "is one of the inputs" in generate([TEA], "--out", tmp_path / "link")[2]
    assert "is not a file" in generate([TEA], "--out", tmp_path)[2]
    with _held(str(tmp_path / "out"), []):
        assert "another run is writing" in generate([TEA], "--out", tmp_path / "out")[2]


def test_a_prompt_that_is_too_long_is_named_and_can_be_skipped(generate):
    status, out, err = generate([TEA, LONG, RICE], "--json")
    assert (status, out) == (2, "") and "in, line 2: the prompt for 'Stew' is too long" in err
    status, out, err = generate([TEA, LONG, RICE], "--json", "--skip-bad")
    assert (status, titles(out)) == (0, ["Thé", "Rice"]) and "in, line 2: the prompt" in err
    assert generate([LONG], "--skip-bad")[0] == 2


def test_so_is_a_record_with_no_ingredients_or_an_unknown_stage(generate):
    rows = [TEA | {"ingredients": []}, RICE, TEA | {"plan": ["frying"]}]
    assert "in, line 1: 'Thé' has no ingredients" in generate(rows)[2]
    status, out, err = generate(rows, "--json", "--skip-bad")
    assert (status, titles(out)) == (0, ["Rice"]) and "in, line 3: unknown stage" in err


def test_so_is_one_that_leaves_no_room_for_the_planner_s_plan(generate):
    rows, strict = [RICE, TEA | {"title": "T"}], ["--method=strict", "--max-new-tokens=12"]
    status, out, err = generate(rows, "--json", "--skip-bad", *strict)
    assert (status, titles(out)) == (0, ["T"]) and "in, line 1: strict decoding needs" in err


@pytest.mark.parametrize(
    ("flags", "idle"),
    [
        ("--method=beam --alpha=0.5 --seed=1 --no-repeat=2", ["alpha", "seed"]),
        ("--method=top-k --seed=1 --plan=final", []),
        ("--classifier=c --beams=2 --no-repeat=3", ["beams", "classifier"]),
    ],
)
def test_a_flag_with_no_effect_gets_a_warning(generate, flags, idle):
    status, _, err = generate([TEA], "--json", *flags.split())
    assert status == 0
    assert [line.split()[0] for line in err.splitlines() if "has no effect" in line] == idle


def test_ingredients_are_read_in_the_schema_s_units(generate):
    buffer = {"title": "Buffer", "ingredients": ["0.5 M EDTA"]}
    schema = ROOT / "examples/wet-lab.toml"
    err = generate([buffer], "--schema", schema, "--plan", load_schema(schema).names[0])[2]
    assert "does not name: edta" in err


def test_an_argument_with_no_effect_gets_a_warning_in_python(generate, any_model, caplog):
    options = {"model": any_model, "method": "greedy", "max_new_tokens": 1, "plan": ["final"]}
    recipeplan.generate("Tea", ["tea"], alpha=0.5, seed=0, **options)
    assert caplog.messages == ["alpha has no effect with greedy"]
