"""What is built again after a change, and what is not."""

import json

import pytest

from recipeplan.errors import RecipeplanError
from recipeplan.experiments.data import corpus_job
from recipeplan.experiments.pipeline import all_jobs
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import generator_job


def keys(tmp_path, overrides):
    run = Run.open(overrides=f"alpha=0.4 translators= {overrides}", runs=tmp_path)
    return {(job.name, job.key) for job in all_jobs(run)}


@pytest.mark.parametrize(
    ("overrides", "changed"),
    [
        ("decode_batch_size=3 device_batch_size=1", ""),
        ("language_model.base=another/model", "outputs scores"),
        ("alpha=0.3", "outputs scores cases"),
        ("generator.batch_size=8", "generator outputs scores cases alpha benchmark"),
        ("planner.epochs=9", ""),
        ("plans_from=bart", "planner prior plans outputs scores cases alpha"),
        ("no_repeat=7", "outputs scores cases alpha"),
        (
            "cuts_per_instruction=5",
            "classifier classified fast_guide outputs scores cases alpha benchmark",
        ),
        (
            "precision=bf16",
            "generator classifier classified fast_guide outputs scores cases alpha benchmark",
        ),
    ],
)
def test_a_setting_changes_only_what_depends_on_it(tmp_path, overrides, changed):
    new = keys(tmp_path, overrides) - keys(tmp_path, "")
    expected = set(changed.split())
    assert {name for name, _ in new} == expected


def test_a_corpus_counts_by_its_content_and_not_its_path(tmp_path):
    def key(name, title):
        (tmp_path / name).write_text(json.dumps({"title": title}))
        return corpus_job(Run.open(data=str(tmp_path / name), runs=tmp_path)).key

    assert key("a", "Soup") == key("b", "Soup") != key("a", "Stews")


def test_a_miss_that_would_train_for_long_asks_for_make_reproduce(tmp_path):
    run = Run.open(overrides="generator.epochs=3", runs=tmp_path)
    with pytest.raises(RecipeplanError, match=r"about \d+ minutes.*make reproduce"):
        run.folder(generator_job(run))


@pytest.mark.parametrize(
    ("overrides", "changed"),
    [
        ("translation_beams=3", "translations eight_metrics"),
        ("bart.epochs=2", "bart_p1 bart_p2 translations eight_metrics"),
        ("matcher.base=roberta-large", "eight_metrics"),
        ("lstm.width=8", ""),
    ],
)
def test_the_same_holds_for_the_translators(tmp_path, overrides, changed):
    new = keys(tmp_path, f"translators=bart {overrides}") - keys(tmp_path, "translators=bart")
    assert {name for name, _ in new} == set(changed.split())
