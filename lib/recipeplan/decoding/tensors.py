"""Goes once `models/bertscore.py` imports from `decoding.core`."""

from recipeplan.decoding.core import padded

__all__ = ["padded"]
