"""A schema of one's own, from the run store to the command line."""

import json

import pytest

import recipeplan
from recipeplan.cli import main
from recipeplan.errors import RecipeplanError
from recipeplan.experiments import cases
from recipeplan.experiments.planning import classified_job, prior_job
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import classifier_job, generator_job, planner_job
from recipeplan.settings import ROOT
from recipeplan.store.jobs import siblings

DATA, SCHEMA = (str(ROOT / "examples" / f"bicycle.{ending}") for ending in ("jsonl", "toml"))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return Run.open("smoke", DATA, recorded=False, runs=tmp_path_factory.mktemp("r"), schema=SCHEMA)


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
    cooking = Run.open("smoke", DATA, recorded=False, runs=run.store.root)
    jobs = (generator_job, planner_job, classifier_job)
    assert [job(run).key == job(cooking).key for job in jobs] == [True, False, False]


def test_its_own_models_plan_and_steer(run, any_model, capsys):
    planner, classifier = (str(run.folder(s(run))) for s in (planner_job, classifier_job))
    assert [run.folder(prior_job(run))] == siblings(run.folder(planner_job(run)), "prior")
    own = ["--schema", SCHEMA, "--planner", planner, "--classifier", classifier]
    more = ["--model", str(any_model), "--method", "plan-aware", "--max-new-tokens", "4", "--json"]
    assert main(["generate", "--title", "Bell", "--ingredient", "bell", *own, *more]) == 0
    assert set() < set(json.loads(capsys.readouterr().out)["plan"]) <= set(run.schema.names)

    with pytest.raises(RecipeplanError, match=r"trained for the stages remark.*has general"):
        recipeplan.generate("Soup", ["leeks"], planner=planner, model=any_model)
    with pytest.raises(RecipeplanError, match="holds the job 'planner', not a classifier"):
        recipeplan.generate("Bell", ["bell"], schema=SCHEMA, classifier=planner, model=any_model)


def test_the_shipped_weights_are_refused_by_name(any_model):
    with pytest.raises(RecipeplanError, match=r"shipped classifier.*general.*remark.*--classifier"):
        recipeplan.generate(
            "Bell", ["bell"], schema=SCHEMA, plan=["remark"], model=any_model, alpha=0.5
        )


def test_raters_get_the_run_s_own_instructions_to_label(run):
    rows = run.rows(classified_job(run), "gold.jsonl")
    assert len(rows) == len(cases.gold_instructions(run)) > 5
    assert not any(row["gold"] for row in rows)
