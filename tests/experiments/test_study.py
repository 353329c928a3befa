"""The study's pipeline, shrunk, on a stand-in corpus in the study's layout."""

import json
from dataclasses import replace

import pytest

from recipeplan.corpora import allrecipes
from recipeplan.errors import RecipeplanError
from recipeplan.experiments import geluykens, liu, outputs, pipeline
from recipeplan.experiments.data import sample, with_corpus
from recipeplan.experiments.run import Run
from recipeplan.runtime.files import read_rows
from recipeplan.settings import PROFILES
from recipeplan.store.jobs import Store
from recipeplan.store.results import OTHER_PLAN, Entry


@pytest.fixture(scope="module")
def run(tmp_path_factory, make_recipe_folder):
    folder = tmp_path_factory.mktemp("study")
    corpus = make_recipe_folder(folder)
    pin = allrecipes.content_digest(corpus)[1]
    sizes = {"test_recipes": 2, "translators": ("lstm",), "deduplicate": False}
    settings = replace(PROFILES["smoke"], data=str(corpus), corpus_sha256=pin, **sizes)
    return Run(settings, Store(folder / "runs"))


@pytest.fixture(scope="module")
def results(run):
    run.folder(pipeline.named_jobs(run)["recipes"])
    return pipeline.reproduce(run, "translation-results")


def test_results_keep_a_recipe_s_title_and_link_and_never_its_steps(run, results):
    texts = " ".join(path.read_text(encoding="utf-8") for path in results.folder.rglob("*.json*"))
    for recipe, kept in zip(sample(run, "test"), results.rows("recipes"), strict=True):
        assert kept["title"] == recipe.title and kept["link"].startswith("http")
        assert not any(step in texts for step in recipe.instructions)


def test_a_run_of_one_chapter_holds_no_other_s_results(results):
    with pytest.raises(RecipeplanError, match="has no scores/beam-unguarded"):
        results.scores("Beam")


def test_the_translators_get_other_recipes_than_table_4(run, results):
    written = [row["id"] for row in results.translations(Entry("lstm", "P2"))]
    assert written == [recipe.id for recipe in geluykens.translation_sample(run)]
    assert len(written) == 2 and not {*written} & {recipe.id for recipe in sample(run, "test")}


def test_the_length_penalty_is_the_best_on_validation(run, results):
    facts = results.json("translations/lstm_p1", "model.json")
    bleu = dict(zip(run.settings.length_penalties, facts["validation_bleu"], strict=True))
    assert bleu[facts["length_penalty"]] == max(bleu.values())


def test_the_control_has_the_next_recipe_s_plan(run):
    (system,) = liu.controls(run)[OTHER_PLAN]
    given = outputs.plans(run, system)
    planned = read_rows(run.folder(pipeline.named_jobs(run)["plans/test"]) / "plans.jsonl")
    assert [given[row["id"]] for row in planned[:-1]] == [row["plan"] for row in planned[1:]]


def test_results_are_checked_only_against_their_own_corpus(run, results, tmp_path):
    assert sample(with_corpus(results, run.settings.data, tmp_path), "test") == sample(run, "test")
    (other := tmp_path / "other.jsonl").write_text(json.dumps({"title": "Tea"}))
    with pytest.raises(RecipeplanError, match="not the study's corpus"):
        with_corpus(results, str(other), tmp_path)
