"""Tokenising a user's text so that it stays text."""

import json
from collections.abc import Sequence
from typing import Any

from tokenizers import Tokenizer

from recipeplan.errors import RecipeplanError

IGNORED = -100  # a label that takes no part in the loss


def plain_tokenizer(tokenizer: Any) -> Tokenizer:
    """A copy that knows no added token, so "<INSTR_END>" or "[SEP]" is spelt out in pieces."""
    spec = json.loads(tokenizer.backend_tokenizer.to_str())
    spec.update(added_tokens=[], truncation=None, padding=None)
    return Tokenizer.from_str(json.dumps(spec))


def token_ids(tokenizer: Any, tokens: Sequence[str]) -> list[int]:
    """The one id of each token that a checkpoint must have been trained with."""
    vocabulary = tokenizer.get_vocab()
    if missing := [token for token in tokens if token not in vocabulary]:
        raise RecipeplanError(
            f"the model {tokenizer.name_or_path} was not trained in Liu et al.'s layout: "
            f"its vocabulary has no {missing[0]}"
        )
    return [vocabulary[token] for token in tokens]
