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

_NAMES = {  # by the module that defines them. A module's own name gives the module.
    "settings": "BUILDING KEYS PROFILES ROOT",
    "store.results": "Results Entry BASELINES PLAN_AWARE ORACLE REFERENCES GREEDY OTHER_PLAN "
    "COPIED IN_PROMPT PLAN_BEAM ADAPTER STRICT",
    "experiments.claims": "claims REPORTED",
    "experiments.rating_pages": "rating_pages",
    "experiments.data": "with_corpus labelled_split liu_split",
    "experiments.own_systems": "own_systems try_out",
    "experiments.run": "Run",
    "decoding.neurologic": "NeuroLogic",
    "models.classifier": "StageClassifier",
    "models.generator": "Generator",
    "models.planner": "Planner",
    "recipes.tagger": "Tagger",
    "training.loop": "train",
    "training.tasks": "tasks",
    "translation.layout": "TranslationLayout SEPARATORS",
    "corpora.reading": "paper_examples",
    "shipped": "bertscorer",
    "metrics.task_order": "task_order BertScoreSettings",
    "metrics.faults": "faults",
    "metrics.plans": "plans",
    "metrics.scoring": "scoring METRICS",
    "metrics.statistics": "statistics",
    "book.cards": "cards",
    "book.cells": "cells",
    "book.display": "table figure say source departures check download stage_grid OURS OTHER",
    "cli": "parser",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = import_module(f"recipeplan.{_HOMES[name]}")
    return getattr(home, name, home) if home.__name__.endswith(f".{name}") else getattr(home, name)


def __dir__() -> list[str]:
    return __all__
