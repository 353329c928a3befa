"""The one module that notebooks import from. A name's own module loads when it is first used.

It also quietens the libraries, so it comes before any other import of a chapter.
"""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from recipeplan.errors import quiet_libraries, set_up_kernel
from recipeplan.settings import ROOT

quiet_libraries()
set_up_kernel()
if Path.cwd() == ROOT / "chapters":  # as in JupyterLab; a path in a cell means what it does to make
    os.chdir(ROOT)

_NAMES = {  # by the module that defines them, or the package that holds them
    "api.generation": "Options",
    "book.cells": (
        "CORRECTED anchor cell claim_cells comparison_cells link paper_number reported stage_chips"
    ),
    "book.display": (
        "INTERVALS REPORTED_NOTE banner cards departures dish_menu dish_names given model_name "
        "note_untrained panel recipe_credit say show show_switcher show_versions slider source "
        "steps_table table"
    ),
    "book.plots": "OTHER OURS check confusion_grid diagram download figure stage_grid",
    "cli": "parser",
    "corpora": "formats lines",
    "corpora.corpus": "COPIED_SHARE",
    "corpora.reading": "paper_examples",
    "corpora.similar": "CANDIDATES Index",
    "decoding.beam": "BeamSearch by_beams",
    "decoding.core": "Guard",
    "decoding.layout": "Constraints",
    "decoding.loop": "decode",
    "experiments": "cases claims geluykens liu",
    "experiments.cases": "example_plan example_recipe",
    "experiments.claims": "MODEL_NAMES REPORTED TABLE_4_MODELS",
    "experiments.data": (
        "CHECKED_RECIPES HELD_OUT corpus corpus_job gold_requirements has_gold_labels lexicon "
        "liu_split near_copies_job sample silver_plans"
    ),
    "experiments.geluykens": "Entry translation_sample translations_job",
    "experiments.outputs": "decode_again evaluators outputs plans scores",
    "experiments.own_systems": "YOURS own_decoder own_systems recorded_minutes",
    "experiments.pipeline": "all_jobs",
    "experiments.planning": (
        "BEST_FIXED SUMMARISED_PLANS held_out_plans paired_plans similar_plans_job"
    ),
    "experiments.results": "Results",
    "experiments.run": "Run",
    "experiments.timing": "benchmark_job ratios",
    "experiments.training": "classifier_job generator_job planner_job",
    "metrics": "faults",
    "metrics.faults": "outcomes repeated_steps",
    "metrics.plans": (
        "best_plan exact_match exact_match_released feature_shares length_mismatch ngram_f1 "
        "ngram_precisions plan_match"
    ),
    "metrics.scoring": "GELUYKENS_METRICS LENGTH_RATIO METRICS TITLE_METRICS Pair score_recipes",
    "metrics.statistics": (
        "CONTRADICTED REPRODUCED Claim Contrast Difference Score bootstrap corrected "
        "mean_difference mean_score share sign_test"
    ),
    "metrics.task_order": "task_order",
    "models": "generator model_card planner",
    "models.classifier": "StageClassifier",
    "models.generator": "Generator",
    "models.loading": "load_trained",
    "models.planner": "Planner SourceEncoder stage_tokens",
    "models.similar_plans": "INDEX SimilarPlanner",
    "ratings": "analysis study",
    "recipes": "schema_file",
    "recipes.names": "ingredients_of recipe_phrases",
    "recipes.records": "LIU_FILTER",
    "recipes.schema": "COOKING open_schema",
    "recipes.tagger": "ReleasedTagger Tagger",
    "recipes.words": "words",
    "runtime.files": "read_json read_rows",
    "settings": "PACKAGE PROBLEMS PROFILES RELEASED_ALPHA ROOT TRANSLATORS",
    "store": "jobs records",
    "store.jobs": "read_manifest",
    "translation": "layout",
    "translation.layout": "SEPARATORS TranslationLayout moses_tokens",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = import_module(f"recipeplan.{_HOMES[name]}")
    return getattr(home, name) if hasattr(home, name) else import_module(f".{name}", home.__name__)


def __dir__() -> list[str]:
    return __all__
