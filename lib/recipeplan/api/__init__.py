"""The public functions."""

from recipeplan.api.functions import compare, read_recipes, score, tag
from recipeplan.api.generation import Generation, generate, generate_all

__all__ = ["Generation", "compare", "generate", "generate_all", "read_recipes", "score", "tag"]
