"""Plan-aware recipe generation. The names in ``__all__`` are the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from recipeplan.api import Generation, compare, generate, generate_all, read_recipes, score, tag
from recipeplan.errors import RecipeplanError
from recipeplan.metrics.statistics import Comparison, Score
from recipeplan.recipes import Method, Procedure, Requirement

if TYPE_CHECKING:
    from recipeplan.api.processor import PlanLogitsProcessor
    from recipeplan.decoding.methods import Candidates

__all__ = [
    "Candidates",
    "Comparison",
    "Generation",
    "Method",
    "PlanLogitsProcessor",
    "Procedure",
    "RecipeplanError",
    "Requirement",
    "Score",
    "compare",
    "generate",
    "generate_all",
    "read_recipes",
    "score",
    "tag",
]
_NEED_TORCH = {"Candidates": "decoding.methods", "PlanLogitsProcessor": "api.processor"}


def __getattr__(name: str) -> Any:
    if name not in _NEED_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_NEED_TORCH[name]}"), name)
