"""Decoders that keep one sequence for each prompt and pick among its likeliest next tokens."""

import math
import random
from collections.abc import Callable, Container, Sequence
from typing import Any, Protocol

from recipeplan.decoding.batch import Candidate, Output, open_batch
from recipeplan.decoding.constraints import Constraints, Progress
from recipeplan.decoding.guard import Guard


class Chooser(Protocol):
    width: int  # how many candidates it wants to see

    def choose(self, rows: Sequence[int], candidates: Sequence[Sequence[Candidate]]) -> list[int]:
        """The next token of each unfinished row. ``rows`` are indices into the prompts."""


def decode(
    model: Any,
    prompts: Sequence[Sequence[int]],
    limits: Sequence[int],
    stop_ids: Container[int],
    chooser: Chooser,
    bans: Sequence[Constraints] = (),  # none, or one for each prompt
    has_strayed: Callable[[Sequence[int]], bool] | None = None,  # its last token acts as a stop
    guard: Guard | None = None,
) -> list[Output]:
    """Continue each prompt until a stop token, or for as many tokens as its limit."""
    batch = open_batch(model, prompts, max(limits))
    written: list[list[int]] = [[] for _ in prompts]
    rows = list(range(len(prompts)))
    progress = [Progress() for _ in bans]

    def allows(index: int, token: int) -> bool:
        return bans[rows[index]].after(progress[rows[index]], token) is not None

    while rows:
        if guard:
            batch.forbid([guard(written[row]) for row in rows])
        options = batch.top_allowed(chooser.width, allows) if bans else batch.top(chooser.width)
        tokens = chooser.choose(rows, options)
        going = []
        for index, (row, token) in enumerate(zip(rows, tokens, strict=True)):
            if not (token in stop_ids or (has_strayed and has_strayed([*written[row], token]))):
                written[row].append(token)
                if bans:
                    progress[row] = bans[row].after(progress[row], token) or progress[row]
                if len(written[row]) < limits[row]:
                    going.append(index)
        rows = [rows[index] for index in going]
        if rows:
            batch.advance(going, [tokens[index] for index in going])
    return [Output(out, len(out) == limit) for out, limit in zip(written, limits, strict=True)]


class Greedy:
    width = 1

    def choose(self, rows: Sequence[int], candidates: Sequence[Sequence[Candidate]]) -> list[int]:
        return [options[0].token for options in candidates]


class TopK:
    """Each prompt has its own random stream, so its text does not depend on the batch."""

    def __init__(self, k: int, seed: int, prompts: Sequence[Sequence[int]]) -> None:
        self.width = k
        self._streams = [random.Random(f"{seed} {list(prompt)}") for prompt in prompts]

    def choose(self, rows: Sequence[int], candidates: Sequence[Sequence[Candidate]]) -> list[int]:
        return [
            self._streams[row].choices(options, [math.exp(c.log_prob) for c in options])[0].token
            for row, options in zip(rows, candidates, strict=True)
        ]
