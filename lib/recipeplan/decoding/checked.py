"""Checked decoding: a beam search that stays with the model's choice until a step goes wrong.

Drafts fork freely where a step opens, and at a cost inside one. A guide checks each step's text. If
there is a plan, a step is one sentence, and another guide checks its stage. The model decides when
to stop.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from operator import eq
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from recipeplan.decoding.constraints import Constraints, Progress
from recipeplan.decoding.core import Batch, read
from recipeplan.decoding.guidance import Guide, equation_3
from recipeplan.decoding.layout import Layout
from recipeplan.decoding.loop import Choose
from recipeplan.decoding.tensors import padded, precise

_LIKELIEST, _OPENINGS = 6, 200  # a stage's verbs are often far from the likeliest first words
_SURE = math.log(0.97)  # a step that fits its stage this well is not read again until it is whole
_ASKED_AT_ONCE = 12
_LONGEST_STEP = 128  # tokens
_FULL_STOP = re.compile(r"[.!][)\"']?$")
_LEAST, _WOULD_STOP = 1e-6, 0.3

Options = dict[int, float]  # next tokens and their log probabilities, likeliest first


class Weights(Protocol):
    """In nats, like the log probabilities that they meet."""

    @property
    def lag(self) -> int: ...
    @property
    def doubt(self) -> float: ...
    @property
    def token(self) -> float: ...
    @property
    def fork(self) -> float: ...
    @property
    def margin(self) -> float: ...


class Draft(NamedTuple):
    checks: Guide  # it has accepted `steps`
    steps: tuple[str, ...] = ()
    earned: float = 0.0  # by the tokens, and by the checks and stages of whole steps
    tokens: tuple[int, ...] = ()  # of the unfinished step, as are the next three
    text: str = ""
    reward: float = 0.0
    fit: float = -math.inf  # its stage's log probability; minus infinity until that is asked
    owed: tuple[int, ...] = ()  # the rest of a break between two steps
    would_stop: bool = False  # the model has wanted to, but the plan went on
    progress: Progress = Progress()
    parent: int = 0  # the beam that it continues, with this token
    token: int = 0


@dataclass
class CheckedSearch:
    """One recipe. Past the end of its plan, or with none, a step may be of any stage."""

    plan: Sequence[int]
    limit: int  # in new tokens
    beams: int
    alpha: float  # as in Equation 3
    weights: Weights
    layout: Layout
    checks: Guide
    bans: Constraints | None = None
    on_step: Callable[[str], None] | None = None  # gets each step as it is settled
    best: Draft | None = field(default=None, init=False)  # of those that have ended

    def __post_init__(self) -> None:
        self.running, self.truncated, self._told = [Draft(self.checks)], False, 0
        self._full_stop = self.layout.phrase("a.")[-1]
        self._pool: list[Draft] = []  # the candidates for the next turn
        self._unread: list[Draft] = []  # those that wait for the stage guide, best first

    @property
    def done(self) -> bool:
        return not self.running

    @property
    def settled(self) -> list[str]:
        """The steps that every draft has, which nothing can change any more."""
        drafts = [*self.running, *filter(None, [self.best])]
        steps = list(zip(*(draft.steps for draft in drafts), strict=False))
        count = next((n for n, same in enumerate(steps) if len(set(same)) > 1), len(steps))
        return [same[0] for same in steps[:count]]

    def stage(self, draft: Draft) -> int | None:
        return self.plan[len(draft.steps)] if len(draft.steps) < len(self.plan) else None

    def score(self, draft: Draft) -> float:
        """In the model's own nats. A stage that is not yet read counts as certain."""
        alpha, fit = min(self.alpha, 0.99), draft.fit if draft.fit > -math.inf else 0.0
        return draft.earned + draft.reward + equation_3(0, fit, alpha) / (1 - alpha)

    def wanted(self, draft: Draft) -> list[int]:
        """Next tokens to consider besides the likeliest."""
        asked = draft.checks.wanted(draft.tokens) if draft.tokens else []
        return [*draft.owed[:1], self._full_stop, *self.layout.stop_ids, *asked]

    def propose(self, likeliest: Sequence[Options], wanted: Sequence[Options]) -> None:
        self._pool, self._unread = [], []
        for row, draft in enumerate(self.running):
            draft, options = draft._replace(parent=row), likeliest[row] | wanted[row]
            if draft.owed:
                self._go_on_with_break(draft, options)
            elif self._is_whole(draft, next(iter(options))):
                self._end_step(draft, options)
            else:
                for new in self._extended(draft, likeliest[row], wanted[row]):
                    is_read = self.stage(new) is None or new.fit > _SURE
                    (self._pool if is_read else self._unread).append(new)
        self._unread.sort(key=self._at_most, reverse=True)

    def questions(self) -> list[Draft]:
        """The next drafts for the stage guide, without those that cannot enter the beam."""
        scores = sorted(map(self.score, self._pool), reverse=True) or [-math.inf]
        to_beat = max([scores[0] - self.weights.margin, *scores[self.beams - 1 : self.beams]])
        hopeful = [draft for draft in self._unread if self._at_most(draft) > to_beat]
        count = _ASKED_AT_ONCE if len(self._pool) >= self.beams else self.beams
        asked, self._unread = hopeful[:count], hopeful[count:]
        return asked

    def answer(self, draft: Draft, fit: float) -> None:
        self._pool.append(draft._replace(fit=fit))

    def select(self) -> None:
        self.limit -= 1
        ranked = sorted(self._pool, key=self.score, reverse=True)
        old = ranked[0].steps[: -self.weights.lag] if ranked else ()
        ranked = [d for d in ranked if all(map(eq, d.steps, old))][: self.beams]
        if not (ranked and self.limit) and not self.best:
            last = (ranked or self.running)[0]
            kept = self.bans.trimmed(last.tokens) if self.bans else last.tokens
            self.best = last._replace(steps=(*last.steps, *filter(None, [self.layout.text(kept)])))
            self.truncated = True
        floors = [self.score(draft) - self.weights.margin for draft in ranked[:1]]
        floor = max([*floors, self.score(self.best) if self.best else -math.inf])
        self.running = [draft for draft in ranked if self.limit and self.score(draft) > floor]
        if self.on_step:
            for step in self.settled[self._told :]:
                self._told += 1
                self.on_step(step)

    def _at_most(self, draft: Draft) -> float:
        return draft.earned + draft.reward

    def _is_whole(self, draft: Draft, likeliest: int) -> bool:
        """The model tells a sentence's end from "E. coli", by what it would write next."""
        if not _FULL_STOP.search(draft.text.rstrip()):
            return False
        after = self.layout.spelling([likeliest])
        is_numbering = after == " " and not draft.steps  # a list that runs on in one line
        goes_on = self.stage(draft) is None or draft.text.count("(") > draft.text.count(")")
        starts_anew = after[:1] == " " and after[1:2].isupper() and not goes_on
        has_ended = "\n" in self.layout.spelling(draft.tokens[-1:]) + after
        return has_ended or starts_anew or is_numbering or len(draft.tokens) >= _LONGEST_STEP

    def _extended(self, draft: Draft, likeliest: Options, wanted: Options) -> Iterator[Draft]:
        """A token costs only what it is less likely than the best, or short recipes would win."""
        is_open = not draft.tokens and self.stage(draft) is not None
        options = dict(list(likeliest.items())[:_LIKELIEST]) | wanted
        if len(draft.tokens) >= _LONGEST_STEP:
            options = {self._full_stop: 0.0}
        most, top, found = next(iter(likeliest.values())), None, list[Draft]()
        if self.plan:
            most -= self.weights.doubt * most + self.weights.token
        for token, log_prob in (*(likeliest if is_open else options).items(), *likeliest.items()):
            is_far = top is not None and log_prob < top - 1.5 * self.weights.margin
            if top is not None and not is_open and (is_far or token not in options):
                continue
            if all(token != new.token for new in found) and (new := self._with(draft, token)):
                top = log_prob if top is None else top
                found.append(new._replace(earned=draft.earned + log_prob - most))
        is_free = not draft.tokens or (self.stage(draft) is not None and draft.fit < _SURE)
        for rank, new in enumerate(sorted(found, key=self._at_most, reverse=True)):
            yield (
                new._replace(earned=new.earned - self.weights.fork) if rank and not is_free else new
            )

    def _with(self, draft: Draft, token: int) -> Draft | None:
        tokens = (*draft.tokens, token)
        text, progress = self.layout.text(tokens), self._after(draft.progress, token)
        words, line_break, _ = self.layout.spelling([token]).partition("\n")
        if progress is None or (line_break and not _FULL_STOP.search(words)):  # ".\n" is one token
            return None
        (reward,) = draft.checks.score([text], [self.stage(draft) or 0])
        new = draft._replace(
            tokens=tokens, text=text, reward=reward, progress=progress, token=token
        )
        if _FULL_STOP.search(text):  # the whole step's stage is read afresh
            new = new._replace(fit=min(new.fit, _SURE))
        return new if reward > -math.inf else None

    def _end_step(self, draft: Draft, options: Options) -> None:
        stage = self.stage(draft) or 0
        reward = draft.checks.score_whole(draft.text, stage)
        if reward == -math.inf or (self.bans and not self.bans.may_end(draft.progress)):
            return
        checks, steps = copy(draft.checks), (*draft.steps, draft.text)
        checks.accept(draft.text, stage)
        earned = self.score(draft._replace(reward=reward))
        whole = Draft(checks, steps, earned, would_stop=draft.would_stop, parent=draft.parent)
        stopping = sum(math.exp(options[token]) for token in self.layout.stop_ids)
        first, *rest = self.layout.step_break(len(steps) + 1, draft.tokens[-1])
        self._stop_or_go_on(whole._replace(token=first, owed=tuple(rest)), stopping)

    def _go_on_with_break(self, draft: Draft, options: Options) -> None:
        """After a line break, a model that will not write the next number has left its list."""
        token, *rest = draft.owed
        has_habit = len(draft.steps) > 1  # at first it may only want blank lines between steps
        stopping = 1 - math.exp(options[token]) if has_habit else 0
        self._stop_or_go_on(draft._replace(token=token, owed=tuple(rest)), stopping)

    def _stop_or_go_on(self, draft: Draft, stopping: float) -> None:
        if self.stage(draft) is not None:
            draft = draft._replace(would_stop=draft.would_stop or stopping > _WOULD_STOP)
        elif draft.would_stop:  # a model that has missed its ending does not find another
            stopping = 1
        going_on = math.log(max(1 - stopping, _LEAST))
        ended = draft.earned + draft.checks.score_end(stopping)
        if ended > (self.best.earned if self.best else -math.inf):
            self.best = draft._replace(earned=ended)
        self._pool.append(draft._replace(earned=draft.earned + going_on))

    def _after(self, progress: Progress, token: int) -> Progress | None:
        return self.bans.after(progress, token) if self.bans else progress


def with_checks(guide: Guide) -> Choose[CheckedSearch]:
    """The searches share every pass of the model and of the stage guide."""

    def choose(
        batch: Batch, log_probs: Tensor, searches: list[CheckedSearch]
    ) -> tuple[Tensor, Tensor]:
        for one, options in zip(searches, _options(batch, log_probs, searches), strict=True):
            one.propose(*options)
        while asked := [(one, draft) for one in searches for draft in one.questions()]:
            stages = [one.plan[len(draft.steps)] for one, draft in asked]
            fits = guide.score([draft.text for _, draft in asked], stages)
            fits = fits.tolist() if torch.is_tensor(fits) else fits
            for (one, draft), fit in zip(asked, fits, strict=True):
                one.answer(draft, fit)
        for one in searches:
            one.select()
        parents = padded([[draft.parent for draft in one.running] or [0] for one in searches], 0)
        tokens = padded([[draft.token for draft in one.running] or [0] for one in searches], 0)
        return parents.to(log_probs.device), tokens.to(log_probs.device)

    return choose


def _options(
    batch: Batch, log_probs: Tensor, searches: list[CheckedSearch]
) -> Iterator[tuple[list[Options], list[Options]]]:
    """The likeliest and the wanted next tokens of each search's drafts, in one read."""
    recipes, beams, vocabulary = log_probs.shape
    count, asked = min(_OPENINGS, vocabulary), [list[int]() for _ in range(recipes * beams)]
    for row, one in enumerate(searches):
        asked[row * beams : row * beams + len(one.running)] = map(one.wanted, one.running)
    more = padded(asked, 0).to(log_probs.device).unflatten(0, (recipes, beams))
    tokens = torch.cat([log_probs.topk(count).indices, more], 2)
    found = read(batch, torch.stack([precise(tokens), precise(log_probs.gather(2, tokens))]))
    ids, values = found[0].long().flatten(0, 1).tolist(), found[1].flatten(0, 1).tolist()
    for row, one in enumerate(searches):
        rows = range(row * beams, row * beams + len(one.running))
        pairs = [list(zip(ids[n], values[n], strict=True))[: count + len(asked[n])] for n in rows]
        yield [dict(own[:count]) for own in pairs], [dict(own[count:]) for own in pairs]
