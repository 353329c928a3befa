import json
import re
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from recipeplan.corpora import allrecipes
from recipeplan.errors import RecipeplanError
from recipeplan.experiments import pipeline, training
from recipeplan.experiments.run import Run
from recipeplan.models.loading import load_config
from recipeplan.settings import Pretrained, Settings
from recipeplan.store.jobs import Job, read_manifest


@pytest.fixture
def run(tmp_path):
    rows = (
        {"title": f"Dish {n}x", "ingredients": ["rice"], "instructions": [f"Stir {n} times."]}
        for n in range(9)
    )
    (tmp_path / "data").write_text("\n".join(map(json.dumps, rows)))
    return Run.open("smoke", str(tmp_path / "data"), runs=tmp_path / "runs")


def test_a_long_run_on_a_cpu_is_refused_unless_told_to_go_on(run, caplog):
    run = run.changed(
        profile="small",
        device="cpu",
        translators=("lstm",),
        lstm=replace(run.settings.lstm, updates=10**10),
    )
    with pytest.raises(RecipeplanError, match=r"[\d,]+ days.*FORCE=1"):
        pipeline.preflight(run)
    with caplog.at_level("INFO", "recipeplan"):
        pipeline.preflight(run, go_on=True)
    assert "7 train" in caplog.text and "hours on this CPU" in caplog.text


def test_on_a_cpu_the_study_stops_before_its_corpus_is_fetched(tmp_path, monkeypatch):
    monkeypatch.delattr(allrecipes, "fetch")
    monkeypatch.setattr(pipeline, "cores", lambda: 2)
    with pytest.raises(RecipeplanError, match=r"about \d+ days.*make verify.*FORCE=1"):
        pipeline.preflight(Run.open(overrides="device=cpu", runs=tmp_path))


def test_a_model_that_cannot_be_had_stops_it_before_any_training(run):
    with pytest.raises(RecipeplanError, match="could not load the model '/no/such/model'"):
        pipeline.preflight(run.changed(language_model=Pretrained("/no/such/model")))


def test_a_manifest_has_the_revision_of_each_hub_model_behind_it(run):
    parent = Job(
        "parent",
        1,
        {"base": "openai-community/gpt2"},
        lambda _: load_config("openai-community/gpt2"),
    )
    child = Job("child", 1, {"split": "test"}, lambda _: run.folder(parent), [parent])
    ((name, revision),) = read_manifest(run.folder(child))["revisions"].items()
    assert name == "openai-community/gpt2" and re.fullmatch("[0-9a-f]{40}", revision)


def test_a_disk_that_is_too_small_is_named(run, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1e8))
    with pytest.raises(RecipeplanError, match=r"runs has 0\.1 GB free"):
        pipeline.preflight(run)


def test_a_model_s_size_is_near_its_published_one():
    assert training.parameters(Settings().generator) == pytest.approx(124e6, rel=0.05)
    assert training.parameters(Settings().bart) == pytest.approx(139e6, rel=0.05)
