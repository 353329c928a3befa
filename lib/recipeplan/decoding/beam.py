"""Beam search with the results of transformers' defaults, on a batch that drops ended prompts."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from recipeplan.decoding import tree
from recipeplan.decoding.batch import Candidate, Output, open_batch
from recipeplan.decoding.constraints import Constraints, Progress
from recipeplan.decoding.encoded import EncodedBatch
from recipeplan.decoding.guard import Guard


class Hypothesis(NamedTuple):
    tokens: tuple[int, ...] = ()
    log_prob: float = 0.0
    parent: int = 0  # the batch row that it continues
    progress: Progress = Progress()
    met: int = 0  # one bit for each clause

    @property
    def rank(self) -> tuple[int, float]:
        """More clauses first, then the better log probability per token."""
        return self.met.bit_count(), self.log_prob / len(self.tokens)


class BeamSearch:
    """One prompt's running and finished hypotheses."""

    def __init__(
        self,
        beams: int,
        limit: int,
        stop_ids: Collection[int],
        constraints: Constraints | None = None,
        has_strayed: Callable[[Sequence[int]], bool] | None = None,  # its last token acts as a stop
    ) -> None:
        self.beams, self.width, self.limit = beams, beams + len(stop_ids), limit
        self.constraints = constraints
        self.running = [Hypothesis()]
        self._finished: list[Hypothesis] = []
        self._stop_ids, self._has_strayed = stop_ids, has_strayed

    def is_done(self) -> bool:
        """Given a full set of finished hypotheses: no running one ranks above the worst."""
        return all(hypothesis.rank <= self._finished[-1].rank for hypothesis in self.running)

    def wanted(self, hypothesis: Hypothesis) -> list[int]:
        """Next tokens to consider besides the likeliest."""
        return []

    def order(self, pool: Iterator[Hypothesis]) -> list[Hypothesis]:
        """The continuations, which come likeliest first, in the order that fills the beam."""
        return list(pool)

    def allows(self, hypothesis: Hypothesis, token: int) -> bool:
        return not self.constraints or bool(self.constraints.after(hypothesis.progress, token))

    def step(self, first_row: int, candidates: Sequence[Iterable[Candidate]]) -> None:
        pool = self.order(self._continuations(first_row, candidates))
        self._finished += filter(self._has_ended, pool[: self.beams])
        self._finished = sorted(self._finished, key=lambda h: h.rank, reverse=True)[: self.beams]
        self.running = [h for h in pool if not self._has_ended(h)][: self.beams]
        if len(self._finished) == self.beams and self.is_done():
            self.running = []

    def best(self) -> Output:
        tokens = list(self._finished[0].tokens)
        return Output(tokens[:-1], False) if self._stops(tokens) else Output(tokens, True)

    def _continuations(
        self, first_row: int, candidates: Sequence[Iterable[Candidate]]
    ) -> Iterator[Hypothesis]:
        options = [
            (beam.log_prob + log_prob, row, token)
            for row, beam in enumerate(self.running, first_row)
            for token, log_prob in candidates[row]
            if log_prob > -math.inf
        ]
        for log_prob, row, token in sorted(options, key=lambda option: -option[0]):
            beam = self.running[row - first_row]
            if not self.constraints:
                yield Hypothesis((*beam.tokens, token), log_prob, row)
            elif progress := self.constraints.after(beam.progress, token):
                met = self.constraints.met(progress)
                yield Hypothesis((*beam.tokens, token), log_prob, row, progress, met)

    def _has_ended(self, hypothesis: Hypothesis) -> bool:
        return len(hypothesis.tokens) == self.limit or self._stops(hypothesis.tokens)

    def _stops(self, tokens: Sequence[int]) -> bool:
        return tokens[-1] in self._stop_ids or bool(self._has_strayed and self._has_strayed(tokens))


def search(
    model: Any,
    prompts: Sequence[Sequence[int]],
    searches: Sequence[BeamSearch],
    guard: Guard | None = None,
) -> list[Output]:
    """Run one search for each prompt, all in one batch."""
    room = max(one.limit for one in searches), max(one.beams for one in searches)
    batch: Any
    if model.config.model_type in tree.MODEL_TYPES:
        batch = tree.TreeBatch(model, prompts, *room)
    elif model.config.is_encoder_decoder:
        batch = EncodedBatch(model, prompts)
    else:
        batch = open_batch(model, prompts, *room)
    rows = [(one, hypothesis) for one in searches for hypothesis in one.running]

    def allows(row: int, token: int) -> bool:
        owner, hypothesis = rows[row]
        return owner.allows(hypothesis, token)

    while rows:
        if guard:
            batch.forbid([guard(hypothesis.tokens) for _, hypothesis in rows])
        likeliest = batch.top_allowed(max(one.width for one in searches), allows)
        wanted = batch.look_up([one.wanted(hypothesis) for one, hypothesis in rows])
        candidates = [dict.fromkeys(a + b) for a, b in zip(likeliest, wanted, strict=True)]
        first_row = 0
        for one in searches:
            if count := len(one.running):
                one.step(first_row, candidates)
                first_row += count
        rows = [(one, hypothesis) for one in searches for hypothesis in one.running]
        if rows:
            batch.advance([h.parent for _, h in rows], [h.tokens[-1] for _, h in rows])
    return [one.best() for one in searches]
