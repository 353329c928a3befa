"""A key-value cache that is allocated once and changed in place."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import Cache, DynamicCache, DynamicLayer
from transformers.cache_utils import DynamicSlidingWindowLayer

States = Sequence[Sequence[Tensor]]  # one row's keys and values by layer: [heads, tokens, width]


class _InPlaceLayer(DynamicLayer):
    """Writes into a fixed buffer. The default layer copies all that it holds at each token."""

    def __init__(self, max_rows: int, max_columns: int, columns: int) -> None:
        super().__init__()
        self._shape = (max_rows, max_columns)
        self.buffers: list[Tensor] = []  # keys and values: [max_rows, heads, max_columns, width]
        self.columns = columns

    def update(self, keys: Tensor, values: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        rows, start = keys.shape[0], self.columns
        self.columns += keys.shape[2]
        for buffer, new in zip(self._buffers_for(keys, values), (keys, values), strict=True):
            buffer[:rows, :, start : self.columns] = new
        return tuple(buffer[:rows, :, : self.columns] for buffer in self.buffers)

    def put(self, row: int, states: Sequence[Tensor]) -> None:
        for buffer, state in zip(self._buffers_for(*states), states, strict=True):
            padding = self.columns - state.shape[1]
            buffer[row, :, :padding] = 0  # a mask does not hide a stray NaN
            buffer[row, :, padding : self.columns] = state

    def get_seq_length(self) -> int:
        return self.columns

    def _buffers_for(self, *states: Tensor) -> list[Tensor]:
        if not self.buffers:
            rows, columns = self._shape
            self.buffers = [x.new_empty(rows, x.shape[-3], columns, x.shape[-1]) for x in states]
            self.is_initialized = True
        return self.buffers


class InPlaceCache(Cache):
    """Rows are aligned on the right. The first ``columns`` are filled by `put`."""

    def __init__(self, layers: int, max_rows: int, max_columns: int, columns: int = 0) -> None:
        super().__init__(
            layers=[_InPlaceLayer(max_rows, max_columns, columns) for _ in range(layers)]
        )

    @torch.inference_mode()
    def copy_rows(self, sources: Tensor, targets: Tensor, first_column: int) -> None:
        for layer in self.layers:
            for buffer in layer.buffers:
                used = buffer[:, :, first_column : layer.columns]
                used.index_copy_(0, targets, used.index_select(0, sources))

    @torch.inference_mode()
    def keep(self, rows: Tensor, columns: Tensor) -> None:
        """Only these rows, each with its own ``columns``, moved to the front."""
        for layer in self.layers:
            layer.columns = columns.shape[1]
            for buffer in layer.buffers:
                kept = buffer[rows[:, None], :, columns].transpose(1, 2)
                buffer[: len(rows), :, : layer.columns] = kept

    @torch.inference_mode()
    def take(self, row: int, tokens: int) -> States:
        """A copy of a row's last tokens."""
        return [
            [b[row, :, layer.columns - tokens : layer.columns].clone() for b in layer.buffers]
            for layer in self.layers
        ]

    @torch.inference_mode()
    def put(self, row: int, states: States) -> None:
        for layer, pair in zip(self.layers, states, strict=True):
            layer.put(row, pair)


def attention_layers(model: Any) -> int:
    """How many layers the model caches, or 0 if it keeps more than keys and values."""
    if getattr(model, "_is_stateful", False):
        return 0
    layers = DynamicCache(config=model.config).layers
    is_plain = all(type(layer) in (DynamicLayer, DynamicSlidingWindowLayer) for layer in layers)
    return len(layers) if is_plain else 0
