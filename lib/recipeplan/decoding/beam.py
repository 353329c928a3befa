"""The one beam search. Plain, it gives the results of transformers' defaults.

The device ranks the continuations and fills the beams, and the host reads the outcome once a token.
Bans, rules and layouts that can stray are about text, so they cost one more read each.
"""

import math
from collections.abc import Callable, Collection, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import torch
from torch import Tensor

from recipeplan.decoding.constraints import Constraints, Progress
from recipeplan.decoding.core import Batch, precise, read, rule_out
from recipeplan.decoding.layout import Output, Transcript

# From each beam's likeliest tokens and their log probabilities: what each adds to its beam's score.
Rescore = Callable[[Batch, Tensor, Tensor, list[Any]], Tensor]


class Hypothesis(NamedTuple):
    """A text that has ended."""

    tokens: tuple[int, ...]  # with the stop token
    log_prob: float  # or the sum of a rule's scores
    met: int  # how many of NeuroLogic's clauses
    truncated: bool = False


class Pool(NamedTuple):
    """Continuations of the beams. Each field is [recipes, continuations]."""

    scores: Tensor  # of the whole text; minus infinity in a place that is empty
    parents: Tensor  # the beams that they continue
    tokens: Tensor
    ranks: Tensor  # of each token among its beam's, from 0
    ends: Tensor
    met: Tensor
    notes: Tensor  # [recipes, continuations, 2]: see `Batch`

    def take(self, places: Tensor) -> "Pool":
        recipes = torch.arange(len(places), device=places.device)[:, None]
        return Pool(*(field[recipes, places] for field in self))

    def first(self, among: Tensor, count: int) -> "Pool":
        """The first ``count`` of those that a mask marks."""
        so_far = (among & (self.scores > -torch.inf)).cumsum(1)
        wanted = torch.arange(1, min(count, so_far.shape[1]) + 1, device=so_far.device)
        places = torch.searchsorted(so_far, wanted.repeat(len(so_far), 1))
        found = self.take(places.clamp(max=so_far.shape[1] - 1))
        return found._replace(scores=found.scores.masked_fill(wanted > so_far[:, -1:], -torch.inf))


class BeamSearch:
    """One prompt's running and finished texts. The searches of a batch have the same settings."""

    def __init__(
        self,
        beams: int,
        limit: int,
        stop_ids: Collection[int],
        has_strayed: Callable[[Sequence[int]], bool] | None = None,  # its last token acts as a stop
        bans: Constraints | None = None,
    ) -> None:
        self.beams, self.limit, self.stop_ids = beams, limit, stop_ids
        self.width = beams + len(stop_ids)  # tokens for each beam; so many always fill the beams
        self.kept = beams  # the finished texts that contend
        self.has_bans, self.has_strayed, self.done = bool(bans), has_strayed, False
        self.running: list[tuple[int, ...]] = [()] * beams
        self.finished: list[Hypothesis] = []  # best first
        self._bans, self._progress = bans, [Progress()] * beams

    def score(self, log_prob: float, length: int) -> float:
        """What texts of unlike lengths are compared by."""
        return log_prob / length

    def can_stop(self, best: float) -> bool:
        """Given that enough texts have ended, and the `score` of the best running one."""
        last = self.finished[self.kept - 1]
        return best <= self.score(last.log_prob, len(last.tokens))

    def allows(self, beam: int, token: int) -> bool:
        return not self._bans or self._bans.after(self._progress[beam], token) is not None

    def order(self, batch: Batch, pool: Pool, searches: list[Any]) -> Pool:
        """A whole batch's continuations, which come best first, in the order that fills beams."""
        return pool

    def fork(self, parents: list[int], tokens: list[int]) -> None:
        """Beam i becomes the old beam ``parents[i]``, and one more token."""
        moves = list(zip(parents, tokens, strict=True))
        self.running = [(*self.running[parent], token) for parent, token in moves]
        if bans := self._bans:  # only an empty place can hold a banned token
            self._progress = [bans.after(self._progress[p], t) or Progress() for p, t in moves]

    def advance(self, scores: list[list[float]], moves: list[list[list[int]]]) -> None:
        """Both hold the texts that go on, and then those that end. See `by_beams`."""
        (running, ended), ((parents, tokens, met), endings) = scores, moves
        if ended[0] > -math.inf:
            last = zip(ended, *endings, strict=True)
            self._finish([Hypothesis((*self.running[p], t), s, m) for s, p, t, m in last])
        self.fork(parents, tokens)
        length = len(self.running[0])
        self.done = running[0] == -math.inf or (
            len(self.finished) >= self.kept and self.can_stop(self.score(max(running), length))
        )
        if length == self.limit and not self.done:
            self.done, cut = True, zip(self.running, running, met, strict=True)
            self._finish([Hypothesis(*one, truncated=True) for one in cut])

    def _finish(self, ended: list[Hypothesis]) -> None:
        self.finished += (one for one in ended if one.log_prob > -math.inf)
        self.finished.sort(key=lambda one: -self.score(one.log_prob, len(one.tokens)))

    def settled(self) -> Sequence[int]:
        """The tokens that the output is sure to start with."""
        places = zip(*self.running, *(h.tokens for h in self.finished[: self.kept]), strict=False)
        return [place[0] for place in takewhile(lambda place: len(set(place)) == 1, places)]

    def output(self, chosen: Hypothesis | None = None) -> Output:
        """By default, the best of the finished texts that meet the most clauses."""
        chosen = chosen or max(self.finished[: self.kept], key=lambda one: one.met)
        tokens = list(chosen.tokens if chosen.truncated else chosen.tokens[:-1])
        return Output(self._bans.trimmed(tokens) if self._bans else tokens, chosen.truncated)


def ends_of(text: Transcript) -> tuple[int, Collection[int], Any]:
    """The arguments of `BeamSearch` that say where a recipe ends."""
    layout = text.layout
    return text.prompt.limit, layout.stop_ids, layout.has_strayed if layout.can_stray else None


def by_beams(
    batch: Batch, log_probs: Tensor, searches: list[Any], rescore: Rescore | None = None
) -> tuple[Tensor, Tensor]:
    """One step of every search: the beams that go on, and their next tokens.

    A text ends only from among the first beam's worth of the pool. The others fill the beam.
    """
    search: BeamSearch = searches[0]
    pool = search.order(batch, _pool(batch, log_probs, searches, rescore), searches)
    is_early = (pool.scores > -torch.inf).cumsum(1) <= search.beams
    running = pool.first(~pool.ends, search.beams)
    ended = pool.first(pool.ends & is_early, search.beams)
    fields = [torch.stack([p.scores, p.parents, p.tokens, p.met], 1) for p in (running, ended)]
    found = read(batch, torch.stack(fields, 1))  # [recipes, 2, 4, beams]
    scores, moves = found[:, :, 0].numpy(), found[:, :, 1:].long().numpy()
    for one, own_scores, own_moves in zip(searches, scores, moves, strict=True):
        one.advance(own_scores.tolist(), own_moves.tolist())  # all at once would wake the collector
    batch.log_probs, batch.notes = running.scores, running.notes
    return running.parents, running.tokens


def _pool(
    batch: Batch, log_probs: Tensor, searches: list[BeamSearch], rescore: Rescore | None
) -> Pool:
    """Each beam's likeliest continuations, best first. The earlier beam wins a tie."""
    search, (_, beams, vocabulary) = searches[0], log_probs.shape
    width = min(search.width, vocabulary)
    if any(one.has_bans for one in searches):
        rule_out(log_probs, width, lambda row, t: searches[row // beams].allows(row % beams, t))
    values, tokens = log_probs.topk(width)  # [recipes, beams, width]
    ends = (tokens[..., None] == tokens.new_tensor(list(search.stop_ids))).any(3)
    if has_strayed := search.has_strayed:
        texts = (text for one in searches for text in one.running[:beams])
        rows = zip(texts, tokens.flatten(0, 1).tolist(), strict=True)
        strays = [[has_strayed((*text, token)) for token in row] for text, row in rows]
        ends |= ends.new_tensor(strays).view_as(ends)
    values = rescore(batch, tokens, values, searches) if rescore else values
    sums = precise(values) + batch.log_probs[:, :beams, None]
    scores, places = sums.flatten(1).sort(descending=True, stable=True)
    tokens, ends = (part.flatten(1).gather(1, places) for part in (tokens, ends))
    notes = tokens.new_zeros(1).expand(*tokens.shape, 2)
    return Pool(scores, places // width, tokens, places % width, ends, notes[..., 0], notes)
