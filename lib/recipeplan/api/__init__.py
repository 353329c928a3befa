"""The public functions."""

from recipeplan.api.functions import compare, generate, generate_all, read_recipes, score, tag
from recipeplan.api.generation import Generation

__all__ = ["Generation", "compare", "generate", "generate_all", "read_recipes", "score", "tag"]
