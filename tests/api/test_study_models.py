"""The names small and bart, and the method adapter, are the study's systems."""

from dataclasses import replace

import pytest
from transformers import AutoModelForCausalLM, AutoTokenizer

import recipeplan
from recipeplan import shipped
from recipeplan.api.generation import Options, choose
from recipeplan.corpora.reading import paper_examples
from recipeplan.runtime.devices import Placement
from recipeplan.store.results import ADAPTER, PLAN_AWARE, PLAN_BEAM


@pytest.fixture(scope="module")
def study():
    return shipped.study()


def shortest(rows):
    """The place of the row that is quickest to write again."""
    return min(range(len(rows)), key=lambda n: len(" ".join(rows[n]["instructions"])))


def lowered(steps):
    return [step.lower() for step in steps]


@pytest.mark.parametrize(
    ("options", "row", "table"),
    [
        ({"model": "small"}, PLAN_AWARE, "table_4"),
        ({"model": "small", "method": "plan-beam"}, PLAN_BEAM, "rivals"),
        ({"method": "adapter"}, ADAPTER, "rivals"),
    ],
)
def test_a_method_writes_its_recorded_row(study, options, row, table):
    rows = study.outputs(row, table)[:10]
    number = shortest(rows)
    (found,) = recipeplan.generate_all([study.recipes()[number]], **options)
    assert found.plan == study.schema.named(study.scores(row, table)[0][number]["plan"])
    assert lowered(found.instructions) == lowered(rows[number]["instructions"])


@pytest.mark.parametrize("problem", ["p1", "p2"])
def test_bart_writes_its_recorded_text(study, problem):
    rows = study.rows(f"translations/bart_{problem}", "examples.jsonl")
    row, recipe = rows[number := shortest(rows)], paper_examples("geluykens")[number]
    recipe = recipe if problem == "p1" else replace(recipe, title="")
    (found,) = recipeplan.generate_all([recipe], model="bart")
    assert (found.title, found.instructions) == (recipe.title or row["title"], row["instructions"])


def test_small_is_the_study_s_folder_and_stays_in_float32_on_any_card(study, monkeypatch):
    assert choose(Options(model="small"), [None]) == choose(Options(model=study.folder), [None])
    monkeypatch.setattr(Placement, "_has_bfloat16", lambda _: True)
    assert shipped.dtype_name(shipped.weights("small"), Placement("cpu", "auto")) == "float32"
    assert shipped.dtype_name("openai-community/gpt2", Placement("cpu", "auto")) == "bfloat16"


def test_the_planner_gives_the_recorded_plans_however_it_is_named(study, any_model):
    recorded = [study.schema.named(row["plan"]) for row in study.scores(PLAN_AWARE)[0][:4]]
    options = {"model": any_model, "method": "greedy", "max_new_tokens": 1}
    for planner in (None, study.weights("planner")):
        written = recipeplan.generate_all(study.recipes()[:4], planner=planner, **options)
        assert [one.plan for one in written] == recorded


def test_the_adapter_with_one_beam_is_greedy(study):
    for beams, search in ((None, study.settings.adapter_search), (1, "greedy")):
        found = choose(Options(method="adapter", beams=beams), [None])
        assert (found.model, found.decoding.method) == (study.weights("adapter"), search)


def test_the_generator_is_saved_opened_and_stopped_by_plain_transformers(tmp_path):
    for part in recipeplan.load_generator():
        part.save_pretrained(tmp_path)
    model = AutoModelForCausalLM.from_pretrained(tmp_path)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    prompt = "<TITLE_START> Toast<TITLE_END><INGR_START> 1 slice bread<INGR_END><INSTR_START>"
    output = model.generate(**tokenizer(prompt, return_tensors="pt"), max_new_tokens=200)
    text = tokenizer.decode(output[0]).removeprefix(prompt)
    ours = recipeplan.generate("Toast", ["1 slice bread"], model="small", method="greedy")
    assert text == f" {'<INSTR_NEXT> '.join(lowered(ours.instructions))}<INSTR_END>"
