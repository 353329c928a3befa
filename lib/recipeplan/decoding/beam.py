"""Beam search with the results of transformers' defaults, on a batch that drops ended prompts."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from recipeplan.decoding.batch import Batch, Candidate, Output


class Hypothesis(NamedTuple):
    tokens: tuple[int, ...]
    log_prob: float
    parent: int  # the batch row that it continues

    @property
    def score(self) -> float:
        return self.log_prob / len(self.tokens)


class _Search:
    """One prompt's running and finished hypotheses."""

    def __init__(self, beams: int, limit: int, stop_ids: Collection[int]) -> None:
        self.running = [Hypothesis((), 0.0, 0)]
        self._finished: list[Hypothesis] = []
        self._beams, self._limit, self._stop_ids = beams, limit, stop_ids

    def step(self, first_row: int, candidates: Sequence[Sequence[Candidate]]) -> None:
        pool = [
            Hypothesis((*beam.tokens, token), beam.log_prob + log_prob, row)
            for row, beam in enumerate(self.running, first_row)
            for token, log_prob in candidates[row]
        ]
        pool.sort(key=lambda hypothesis: -hypothesis.log_prob)
        self._finished += filter(self._has_ended, pool[: self._beams])
        self._finished = sorted(self._finished, key=lambda h: -h.score)[: self._beams]
        self.running = [h for h in pool if not self._has_ended(h)][: self._beams]
        is_full = len(self._finished) == self._beams
        if self.running and is_full and self.running[0].score <= self._finished[-1].score:
            self.running = []

    def best(self) -> Output:
        tokens = list(self._finished[0].tokens)
        return Output(tokens[:-1], False) if tokens[-1] in self._stop_ids else Output(tokens, True)

    def _has_ended(self, hypothesis: Hypothesis) -> bool:
        return hypothesis.tokens[-1] in self._stop_ids or len(hypothesis.tokens) == self._limit


def beam_search(
    model: Any,
    prompts: Sequence[Sequence[int]],
    limits: Sequence[int],
    stop_ids: Collection[int],
    beams: int,
) -> list[Output]:
    """For each prompt, the finished hypothesis with the best log probability per token."""
    batch = Batch(model, prompts, max(limits), forks=beams)
    searches = [_Search(beams, limit, stop_ids) for limit in limits]
    while True:
        candidates, first_row = batch.top(beams + len(stop_ids)), 0
        for search in searches:
            if rows := len(search.running):
                search.step(first_row, candidates)
                first_row += rows
        running = [hypothesis for search in searches for hypothesis in search.running]
        if not running:
            return [search.best() for search in searches]
        batch.advance([h.parent for h in running], [h.tokens[-1] for h in running])
