"""Plan-aware recipe generation. The names in ``__all__`` are the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from recipeplan.errors import RecipeplanError
from recipeplan.recipes import Method, Procedure, Requirement

if TYPE_CHECKING:
    from recipeplan.api.functions import compare, read_recipes, score, tag
    from recipeplan.api.generation import Generation, generate, generate_all
    from recipeplan.api.processor import PlanLogitsProcessor, load_generator
    from recipeplan.decoding.rules import Candidates
    from recipeplan.metrics.statistics import Comparison, Score

__version__ = "0.1.0"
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
    "load_generator",
    "read_recipes",
    "score",
    "tag",
]
_HOMES = {  # these load when they are first used, so that the command starts at once
    **dict.fromkeys(["compare", "read_recipes", "score", "tag"], "api.functions"),
    **dict.fromkeys(["Generation", "generate", "generate_all"], "api.generation"),
    **dict.fromkeys(["Comparison", "Score"], "metrics.statistics"),
    "Candidates": "decoding.rules",
    **dict.fromkeys(["PlanLogitsProcessor", "load_generator"], "api.processor"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
