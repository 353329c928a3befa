"""A beam search for one step of one stage, which ends in a choice among whole sentences."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Protocol

from torch import Tensor

from recipeplan.decoding.constraints import Constraints, Progress
from recipeplan.decoding.guidance import Guide, equation_3
from recipeplan.decoding.layout import Layout

CONTINUATIONS = 8
_OPENINGS = 300  # first tokens to try: a stage's verbs are often not among the likeliest
_SCORED_AT_ONCE = 16
_SETTLED = math.log(0.97)  # a draft that fits this well is not scored again until it is whole
_WINDING_DOWN = 12  # in a step's last tokens, each one costs more than the one before
_PAID_TOKENS = 24
_REMEMBERED = 6


WAITING = -1  # the beam that holds a search's best whole draft


class Candidate(NamedTuple):
    token: int
    log_prob: float


class Weights(Protocol):
    """In nats, like the log probabilities that they meet."""

    @property
    def token(self) -> float: ...
    @property
    def margin(self) -> float: ...
    @property
    def least_log_prob(self) -> float: ...


class Draft(NamedTuple):
    tokens: tuple[int, ...] = ()
    text: str = ""
    log_prob: float = 0.0
    reward: float = 0.0
    fit: float = -math.inf  # the stage's log probability, when the stage guide last read it
    progress: Progress = Progress()
    row: int = 0  # the beam that it continues, or its own once it is whole
    whole: bool = False

    @property
    def needs_scoring(self) -> bool:
        return self.whole or self.fit < _SETTLED


@dataclass
class StepSearch:
    stage: int
    room: int  # in tokens
    beams: int  # each whole draft takes one away
    layout: Layout
    rules: Guide  # about all but the stage; it knows the recipe and its earlier steps
    bans: Constraints | None
    alpha: float  # as in Equation 3
    weights: Weights

    def __post_init__(self) -> None:
        self.running = [Draft()]
        self.best: Draft | None = None
        self._waiting: list[Draft] = []  # for the stage guide, most promising first
        self._scored: list[Draft] = []
        self.rounds: list[list[tuple[Draft, float]]] = []  # each token's best drafts, scored
        self._full_stop = self.layout.phrase("a.")[-1]

    def score(self, draft: Draft) -> float:
        alpha, length = min(self.alpha, 0.99), len(draft.tokens)
        fit = draft.fit if draft.fit > -math.inf else 0.0
        overrun = max(0, length - max(self.room - _WINDING_DOWN, self.room // 2))
        return (
            equation_3(draft.log_prob, fit, alpha) / (1 - alpha)  # in the model's own nats
            + self.weights.token * min(length, _PAID_TOKENS)
            + draft.reward
            - overrun**2 / 4
        )

    def wanted(self, draft: Draft) -> list[int]:
        """Next tokens to consider besides the likeliest."""
        if not draft.tokens:
            return []
        return [self._full_stop, *self.layout.stop_ids, *self.rules.wanted(draft.tokens)]

    def propose(
        self,
        log_probs: Tensor,  # [beams, vocabulary]
        likeliest: Sequence[list[Candidate]],
        wanted: Sequence[list[Candidate]],
    ) -> None:
        """Gather the running drafts that are whole, and the best continuations of the others."""
        whole, growing = list[Draft](), list[Draft]()
        for row, draft in enumerate(self.running):
            if self._is_whole(draft, likeliest[row][0].token):
                stops = (c for c in wanted[row] if c.token in self.layout.stop_ids)
                reward = self._reward(draft.text, True, sum(math.exp(c.log_prob) for c in stops))
                is_forced = reward == -math.inf  # by the end of its room
                whole.append(
                    draft._replace(
                        row=row, whole=True, reward=draft.reward if is_forced else reward
                    )
                )
            elif draft.tokens:
                floor = min(self.weights.least_log_prob, likeliest[row][0].log_prob - 1)
                options = dict.fromkeys(likeliest[row] + wanted[row])
                plausible = (c for c in options if c.log_prob > floor or c.token == self._full_stop)
                growing += self._extended(draft, row, plausible)
            else:
                growing += self._extended(draft, row, _ranked(log_probs[row], _OPENINGS))
        if not (whole or growing or self.best):
            growing = self._way_out(log_probs[0])
        size = 2 * self.beams if self.running[0].tokens else _OPENINGS
        pool = whole + sorted(growing, key=self.score, reverse=True)[:size]
        self._waiting = [draft for draft in pool if draft.needs_scoring]
        self._scored = [draft for draft in pool if not draft.needs_scoring]

    def questions(self) -> list[Draft]:
        """The next drafts for the stage guide, without openings that cannot enter the beam."""
        scores = sorted(map(self.score, self._scored), reverse=True)
        if scores and not self.running[0].tokens:
            to_beat = max([scores[0] - self.weights.margin, *scores[self.beams - 1 : self.beams]])
            self._waiting = [draft for draft in self._waiting if self.score(draft) > to_beat]
        asked, self._waiting = self._waiting[:_SCORED_AT_ONCE], self._waiting[_SCORED_AT_ONCE:]
        return asked

    def answer(self, draft: Draft, fit: float) -> None:
        self._scored.append(draft._replace(fit=fit))

    def select(self) -> None:
        ranked = sorted(self._scored, key=self.score, reverse=True)
        self.rounds.append([(draft, self.score(draft)) for draft in ranked[:_REMEMBERED]])
        for draft in (draft for draft in ranked if draft.whole):
            self.beams -= 1
            if not self.best or self.score(draft) > self.score(self.best):
                self.best = draft
        leaders = ranked[:1] + ([self.best] if self.best else [])
        enough = max(map(self.score, leaders)) - self.weights.margin
        self.running = [d for d in ranked if not d.whole and self.score(d) >= enough][: self.beams]

    def _is_whole(self, draft: Draft, likeliest: int) -> bool:
        if len(draft.tokens) == self.room:
            return True
        is_decimal = draft.text[-2:-1].isdigit() and self.layout.spelling([likeliest])[:1].isdigit()
        return draft.text.endswith((".", "!")) and not is_decimal and self._may_end(draft)

    def _reward(self, text: str, whole: bool = False, stop_probability: float = 0.0) -> float:
        if whole:
            return self.rules.score_whole(text, self.stage, stop_probability)
        return float(self.rules.score([text], [self.stage])[0])

    def _may_end(self, draft: Draft) -> bool:
        is_clear = not self.bans or self.bans.may_end(draft.progress)
        return is_clear and self._reward(draft.text, whole=True) > -math.inf

    def _extended(
        self, draft: Draft, row: int, options: Iterable[Candidate], lenient: bool = False
    ) -> Iterator[Draft]:
        left = self.room - len(draft.tokens)
        for token, log_prob in options:
            tokens = (*draft.tokens, token)
            progress = self.bans.after(draft.progress, token) if self.bans else draft.progress
            if progress is None or (left == 1 and token != self._full_stop):
                continue
            words, line_break, _ = self.layout.spelling([token]).partition("\n")
            if line_break and not words.rstrip().endswith((".", "!")):  # ".\n" can be one token
                continue
            text = self.layout.text(tokens)
            new = Draft(tokens, text, draft.log_prob + log_prob, 0.0, draft.fit, progress, row)
            # With one token left, a full stop must be able to follow.
            if (reward := self._reward(text)) > -math.inf and (left > 2 or self._may_end(new)):
                yield new._replace(reward=reward)
            elif lenient:
                yield new

    def _way_out(self, log_probs: Tensor) -> list[Draft]:
        """Any token that the best draft can take; failing that, the rules are set aside."""
        draft, every = self.running[0], _ranked(log_probs, len(log_probs))
        found = list(islice(self._extended(draft, 0, every), 1))
        return found or list(islice(self._extended(draft, 0, every, True), 1))


def _ranked(log_probs: Tensor, count: int) -> list[Candidate]:
    best = log_probs.topk(min(count, len(log_probs)))
    return list(map(Candidate, best.indices.tolist(), best.values.tolist()))
