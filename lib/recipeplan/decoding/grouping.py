"""Decoding many prompts a batch at a time."""

import logging
from collections.abc import Callable, Iterator, Sequence, Sized
from typing import TypeVar

import torch
from tqdm import tqdm

from recipeplan.errors import RecipeplanError

T = TypeVar("T")

log = logging.getLogger(__name__)


def in_batches(
    prompts: Sequence[Sized], size: int, decode: Callable[[list[int]], T], label: str
) -> Iterator[T]:
    """``decode`` gets positions: prompts of like length together, and the longest first."""
    waiting = sorted(range(len(prompts)), key=lambda index: -len(prompts[index]))
    with tqdm(desc=label, total=len(prompts), unit="recipe", disable=None, leave=False) as progress:
        while waiting:
            chosen = waiting[:size]
            try:
                outputs = decode(chosen)
            except torch.OutOfMemoryError as error:
                if len(chosen) == 1:
                    raise RecipeplanError("the GPU has too little memory for one recipe") from error
                size = len(chosen) // 2
                log.warning("Out of GPU memory; going on with %d recipes at a time", size)
                continue
            waiting = waiting[size:]
            progress.update(len(chosen))
            yield outputs
