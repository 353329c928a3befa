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

_HOMES = {  # a module, or after a colon a name in it
    # A run, and what it holds
    "Run": "experiments.run:Run",
    "Results": "experiments.results:Results",
    "PROFILES": "settings:PROFILES",
    "ROOT": "settings:ROOT",
    "splits": "experiments.data",
    "decoded": "experiments.outputs",
    "own": "experiments.own_systems",
    "cases": "experiments.cases",
    "pipeline": "experiments.pipeline",
    # The papers
    "liu": "experiments.liu",
    "geluykens": "experiments.geluykens",
    "claims": "experiments.claims",
    "REPORTED": "experiments.claims:REPORTED",
    # Their models
    "Planner": "models.planner:Planner",
    "Generator": "models.generator:Generator",
    "StageClassifier": "models.classifier:StageClassifier",
    "NeuroLogic": "decoding.beam:NeuroLogic",
    "translation": "translation.layout",
    # Measures
    "METRICS": "metrics.scoring:METRICS",
    "scoring": "metrics.scoring",
    "plan_metrics": "metrics.plans",
    "faults": "metrics.faults",
    "stats": "metrics.statistics",
    "raters": "ratings.analysis",
    # The book's style
    "table": "book.display:table",
    "figure": "book.display:figure",
    "say": "book.display:say",
    "source": "book.display:source",
    "page": "book.display",
    "cells": "book.cells",
    "cards": "book.cards",
    "parser": "cli:parser",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, _, inner = _HOMES[name].partition(":")
    home = import_module(f"recipeplan.{module}")
    return getattr(home, inner) if inner else home


def __dir__() -> list[str]:
    return __all__
