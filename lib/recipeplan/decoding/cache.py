"""A key-value cache that is written in place, at any column of any row."""

import math
import mmap
from typing import Any

import torch
from torch import Tensor
from transformers import Cache, DynamicLayer
from transformers.modeling_outputs import CausalLMOutputWithPast

from recipeplan.decoding.tensors import round_up

# The argument and the output that hold a model's cache. transformers renamed them after 5.17.
CACHE = "cache" if "cache" in CausalLMOutputWithPast.__dataclass_fields__ else "past_key_values"
_GROWTH = 64  # columns, for beams that outgrow their room
_FULL_ENOUGH = 0.7


class _Layer(DynamicLayer):
    """transformers' own layer copies all that it holds at each token."""

    columns: Tensor  # [rows, new tokens]: where the next pass writes

    def __init__(self, room: int) -> None:
        super().__init__()
        self.buffers: list[Tensor] = []  # keys and values: [rows, heads, columns, width]
        self._room, self._used = room, 0  # columns

    def reserve(self, rows: int, columns: int) -> None:
        """Show the model so many rows and columns. As a batch drains, its memory is given back."""
        for index, old in enumerate(self.buffers):
            if not _FULL_ENOUGH * len(old) <= rows <= len(old) or old.shape[2] < columns:
                room = max(self._room, old.shape[2], round_up(columns * 5 // 4, _GROWTH))
                self.buffers[index] = zeros(old, rows, old.shape[1], room, old.shape[3])
                self.buffers[index][: len(old), :, : self._used] = old[:rows, :, : self._used]
        self._used = max(self._used, columns)
        self.keys, self.values = (buffer[:rows, :, :columns] for buffer in self.buffers)

    def update(self, keys: Tensor, values: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        index = self.columns[:, None, :, None]
        self.keys.scatter_(2, index.expand_as(keys), keys)
        self.values.scatter_(2, index.expand_as(values), values)
        return self.keys, self.values

    def get_seq_length(self) -> int:
        return 0  # each beam has its own, which the model is given as a position


def zeros(like: Tensor, *shape: int) -> Tensor:
    """A mask does not hide a stray NaN. On a CPU, a page takes no memory until it is written."""
    if like.device.type != "cpu":
        return like.new_zeros(shape)
    pages = mmap.mmap(-1, math.prod(shape) * like.itemsize, access=mmap.ACCESS_COPY)
    return torch.frombuffer(pages, dtype=like.dtype).view(shape)


class InPlaceCache(Cache):
    def __init__(self, layers: int, room: int = 0) -> None:
        super().__init__(layers=[_Layer(room) for _ in range(layers)])

    def reserve(self, rows: int, columns: int, written: Tensor | None = None) -> None:
        for layer in self.layers:
            layer.reserve(rows, columns)
            layer.columns = written

    def put(self, rows: Tensor, prefilled: Cache, all_rows: int) -> None:
        """Copy another cache into the first columns of some rows."""
        for layer, source in zip(self.layers, prefilled.layers, strict=True):
            states, columns = (source.keys, source.values), source.keys.shape[2]
            layer.buffers = layer.buffers or [state[:0].clone() for state in states]
            layer.reserve(all_rows, columns)
            for buffer, state in zip(layer.buffers, states, strict=True):
                buffer[rows, :, :columns] = state

    def move(self, kept: list[int]) -> None:
        """Put the old row ``kept[i]`` in row i."""
        if moves := [(old, new) for new, old in enumerate(kept) if old != new]:
            sources, targets = torch.tensor(moves, device=self.layers[0].keys.device).T
            for layer in self.layers:
                for states in (layer.keys, layer.values):
                    states[targets] = states[sources]
