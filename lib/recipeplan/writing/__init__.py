"""Goes once `api/evaluation.py` imports `recipeplan.shipped` itself."""

from recipeplan import shipped

__all__ = ["shipped"]
