"""Goes once `models/bertscore.py` imports from `models.loading`."""

from recipeplan.models.loading import plain_tokenizer

__all__ = ["plain_tokenizer"]
