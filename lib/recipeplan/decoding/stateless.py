"""The core's engine for a model that is one function of its tokens and of a cache that we keep."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor
from torch.nn.functional import pad

from recipeplan.decoding.cache import zeros
from recipeplan.decoding.core import Batch
from recipeplan.decoding.tensors import round_up

_COLUMNS = 32  # the cache is copied whenever it grows by so many
_SPARE = 8  # times the memory that is needed; only the pages that are written take any
_HIDDEN = -1e30


@runtime_checkable
class StatelessModel(Protocol):
    def empty_cache(self, rows: int) -> list[Tensor]:
        """Each layer's keys and values, as [rows, heads, 1 column, width]."""

    def run(
        self, tokens: Tensor, positions: Tensor, mask: Tensor, cache: list[Tensor], wanted: range
    ) -> tuple[Tensor, list[Tensor]]:
        """The ``wanted`` tokens' logits, and all tokens' keys and values, until the next call.

        The mask is [rows, 1, tokens, columns + tokens], and is added to the attention scores.
        """


class Stateless:
    device, refills = torch.device("cpu"), True

    def __init__(self, model: StatelessModel) -> None:
        self._model, self._cache = model, model.empty_cache(0)
        self._memory = [part.flatten() for part in self._cache]  # which the cache is a view of

    def prefill(self, first_row: int, prompts: Sequence[list[int]]) -> Sequence[list[int]]:
        self._resize(first_row + len(prompts), max(self._columns, *map(len, prompts)))
        nothing = self._model.empty_cache(1)
        for row, prompt in enumerate(prompts, first_row):
            seen = pad(torch.ones(len(prompt), len(prompt)).tril(), (1, 0)).bool()[None]
            tokens, positions = torch.tensor([prompt]), torch.arange(len(prompt))[None]
            _, new = self._model.run(tokens, positions, _mask(seen), nothing, range(1))
            for part, states in zip(self._cache, new, strict=True):
                part[row, :, : len(prompt)] = states[0]
        return prompts

    def forward(self, batch: Batch, tokens: Tensor, columns: Tensor) -> Tensor:
        recipes, beams = tokens.shape
        self._resize(recipes, batch.seen.shape[2])
        earlier = batch.seen[:, :beams].scatter(2, columns[..., None], False)
        earlier = pad(earlier, (0, self._columns - earlier.shape[2]))
        seen = torch.cat([earlier, torch.eye(beams, dtype=torch.bool).expand(recipes, -1, -1)], 2)
        positions = batch.lengths[:, :beams]
        logits, new = self._model.run(tokens, positions, _mask(seen), self._cache, range(beams))
        rows = torch.arange(recipes)[:, None]
        for part, states in zip(self._cache, new, strict=True):
            part[rows, :, columns] = states.transpose(1, 2)
        return logits

    def reorder(self, parents: Tensor) -> None:
        """The batch's mask has done it."""

    def retire(self, kept: list[int]) -> None:
        for index, part in enumerate(self._cache):
            for new, old in enumerate(kept):
                if new != old:
                    part[new] = part[old]
            self._cache[index] = part[: len(kept)]

    @property
    def _columns(self) -> int:
        return self._cache[0].shape[2]

    def _resize(self, rows: int, columns: int) -> None:
        """The model reads all of the cache, so that is kept narrow, and in one piece."""
        (_, heads, old, width), columns = self._cache[0].shape, round_up(columns, _COLUMNS)
        columns = old if columns <= old <= columns + _COLUMNS else columns
        size = rows * heads * columns * width
        for index, part in enumerate(self._cache):
            moves = columns != old or size > len(self._memory[index])
            kept = part[:rows, :, :columns].clone() if moves else part[:0, :, :0]
            if size > len(self._memory[index]):
                self._memory[index] = zeros(part, _SPARE * size)
            self._cache[index] = self._memory[index][:size].view(rows, heads, columns, width)
            self._cache[index][: len(kept), :, : kept.shape[2]] = kept


def _mask(seen: Tensor) -> Tensor:
    return torch.where(seen[:, None], 0, _HIDDEN)
