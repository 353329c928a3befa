"""The public functions."""

from recipeplan.api.functions import Generation, generate, generate_all, read_recipes, score, tag

__all__ = ["Generation", "generate", "generate_all", "read_recipes", "score", "tag"]
