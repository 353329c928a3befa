"""Tokenising a user's text so that it stays text."""

import json
from collections.abc import Sequence
from typing import Any

import torch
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


def decoder_start(config: Any) -> list[int]:
    """What an encoder-decoder's target follows. BART was pretrained with two such tokens."""
    tokens = (config.decoder_start_token_id, getattr(config, "bos_token_id", None))
    return [token for token in tokens if token is not None]


def padded(rows: Sequence[Sequence[int]], value: int) -> torch.Tensor:
    """The rows as one tensor, filled out on the right."""
    width = max(map(len, rows))
    return torch.tensor([[*row, *[value] * (width - len(row))] for row in rows])
