"""Token lists as a model takes them."""

from collections.abc import Sequence
from typing import Any

import torch


def decoder_start(config: Any) -> list[int]:
    """What an encoder-decoder's target follows. BART was pretrained with two such tokens."""
    tokens = (config.decoder_start_token_id, getattr(config, "bos_token_id", None))
    return [token for token in tokens if token is not None]


def padded(rows: Sequence[Sequence[int]], value: int) -> torch.Tensor:
    """The rows as one tensor, filled out on the right."""
    width = max(map(len, rows))
    return torch.tensor([[*row, *[value] * (width - len(row))] for row in rows])
