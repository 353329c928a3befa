"""Our results are whole, and are those of today's settings. `make verify` computes them again."""

import shutil
from statistics import fmean

import pytest

from recipeplan.errors import RecipeplanError
from recipeplan.experiments.data import gold_instructions, stage_labels_file
from recipeplan.experiments.pipeline import named_jobs
from recipeplan.experiments.run import Run
from recipeplan.models.planner import Planner
from recipeplan.recipes.tagger import Tagger
from recipeplan.store import results
from recipeplan.store.results import Results


@pytest.fixture(scope="module")
def study():
    return Results()


def test_they_hold_today_s_jobs_and_nothing_else(study, tmp_path):
    run = Run.open(runs=tmp_path)
    assert study.settings == run.settings
    stored = {name: job["key"] for name, job in study.about["jobs"].items()}
    assert stored.pop("benchmark-cpu") == stored["benchmark"]  # the same job, on two cores
    assert stored == {name: job.key for name, job in named_jobs(run).items()}
    listed = {path for name in study.about["jobs"] for path in study.files(name).values()}
    listed |= {*study.label_files("*"), *study.label_files("*/*")}
    others = {path for path in study.folder.rglob("*") if path.is_file()} - listed
    assert {path.name for path in others} == {"manifest.json", "NOTICE.md"}


def test_every_job_names_its_date_and_a_clean_commit(study):
    for name, job in study.about["jobs"].items():
        assert job["date"] and len(job["commit"]) == 12, name


def test_the_planner_gives_the_recorded_plans(study):
    recipes, planner = study.recipes()[:8], Planner(study.weights("planner"), study.schema)
    assert planner.plan(recipes) == [row["plan"] for row in study.scores("Beam")[0][:8]]


def test_the_tagger_gives_the_recorded_stages(study):
    plans = Tagger().plans([row["instructions"] for row in study.outputs("Beam")[:100]])
    assert list(map(study.schema.ids, plans)) == [
        r["stages"] for r in study.scores("Beam")[0][:100]
    ]


def test_the_tagger_agrees_with_the_cookbook_s_model_labelled_steps(tmp_path):
    gold = gold_instructions(Run.open("small", runs=tmp_path))
    tagged = zip(Tagger().stages(row["text"] for row in gold), gold, strict=True)
    assert fmean(stage in row["stages"] for stage, row in tagged) >= 0.85


def test_a_run_takes_no_damaged_stage_labels_from_them(study, tmp_path, monkeypatch):
    (tmp_path / "labels").mkdir()
    for name in ("manifest.json", "labels/gold_stages.jsonl"):
        copy = shutil.copy(study.folder / name, tmp_path / name)
    monkeypatch.setattr(results, "STUDY", tmp_path)
    run = Run.open(runs=tmp_path / "runs")
    assert stage_labels_file(run) == copy
    copy.write_text(copy.read_text().partition("\n")[2])
    with pytest.raises(RecipeplanError, match=r"gold_stages\.jsonl is damaged"):
        stage_labels_file(run)
