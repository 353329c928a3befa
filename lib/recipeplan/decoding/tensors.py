"""Token lists as a model takes them, and what differs between devices."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

_CPU_COLUMNS, _COLUMNS = 8, 64  # a CPU pays in full for padding; a GPU pays for each new shape


def decoder_start(config: Any) -> list[int]:
    """What an encoder-decoder's target follows. BART was pretrained with two such tokens."""
    tokens = (config.decoder_start_token_id, getattr(config, "bos_token_id", None))
    return [token for token in tokens if token is not None]


def padded(rows: Sequence[Sequence[int]], value: int, width: int = 0) -> Tensor:
    """The rows as one tensor, filled out on the right to the longest, or to ``width``."""
    longest = max(map(len, rows))
    tensor = torch.tensor([[*row, *[value] * (longest - len(row))] for row in rows])
    return torch.nn.functional.pad(tensor, (0, width - longest), value=value) if width else tensor


def bucket(columns: int, device: torch.device) -> int:
    """A number of tokens, rounded up so that the model meets few shapes."""
    return round_up(columns, _CPU_COLUMNS if device.type == "cpu" else _COLUMNS)


def row_bucket(rows: int, device: torch.device) -> int:
    """On a GPU, four sizes for each doubling."""
    return rows if device.type == "cpu" else round_up(rows, 1 << max(0, rows.bit_length() - 3))


def round_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def precise(scores: Tensor) -> Tensor:
    """In float64 for sums and weights, except on Apple's GPU, which has none."""
    return scores.float() if scores.device.type == "mps" else scores.double()
