"""Classifier-free guidance (Sanchez et al. 2023), which turns a model from habit to its prompt.

Each recipe has a twin row, which reads the same output after a prompt that names no recipe.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, NamedTuple

import torch
from torch import Tensor

from recipeplan.decoding.core import Batch
from recipeplan.decoding.loop import Choose, S, decode

_PLAUSIBLE = math.log(0.1)  # beside the likeliest token


class Contrast(NamedTuple):
    weight: float
    prompt: list[int]  # the twin's
    is_word: Tensor  # [vocabulary]

    def applied(self, log_probs: Tensor, habits: Tensor) -> Tensor:
        """Moves probability only among plausible words, so no sentence or recipe ends sooner."""
        moves = self.is_word & (log_probs > log_probs.amax(-1, keepdim=True) + _PLAUSIBLE)
        before = torch.where(moves, log_probs, -torch.inf)
        after = torch.where(moves, log_probs + self.weight * (log_probs - habits), -torch.inf)
        return torch.where(moves, after.log_softmax(-1) + before.logsumexp(-1, True), log_probs)


class _Row(NamedTuple, Generic[S]):
    search: S
    position: int
    is_twin: bool

    @property
    def done(self) -> bool:
        return self.search.done


def decode_contrasted(
    contrast: Contrast,
    model: Any,
    prompts: Sequence[list[int]],
    start: Callable[[int], S],
    choose: Choose[S],
    *sizes: Any,
) -> Iterator[list[tuple[int, S]]]:
    """As `decode`. A recipe and its twin share each pass of the model."""
    started: dict[int, S] = {}

    def start_row(index: int) -> _Row[S]:
        position, is_twin = divmod(index, 2)
        search = started.pop(position) if is_twin else started.setdefault(position, start(position))
        return _Row(search, position, bool(is_twin))

    def choose_rows(batch: Batch, log_probs: Tensor, rows: list[_Row[S]]) -> Any:
        order = sorted(range(len(rows)), key=lambda n: (rows[n].is_twin, rows[n].position))
        own, twins = order[: len(rows) // 2], order[len(rows) // 2 :]
        mixed = contrast.applied(log_probs[own], log_probs[twins])
        parents, tokens = choose(batch, mixed, [rows[n].search for n in own])
        places = [order.index(n) % len(own) for n in range(len(rows))]
        return None if parents is None else parents[places], tokens[places]

    both = [prompt for own in prompts for prompt in (own, contrast.prompt)]
    for ended in decode(model, both, start_row, choose_rows, *sizes, together=2):
        yield [(row.position, row.search) for _, row in ended if not row.is_twin]
