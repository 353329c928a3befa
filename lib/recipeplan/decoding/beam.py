"""Beam search, with the results of transformers' defaults.

The device ranks every beam's candidates. The host reads that ranking, and keeps the ones that end.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

import torch
from torch import Tensor

from recipeplan.decoding.constraints import Constraints, Progress
from recipeplan.decoding.core import NO_TOKEN, Batch, read, select
from recipeplan.decoding.guard import Guard, rule_out
from recipeplan.decoding.layout import Output
from recipeplan.decoding.loop import Choose
from recipeplan.decoding.tensors import padded, precise

Ranking = Iterable[tuple[float, float, float]]  # log probability, beam and token, likeliest first


class Hypothesis(NamedTuple):
    tokens: tuple[int, ...] = ()
    log_prob: float = 0.0
    parent: int = 0  # the beam that it continues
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
        self.finished: list[Hypothesis] = []
        self._stop_ids, self._has_strayed = stop_ids, has_strayed

    @property
    def done(self) -> bool:
        return not self.running

    @property
    def has_bans(self) -> bool:
        return bool(self.constraints and self.constraints.has_bans)

    def is_settled(self) -> bool:
        """Given a full set of finished hypotheses: no running one ranks above the worst."""
        return all(hypothesis.rank <= self.finished[-1].rank for hypothesis in self.running)

    def wanted(self, hypothesis: Hypothesis) -> list[int]:
        """Next tokens to consider besides the likeliest."""
        return []

    def order(self, pool: Iterator[Hypothesis]) -> Iterator[Hypothesis]:
        """The continuations, which come likeliest first, in the order that fills the beam."""
        return pool

    def allows(self, hypothesis: Hypothesis, token: int) -> bool:
        return not self.constraints or bool(self.constraints.after(hypothesis.progress, token))

    def step(self, ranking: Ranking) -> None:
        pool, running = self.order(self._continuations(ranking)), list[Hypothesis]()
        for hypothesis in islice(pool, self.beams):
            (self.finished if self._has_ended(hypothesis) else running).append(hypothesis)
        self.finished = sorted(self.finished, key=lambda h: h.rank, reverse=True)[: self.beams]
        others = (hypothesis for hypothesis in pool if not self._has_ended(hypothesis))
        self.running = running + list(islice(others, self.beams - len(running)))
        if len(self.finished) == self.beams and self.is_settled():
            self.running = []

    def best(self) -> Output:
        tokens = list(self.finished[0].tokens)
        return Output(tokens[:-1], False) if self._stops(tokens) else Output(tokens, True)

    def _continuations(self, ranking: Ranking) -> Iterator[Hypothesis]:
        for log_prob, parent, choice in takewhile(lambda one: one[0] > -math.inf, ranking):
            row, token = int(parent), int(choice)
            beam = self.running[row]
            if not self.constraints:
                yield Hypothesis((*beam.tokens, token), log_prob, row)
            elif progress := self.constraints.after(beam.progress, token):
                met = self.constraints.met(progress)
                yield Hypothesis((*beam.tokens, token), log_prob, row, progress, met)

    def _has_ended(self, hypothesis: Hypothesis) -> bool:
        return len(hypothesis.tokens) == self.limit or self._stops(hypothesis.tokens)

    def _stops(self, tokens: Sequence[int]) -> bool:
        return tokens[-1] in self._stop_ids or bool(self._has_strayed and self._has_strayed(tokens))


def by_beams(guard: Guard | None = None) -> Choose[BeamSearch]:
    def choose(
        batch: Batch, log_probs: Tensor, searches: list[BeamSearch]
    ) -> tuple[Tensor, Tensor]:
        if guard:
            guard.ban(batch, log_probs)
        beams = log_probs.shape[1]
        tokens, values = _candidates(log_probs, searches)
        so_far = [[h.log_prob for h in one.running] for one in searches]
        sums = precise(values)
        sums += sums.new_tensor([row + [-math.inf] * (beams - len(row)) for row in so_far])[
            ..., None
        ]
        ranked = select(sums, tokens, beams * tokens.shape[2])
        found = read(batch, torch.stack([part.to(sums.dtype) for part in ranked], 1)).tolist()
        for one, ranking in zip(searches, found, strict=True):
            one.step(zip(*ranking, strict=True))
        parents = padded([[h.parent for h in one.running] or [0] for one in searches], 0)
        chosen = padded([[h.tokens[-1] for h in one.running] or [0] for one in searches], 0)
        return parents.to(tokens.device), chosen.to(tokens.device)

    return choose


def _candidates(log_probs: Tensor, searches: list[BeamSearch]) -> tuple[Tensor, Tensor]:
    """Each beam's likeliest tokens and then its wanted ones, with their log probabilities."""
    recipes, beams, vocabulary = log_probs.shape
    width = min(vocabulary, max(one.width for one in searches))
    rows = [
        (one, one.running[min(n, len(one.running) - 1)]) for one in searches for n in range(beams)
    ]
    if any(one.has_bans for one in searches):
        rule_out(log_probs, width, lambda row, token: rows[row][0].allows(rows[row][1], token))
    values, tokens = log_probs.topk(width)
    if not any(wanted := [one.wanted(hypothesis) for one, hypothesis in rows]):
        return tokens, values
    more = padded(wanted, NO_TOKEN).to(tokens.device).view(recipes, beams, -1)
    is_new = (more != NO_TOKEN) & (more[..., None] != tokens[:, :, None]).all(3)
    more_values = torch.where(is_new, log_probs.gather(2, more.clamp(min=0)), -torch.inf)
    return torch.cat([tokens, more], 2), torch.cat([values, more_values], 2)
