"""A rule in a beam search, and the rule that puts the stage classifier there."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor

from recipeplan.decoding.beam import BeamSearch, Rescore, ends_of
from recipeplan.decoding.core import Batch, precise
from recipeplan.decoding.layout import Transcript
from recipeplan.decoding.rules import Candidates, Guide, Rule, equation_3

_MOST = 1e30  # in place of infinity, which a later ban would turn into NaN
# These were chosen on validation. A higher cost for a missing step makes recipes ramble.
_WORDS_READ = 5  # of each step; its main verb comes early
_MISSING_STEP, _EXTRA_STEP = -1.0, -2.0  # log probabilities, in place of the guide's
_UNLIKELY = -7.0  # a token with a lower log probability is dropped unread, but for the likeliest


class RuledSearch(BeamSearch):
    """Keeps each beam as text, for the rule to read."""

    def __init__(self, text: Transcript, beams: int, width: int) -> None:
        super().__init__(beams, *ends_of(text), text.bans)
        self.width, self.texts = max(self.width, width), [text] * beams

    def fork(self, parents: list[int], tokens: list[int]) -> None:
        super().fork(parents, tokens)
        self.texts = [copy(self.texts[parent]) for parent in parents]
        for text, token in zip(self.texts, tokens, strict=True):
            text.tokens = text.tokens.copy()
            text.push(token)


def ruling(rule: Rule, guide: Callable[[], Guide]) -> Rescore:
    """The rule sees each beam as a row of its own. If it rules out all, likelihood decides."""

    def rescore(
        batch: Batch, tokens: Tensor, log_probs: Tensor, searches: list[RuledSearch]
    ) -> Tensor:
        beams = tokens.shape[1]
        rows = replace(
            batch,
            tokens=batch.tokens[:, :beams].flatten(0, 1)[:, None],
            starts=batch.starts.repeat_interleave(beams, 0),
        )
        texts = [text for one in searches for text in one.texts[:beams]]
        tokens, own = tokens.flatten(0, 1), log_probs.flatten(0, 1)
        scores = precise(rule(Candidates(tokens, own, rows, texts, tokens.cpu(), guide)))
        is_open = log_probs + batch.log_probs[:, :beams, None] > -torch.inf  # a ban holds
        scores = torch.where(is_open, scores.view_as(log_probs).clamp(max=_MOST), -torch.inf)
        return torch.where(scores.amax((1, 2), True) > -torch.inf, scores, log_probs)

    return rescore


def plan_in_beam(guide: Guide, alpha: float) -> Rule:
    """A text's scores add up to its log probability, and each step's of its planned stage.

    So each of the guide's answers about a step takes the place of the one before.
    """

    def rule(candidates: Candidates) -> Tensor:
        log_probs = precise(candidates.log_probs)
        is_likely = (log_probs >= log_probs[:, :1].clamp(max=_UNLIKELY)).tolist()
        rows = map(_changes, candidates.transcripts, candidates.host_tokens.tolist(), is_likely)
        changes = list(chain.from_iterable(rows))
        gains = log_probs.new_tensor([0 if isinstance(one, _Growth) else one for one in changes])
        if asked := {place: one for place, one in enumerate(changes) if isinstance(one, _Growth)}:
            _, after, stages = map(list, zip(*asked.values(), strict=True))
            before = [one.before or one.after for one in asked.values()]  # none may be empty
            old, new = torch.as_tensor(guide.score(before + after, stages * 2)).to(gains).chunk(2)
            gains[list(asked)] = new - old * old.new_tensor(
                [bool(g.before) for g in asked.values()]
            )
        scores: Tensor = equation_3(log_probs, gains.view_as(log_probs), alpha)
        return scores

    return rule


class _Growth(NamedTuple):
    """A step before and after a token, and its planned stage."""

    before: str
    after: str
    stage: int


def _changes(
    text: Transcript, tokens: list[int], is_likely: list[bool]
) -> Iterator[float | _Growth]:
    """What each next token adds to a text's fit to its plan, or what to ask the guide for that."""
    layout, plan, step = text.layout, text.prompt.plan, text.step
    before = text.step_with(min(layout.stop_ids))  # a stop adds nothing
    for token, is_worth_asking in zip(tokens, is_likely, strict=True):
        after = text.step_with(token)
        if token in layout.stop_ids or (
            layout.can_stray and layout.has_strayed([*text.tokens, token])
        ):
            begun = len(layout.steps(text.tokens)) if step is None else step + bool(before)
            yield _MISSING_STEP * max(0, len(plan) - begun)
        elif step is None or after == before or after.count(" ") >= _WORDS_READ:
            yield 0.0
        elif step >= len(plan):
            yield 0.0 if before else _EXTRA_STEP
        else:
            yield _Growth(before, after, plan[step]) if is_worth_asking else -_MOST
