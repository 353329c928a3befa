"""Beam search, with the results of transformers' defaults, and NeuroLogic decoding on top of it.

A plain search runs in tensors, and the host sees only the hypotheses that end. One whose rules are
about text, such as NeuroLogic, reads the device's ranking and fills its beams on the host.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice, takewhile, zip_longest
from typing import NamedTuple

import torch
from torch import Tensor

from recipeplan.decoding.constraints import Constraints, Progress
from recipeplan.decoding.core import NO_TOKEN, Batch, padded, precise, read, rule_out, select
from recipeplan.decoding.layout import Output

Rank = tuple[int, float]
Ranking = Iterable[tuple[float, float, float]]  # log probability, beam and token, likeliest first
Columns = list[list[float]]  # the same three, with a value for each beam


class Hypothesis(NamedTuple):
    tokens: tuple[int, ...] = ()
    log_prob: float = 0.0
    parent: int = 0  # the beam that it continues
    progress: Progress = Progress()
    met: int = 0  # one bit for each clause

    @property
    def rank(self) -> Rank:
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
        least: int = 0,  # tokens before it may stop
    ) -> None:
        self.beams, self.width, self.limit = beams, beams + len(stop_ids), limit
        self.constraints = constraints
        self.running = [Hypothesis()]
        self.finished: list[Hypothesis] = []
        self._choices: list[Columns] = []  # of a plain search, at each token
        self.stop_ids, self._has_strayed, self.least = stop_ids, has_strayed, least

    @property
    def done(self) -> bool:
        return not self.running

    @property
    def has_bans(self) -> bool:
        return bool(self.constraints and self.constraints.has_bans)

    def can_stop(self, best: Rank) -> bool:
        """Given a full set of finished hypotheses, and the rank of the best running one."""
        return best <= self.finished[-1].rank

    def wanted(self, hypothesis: Hypothesis) -> list[int]:
        """Next tokens to consider besides the likeliest."""
        return []

    def order(self, pool: Iterator[Hypothesis]) -> Iterator[Hypothesis]:
        """The continuations, which come likeliest first, in the order that fills the beam."""
        return pool

    def allows(self, hypothesis: Hypothesis, token: int) -> bool:
        return not self.constraints or bool(self.constraints.after(hypothesis.progress, token))

    def step(self, ranking: Ranking) -> None:
        pool = self.order(self._continuations(ranking))
        running, ended = list[Hypothesis](), list[Hypothesis]()
        for hypothesis in islice(pool, self.beams):
            (ended if self._has_ended(hypothesis) else running).append(hypothesis)
        others = (hypothesis for hypothesis in pool if not self._has_ended(hypothesis))
        self.running = running + list(islice(others, self.beams - len(running)))
        self.finish(ended, max((hypothesis.rank for hypothesis in self.running), default=None))

    def advance(self, running: Columns, ended: Columns) -> None:
        """In place of `step`, with what the device has chosen. A text is traced when it ends."""
        finished = []
        if ended[0][0] > -math.inf:
            for log_prob, parent, token in zip(*ended, strict=True):
                if log_prob > -math.inf:
                    finished.append(Hypothesis((*self._traced(int(parent)), int(token)), log_prob))
        self._choices.append(running)
        best = running[0][0] / len(self._choices)
        if finished or len(self.finished) == self.beams or best == -math.inf:
            self.finish(finished, (0, best) if best > -math.inf else None)

    def _traced(self, beam: int) -> list[int]:
        found = []
        for _, parents, tokens in reversed(self._choices):
            found.append(int(tokens[beam]))
            beam = int(parents[beam])
        return found[::-1]

    def finish(self, ended: list[Hypothesis], best: Rank | None) -> None:
        """``best`` is the rank of the best hypothesis that goes on, if any does."""
        ranked = sorted(self.finished + ended, key=lambda h: h.rank, reverse=True)
        self.finished = ranked[: self.beams]
        if best is None or (len(self.finished) == self.beams and self.can_stop(best)):
            self.running = []

    def settled(self) -> Sequence[int]:
        """The tokens that the output is sure to start with."""
        texts: list[Sequence[int]] = [h.tokens for h in self.running]
        if self._choices:
            texts = list(map(self._traced, range(len(self._choices[-1][0]))))
        places = zip(*texts, *(h.tokens for h in self.finished), strict=False)
        return [place[0] for place in takewhile(lambda place: len(set(place)) == 1, places)]

    def output(self) -> Output:
        """The best finished hypothesis."""
        tokens = list(self.finished[0].tokens)
        truncated = not self._stops(tokens)
        tokens = tokens if truncated else tokens[:-1]
        return Output(self.constraints.trimmed(tokens) if self.constraints else tokens, truncated)

    def _continuations(self, ranking: Ranking) -> Iterator[Hypothesis]:
        for log_prob, parent, choice in takewhile(lambda one: one[0] > -math.inf, ranking):
            row, token = int(parent), int(choice)
            beam = self.running[row]
            if len(beam.tokens) < self.least and token in self.stop_ids:
                continue
            if not self.constraints:
                yield Hypothesis((*beam.tokens, token), log_prob, row)
            elif progress := self.constraints.after(beam.progress, token):
                met = self.constraints.met(progress)
                yield Hypothesis((*beam.tokens, token), log_prob, row, progress, met)

    def _has_ended(self, hypothesis: Hypothesis) -> bool:
        return len(hypothesis.tokens) == self.limit or self._stops(hypothesis.tokens)

    def _stops(self, tokens: Sequence[int]) -> bool:
        return tokens[-1] in self.stop_ids or bool(self._has_strayed and self._has_strayed(tokens))


def by_beams(batch: Batch, log_probs: Tensor, searches: list[BeamSearch]) -> tuple[Tensor, Tensor]:
    """One step of every plain search: the beams that go on, and their next tokens."""
    search = searches[0]  # they differ only in their limits
    values, tokens = log_probs.topk(min(search.width, log_probs.shape[2]))
    sums = precise(values) + batch.log_probs[:, : log_probs.shape[1], None]
    sums, parents, tokens = select(sums, tokens, sums[0].numel())  # [recipes, candidates]
    lengths = batch.lengths[:, :1] + 1 - batch.starts  # of the outputs, with the candidate
    limits = lengths.new_tensor([[one.limit] for one in searches])
    stops = (tokens[..., None] == tokens.new_tensor(list(search.stop_ids))).any(2)
    is_allowed = (sums > -torch.inf) & ~(stops & (lengths <= search.least))
    ends = stops | (lengths == limits)
    finishes = is_allowed & ends & (is_allowed.cumsum(1) <= search.beams)

    def best(among: Tensor) -> Tensor:
        """[recipes, 3, beams]: log probabilities, parents and tokens."""
        own = torch.where(among, sums, -torch.inf)[..., None]
        found, places, chosen = select(own, tokens[..., None], search.beams)
        return torch.stack([found, parents.gather(1, places), chosen], 1)

    running = best(is_allowed & ~ends)
    found = read(batch, torch.stack([running, best(finishes)], 1)).tolist()
    for one, (going, ended) in zip(searches, found, strict=True):
        one.advance(going, ended)
    batch.log_probs = running[:, 0]
    return running[:, 1].long(), running[:, 2].long()


def by_text(batch: Batch, log_probs: Tensor, searches: list[BeamSearch]) -> tuple[Tensor, Tensor]:
    """The same for searches that must see each hypothesis's text."""
    beams = log_probs.shape[1]
    tokens, values = _candidates(log_probs, searches)
    so_far = [[h.log_prob for h in one.running] for one in searches]
    so_far = [row + [-math.inf] * (beams - len(row)) for row in so_far]
    sums = precise(values)
    sums += sums.new_tensor(so_far)[..., None]
    ranked = select(sums, tokens, beams * tokens.shape[2])
    found = read(batch, torch.stack([part.to(sums.dtype) for part in ranked], 1)).tolist()
    for one, ranking in zip(searches, found, strict=True):
        one.step(zip(*ranking, strict=True))
    parents = padded([[h.parent for h in one.running] or [0] for one in searches], 0)
    chosen = padded([[h.tokens[-1] for h in one.running] or [0] for one in searches], 0)
    return parents.to(tokens.device), chosen.to(tokens.device)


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


class PhraseTable:
    """Which tokens would start or continue a wanted phrase."""

    def __init__(self, spellings: Iterable[Iterable[Sequence[int]]]) -> None:
        """``spellings`` holds, for each clause, the tokens of each of its phrases."""
        # the start of a phrase -> the token that goes on with it -> the clauses that it serves
        self._next: dict[tuple[int, ...], dict[int, int]] = defaultdict(lambda: defaultdict(int))
        for index, phrases in enumerate(spellings):
            for phrase in phrases:
                for length, token in enumerate(phrase):
                    self._next[tuple(phrase[:length])][token] |= 1 << index
        self._longest_start = max(map(len, self._next), default=0)

    def after(self, tokens: Sequence[int], met: int) -> list[int]:
        """The tokens that serve a clause whose bit is not set in ``met``."""
        recent = tuple(tokens[-self._longest_start :]) if self._longest_start else ()
        return sorted(
            {
                token
                for start in range(len(recent) + 1)
                for token, clauses in self._next.get(recent[start:], {}).items()
                if clauses & ~met
            }
        )


class NeuroLogic(BeamSearch):
    """Lu et al. (2021): beam search that keeps room for the clauses that are not yet met."""

    def __init__(
        self,
        beams: int,
        limit: int,
        stop_ids: Collection[int],
        constraints: Constraints,
        spellings: Sequence[Iterable[Sequence[int]]],  # the tokens of each clause's phrases
        has_strayed: Callable[[Sequence[int]], bool] | None = None,
        keep_likeliest: int = 50,
        clauses_behind: int = 2,
    ) -> None:
        super().__init__(beams, limit, stop_ids, constraints, has_strayed)
        self._keep_likeliest, self._clauses_behind = keep_likeliest, clauses_behind
        self._phrases = PhraseTable(spellings)

    def wanted(self, hypothesis: Hypothesis) -> list[int]:
        """Every token that starts or continues an unmet phrase."""
        return self._phrases.after(hypothesis.tokens, hypothesis.met)

    def order(self, pool: Iterator[Hypothesis]) -> Iterator[Hypothesis]:
        """Prune, group by the set of clauses met, and take from the groups in turn."""
        likely = list(islice(pool, self._keep_likeliest))
        enough = max(h.met.bit_count() for h in likely) - self._clauses_behind
        groups: dict[int, list[Hypothesis]] = defaultdict(list)
        for hypothesis in likely:
            if hypothesis.met.bit_count() >= enough:
                groups[hypothesis.met].append(hypothesis)
        return (h for turn in zip_longest(*groups.values()) for h in turn if h)
