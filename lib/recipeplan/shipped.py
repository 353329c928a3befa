"""The stages of the recorded run that are installed with the package."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from recipeplan.errors import RecipeplanError
from recipeplan.files import read_json
from recipeplan.locations import SHIPPED
from recipeplan.metrics.ingredients import Lexicon
from recipeplan.stages import cooking_schema
from recipeplan.store import MANIFEST, damage

if TYPE_CHECKING:
    from recipeplan.models.classifier import StageClassifier
    from recipeplan.models.generator import Generator
    from recipeplan.models.planner import Planner

SMALL = "small"  # the name of the shipped generator


def folder(stage: str) -> Path:
    found = [manifest.parent for manifest in SHIPPED.glob(f"{stage}/*/{MANIFEST}")]
    problem = damage(found[0]) if len(found) == 1 else f"{len(found)} copies were found"
    if problem:
        raise RecipeplanError(f"the shipped {stage} is damaged ({problem}); reinstall recipeplan")
    return found[0]


def alpha() -> float:
    return float(read_json(folder("alpha") / "alpha.json"))


@cache
def lexicon() -> Lexicon:
    return Lexicon(read_json(folder("ingredients") / "names.json"))


@cache
def planner() -> "Planner":
    from recipeplan.models.planner import Planner

    return Planner(folder("planner"), cooking_schema())


@cache
def prior() -> dict[str, float]:
    return dict(read_json(folder("prior") / "shares.json"))


@cache
def classifier() -> "StageClassifier":
    from recipeplan.models.classifier import StageClassifier

    return StageClassifier(folder("classifier"), cooking_schema())


@cache
def generator() -> "Generator":
    from recipeplan.models.generator import Generator

    return Generator(folder("generator"))
