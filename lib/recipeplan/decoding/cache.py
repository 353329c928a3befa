"""A key-value cache that is allocated once and changed in place."""

from typing import Any

import torch
from torch import Tensor
from transformers import Cache, DynamicLayer


class _InPlaceLayer(DynamicLayer):
    """Writes into a fixed buffer. The default layer copies all that it holds at each token."""

    def __init__(self, max_rows: int, max_columns: int) -> None:
        super().__init__()
        self._shape = (max_rows, max_columns)
        self.buffers: list[Tensor] = []  # keys and values: [max_rows, heads, max_columns, width]
        self.columns = 0

    def update(self, keys: Tensor, values: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        if not self.buffers:
            rows, columns = self._shape
            self.buffers = [
                x.new_empty(rows, x.shape[1], columns, x.shape[3]) for x in (keys, values)
            ]
            self.is_initialized = True
        rows, start = keys.shape[0], self.columns
        self.columns += keys.shape[2]
        for buffer, new in zip(self.buffers, (keys, values), strict=True):
            buffer[:rows, :, start : self.columns] = new
        return tuple(buffer[:rows, :, : self.columns] for buffer in self.buffers)

    def get_seq_length(self) -> int:
        return self.columns


class InPlaceCache(Cache):
    def __init__(self, layers: int, max_rows: int, max_columns: int) -> None:
        super().__init__(layers=[_InPlaceLayer(max_rows, max_columns) for _ in range(layers)])

    def copy_rows(self, sources: Tensor, targets: Tensor, first_column: int) -> None:
        with torch.inference_mode():
            for layer in self.layers:
                for buffer in layer.buffers:
                    used = buffer[:, :, first_column : layer.columns]
                    used.index_copy_(0, targets, used.index_select(0, sources))
