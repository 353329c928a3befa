"""Plan-aware recipe generation. The names in ``__all__`` are the whole public API."""

from recipeplan.api import Generation, generate, generate_all, read_recipes, score, tag
from recipeplan.errors import RecipeplanError
from recipeplan.metrics.score import Score
from recipeplan.recipes import Method, Procedure, Requirement

__all__ = [
    "Generation",
    "Method",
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
