"""Plan-aware recipe generation. The names in ``__all__`` are the whole public API."""

from typing import TYPE_CHECKING, Any

from recipeplan.api import Generation, generate, generate_all, read_recipes, score, tag
from recipeplan.errors import RecipeplanError
from recipeplan.metrics.score import Score
from recipeplan.recipes import Method, Procedure, Requirement

if TYPE_CHECKING:
    from recipeplan.api.processor import PlanLogitsProcessor

__all__ = [
    "Generation",
    "Method",
    "PlanLogitsProcessor",
    "Procedure",
    "RecipeplanError",
    "Requirement",
    "Score",
    "generate",
    "generate_all",
    "read_recipes",
    "score",
    "tag",
]


def __getattr__(name: str) -> Any:
    if name != "PlanLogitsProcessor":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # It needs torch, which is slow to import.
    from recipeplan.api.processor import PlanLogitsProcessor

    return PlanLogitsProcessor
