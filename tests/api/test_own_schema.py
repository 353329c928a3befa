"""A schema of one's own, from the run store to the command line."""

import json
from functools import partial

import pytest

import recipeplan
from recipeplan.cli import main
from recipeplan.decoding.layout import SeparatorLayout
from recipeplan.errors import RecipeplanError
from recipeplan.experiments.data import gold_instructions
from recipeplan.experiments.planning import classified_job
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import weights, weights_job
from recipeplan.settings import ROOT

DATA, SCHEMA = (str(ROOT / "examples" / f"bicycle.{ending}") for ending in ("jsonl", "toml"))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return Run.open("smoke", DATA, {"schema": SCHEMA}, tmp_path_factory.mktemp("r"))


def test_tagging_and_scoring_follow_the_schema(capsys):
    assert recipeplan.tag(["Take off the wheel.", "Bake it."], schema=SCHEMA) == [
        "removing",
        "remark",
    ]
    files = ["--references", DATA, "--predictions", DATA, "--metrics", "plan_match", "--json"]
    assert main(["score", *files, "--schema", SCHEMA]) == 0
    tube = recipeplan.read_recipes(DATA)[:1]
    found = recipeplan.score(
        tube, [["Cut it.", "Cut more."]], metrics=["plan_match"], schema=SCHEMA
    )
    assert found["plan_match"].value == 40


def test_the_keys_of_what_learns_from_labels_follow_it(run):
    cooking = Run.open("smoke", DATA, runs=run.store.root)
    roles = ("generator", "planner", "classifier")
    assert [weights_job(run, r).key == weights_job(cooking, r).key for r in roles] == [
        True,
        False,
        False,
    ]


def test_its_own_models_plan_and_steer(run, any_model, capsys):
    planner, classifier = (str(weights(run, role)) for role in ("planner", "classifier"))
    own = ["--schema", SCHEMA, "--planner", planner, "--classifier", classifier]
    more = ["--model", str(any_model), "--method", "plan-aware", "--max-new-tokens", "4", "--json"]
    assert main(["generate", "--title", "Bell", "--ingredient", "bell", *own, *more]) == 0
    assert set() < set(json.loads(capsys.readouterr().out)["plan"]) <= set(run.schema.names)

    with pytest.raises(RecipeplanError, match=r"trained for the stages remark.*has general"):
        recipeplan.generate("Soup", ["leeks"], planner=planner, model=any_model)
    with pytest.raises(RecipeplanError, match="holds the job 'planner', not a classifier"):
        recipeplan.generate("Bell", ["bell"], schema=SCHEMA, classifier=planner, model=any_model)


def test_the_study_s_weights_are_refused_by_name(any_model):
    with pytest.raises(RecipeplanError, match=r"study.classifier.*general.*remark.*--classifier"):
        recipeplan.generate(
            "Bell", ["bell"], schema=SCHEMA, plan=["remark"], model=any_model, alpha=0.5
        )


def test_beam_search_needs_no_planner(any_model):
    options = {"model": any_model, "method": "beam", "max_new_tokens": 8}
    found = recipeplan.generate("Bell", ["bell"], schema=SCHEMA, **options)
    planned = recipeplan.generate("Bell", ["bell"], schema=SCHEMA, plan=["remark"], **options)
    assert not found.plan and found.instructions == planned.instructions != []


def test_a_run_s_adapter_is_found_beside_its_generator_and_told_the_plan(run, monkeypatch):
    told, prompt = [], SeparatorLayout.prompt

    def spy(self, title, ingredients, framing):
        told.append(framing.plan)
        return prompt(self, title, ingredients, framing)

    generator, adapter, _ = (weights(run, role) for role in ("generator", "adapter", "planner"))
    monkeypatch.setattr(SeparatorLayout, "prompt", spy)
    write = partial(recipeplan.generate, "Bell", ["bell"], schema=SCHEMA, max_new_tokens=8, beams=1)
    found = write(model=generator, method="adapter")
    assert found == write(model=adapter) == write(model=adapter, method="greedy")
    assert told == [found.plan] * 3 and found.plan


def test_raters_get_the_run_s_own_instructions_to_label(run):
    rows = run.rows(classified_job(run), "gold.jsonl")
    assert len(rows) == len(gold_instructions(run)) > 5
    assert not any(row["gold"] for row in rows)
