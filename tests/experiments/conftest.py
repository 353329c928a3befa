from dataclasses import replace

import pytest

from recipeplan.corpora import allrecipes
from recipeplan.experiments import pipeline
from recipeplan.experiments.run import Run
from recipeplan.settings import PROFILES
from recipeplan.store.jobs import Store
from recipeplan.store.results import Results


@pytest.fixture(scope="session")
def tiny_study(tmp_path_factory, make_recipe_folder):
    """Results with every table's rows on four test recipes, their corpus, and an empty store."""
    folder = tmp_path_factory.mktemp("tiny")
    corpus = make_recipe_folder(folder)
    pin = allrecipes.content_digest(corpus)[1]
    sizes = {"translators": ("lstm", "bart"), "problems": ("P2",), "deduplicate": False}
    sizes |= {"max_new_tokens": 12, "language_model_tokens": 8, "beams": 2}
    settings = replace(PROFILES["smoke"], data=str(corpus), corpus_sha256=pin, **sizes)
    run = Run(settings, Store(folder / "first"))
    for name, job in pipeline.named_jobs(run).items():
        if name not in ("benchmark", "cases", "classified", "counts"):
            run.folder(job)
    pipeline.keep_results(run, folder / "results", {})
    return Results(folder / "results"), str(corpus), folder / "runs"
