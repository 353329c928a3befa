"""What is built again after a change, and what is not."""

import json

import pytest

from recipeplan.errors import RecipeplanError
from recipeplan.experiments.data import corpus_job
from recipeplan.experiments.pipeline import named_jobs, results_folder
from recipeplan.experiments.run import Run, default_profile
from recipeplan.settings import ROOT


def keys(tmp_path, overrides):
    run = Run.open(overrides=f"translators=bart {overrides}", runs=tmp_path)
    return {(job.name, job.key) for job in named_jobs(run).values()}


@pytest.mark.parametrize(
    ("overrides", "changed"),
    [
        ("decode_batch_size=3 device_batch_size=1 device=cpu", ""),
        ("language_model.base=another/model", "outputs scores"),
        ("generator.batch_size=8", "generator outputs scores cases benchmark"),
        ("no_repeat=7", "outputs scores cases"),
        ("cuts_per_instruction=5", "classifier classified outputs scores cases benchmark"),
        ("translation_beams=3", "translations eight_metrics"),
        ("length_penalties=1", "translations eight_metrics"),
        ("bart.epochs=7", "bart translations eight_metrics"),
        ("matcher.base=roberta-large", "eight_metrics"),
        ("lstm.width=8", ""),
    ],
)
def test_a_setting_changes_only_what_depends_on_it(tmp_path, overrides, changed):
    new = keys(tmp_path, overrides) - keys(tmp_path, "")
    assert {name for name, _ in new} == set(changed.split())


def test_results_are_named_by_all_settings_but_those_for_speed(tmp_path):
    usual, quick, other = (
        results_folder(Run.open(overrides=one, runs=tmp_path))
        for one in ("", "device=cpu decode_batch_size=2", "alpha=0.9")
    )
    assert usual == quick != other and usual.is_relative_to(tmp_path)


@pytest.mark.parametrize("runs", ["results", "results/study", "."])
def test_no_run_store_may_write_into_our_results(runs):
    with pytest.raises(RecipeplanError, match="holds our results"):
        Run.open(runs=ROOT / runs)


def test_the_corpus_decides_the_default_profile(recipe_folder, tmp_path, monkeypatch):
    monkeypatch.delattr("recipeplan.corpora.reading.hub_records")  # the hub is not asked
    (own := tmp_path / "own.jsonl").write_text('{"title": "Tea"}')
    given = ["", recipe_folder, recipe_folder / "index", own, "someone/recipes"]
    assert list(map(default_profile, map(str, given))) == [*["study"] * 3, "small", "small"]
    with pytest.raises(RecipeplanError, match=r"own\.jsonl is not the study's.*PROFILE=small"):
        corpus_job(Run.open("study", str(own), runs=tmp_path))


def test_a_corpus_counts_by_its_content_and_not_its_path(tmp_path):
    def key(name, title):
        (tmp_path / name).write_text(json.dumps({"title": title}))
        return corpus_job(Run.open(data=str(tmp_path / name), runs=tmp_path)).key

    assert key("a", "Soup") == key("b", "Soup") != key("a", "Stews")
