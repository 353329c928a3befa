"""A beam search for one step of one stage, which ends in a choice among whole sentences."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Protocol

from recipeplan.decoding.batch import Batch, Candidate, Kept
from recipeplan.decoding.constraints import Constraints, Progress
from recipeplan.models.layout import Layout

CONTINUATIONS = 8
_OPENINGS = 300  # first tokens to try: a stage's verbs are often not among the likeliest
_SCORED_AT_ONCE = 16
_SETTLED = math.log(0.97)  # a draft that fits this well is not scored again until it is whole
_WINDING_DOWN = 12  # in a step's last tokens, each one costs more than the one before
_PAID_TOKENS = 24
_REMEMBERED = 6

# In nats, like the log probabilities that they meet.
_TOKEN_REWARD = 0.45  # or the shortest sentence would always win
_MARGIN = 5.0  # a draft this far behind the best is dropped
_LEAST_LOG_PROB = -8.0  # no reward buys a token that the model finds absurd


class Critic(Protocol):
    """Judges drafts as text, knowing the recipe and its earlier steps."""

    def permits(self, text: str, whole: bool) -> bool: ...
    def merit(self, text: str, stage: int) -> float: ...
    def ending(self, stop_probability: float) -> float: ...
    def wanted(self, tokens: Sequence[int]) -> list[int]: ...
    def accept(self, text: str, stage: int) -> None: ...


class Draft(NamedTuple):
    tokens: tuple[int, ...] = ()
    text: str = ""
    log_prob: float = 0.0
    merit: float = 0.0
    fit: float = -math.inf  # the stage's log probability, when the scorer last read it
    progress: Progress = Progress()
    row: int = 0  # of the batch: the one that it continues, or its own once it is whole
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
    critic: Critic
    bans: Constraints | None
    alpha: float  # as in Equation 3

    def __post_init__(self) -> None:
        self.running = [Draft()]
        self.best: tuple[Draft, Kept] | None = None
        self._waiting: list[Draft] = []  # for the scorer, most promising first
        self._scored: list[Draft] = []
        self.rounds: list[list[tuple[Draft, float]]] = []  # each token's best drafts, scored
        self._full_stop = self.layout.phrase("a.")[-1]

    def score(self, draft: Draft) -> float:
        stage_weight, length = self.alpha / max(1 - self.alpha, 0.01), len(draft.tokens)
        overrun = max(0, length - max(self.room - _WINDING_DOWN, self.room // 2))
        return (
            draft.log_prob
            + stage_weight * (draft.fit if draft.fit > -math.inf else 0.0)
            + _TOKEN_REWARD * min(length, _PAID_TOKENS)
            + draft.merit
            - overrun**2 / 4
        )

    def wanted(self, draft: Draft) -> list[int]:
        """Next tokens to consider besides the likeliest."""
        if not draft.tokens:
            return []
        return [self._full_stop, *self.layout.stop_ids, *self.critic.wanted(draft.tokens)]

    def propose(
        self,
        batch: Batch,
        first_row: int,
        likeliest: Sequence[list[Candidate]],
        wanted: Sequence[list[Candidate]],
    ) -> None:
        """Gather the running drafts that are whole, and the best continuations of the others."""
        whole, growing = list[Draft](), list[Draft]()
        for row, draft in enumerate(self.running, first_row):
            if self._is_whole(draft, likeliest[row][0].token):
                stops = (c for c in wanted[row] if c.token in self.layout.stop_ids)
                ending = self.critic.ending(sum(math.exp(c.log_prob) for c in stops))
                whole.append(draft._replace(row=row, whole=True, merit=draft.merit + ending))
            elif draft.tokens:
                floor = min(_LEAST_LOG_PROB, likeliest[row][0].log_prob - 1)
                options = dict.fromkeys(likeliest[row] + wanted[row])
                plausible = (c for c in options if c.log_prob > floor or c.token == self._full_stop)
                growing += self._extended(draft, row, plausible)
            else:
                growing += self._extended(draft, row, islice(batch.ranked(row), _OPENINGS))
        if not (whole or growing or self.best):
            growing = self._way_out(batch, first_row)
        size = 2 * self.beams if self.running[0].tokens else _OPENINGS
        pool = whole + sorted(growing, key=self.score, reverse=True)[:size]
        self._waiting = [draft for draft in pool if draft.needs_scoring]
        self._scored = [draft for draft in pool if not draft.needs_scoring]

    def questions(self) -> list[Draft]:
        """The next few drafts for the scorer. An opening that cannot enter the beam is skipped."""
        scores = sorted(map(self.score, self._scored), reverse=True)
        if scores and not self.running[0].tokens:
            to_beat = max([scores[0] - _MARGIN, *scores[self.beams - 1 : self.beams]])
            self._waiting = [draft for draft in self._waiting if self.score(draft) > to_beat]
        asked, self._waiting = self._waiting[:_SCORED_AT_ONCE], self._waiting[_SCORED_AT_ONCE:]
        return asked

    def answer(self, draft: Draft, fit: float) -> None:
        self._scored.append(draft._replace(fit=fit))

    def select(self, batch: Batch) -> None:
        ranked = sorted(self._scored, key=self.score, reverse=True)
        self.rounds.append([(draft, self.score(draft)) for draft in ranked[:_REMEMBERED]])
        for draft in (draft for draft in ranked if draft.whole):
            self.beams -= 1
            if not self.best or self.score(draft) > self.score(self.best[0]):
                self.best = draft, batch.keep(draft.row)
        leaders = ranked[:1] + ([self.best[0]] if self.best else [])
        enough = max(map(self.score, leaders)) - _MARGIN
        self.running = [d for d in ranked if not d.whole and self.score(d) >= enough][: self.beams]

    def _is_whole(self, draft: Draft, likeliest: int) -> bool:
        if len(draft.tokens) == self.room:
            return True
        is_decimal = draft.text[-2:-1].isdigit() and self.layout.spelling([likeliest])[:1].isdigit()
        return draft.text.endswith((".", "!")) and not is_decimal and self._may_end(draft)

    def _may_end(self, draft: Draft) -> bool:
        is_clear = not self.bans or self.bans.may_end(draft.progress)
        return is_clear and self.critic.permits(draft.text, whole=True)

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
            if lenient or (self.critic.permits(text, False) and (left > 2 or self._may_end(new))):
                yield new._replace(merit=self.critic.merit(text, self.stage))

    def _way_out(self, batch: Batch, row: int) -> list[Draft]:
        """Any token that the best draft can take; failing that, the critic is overruled."""
        draft = self.running[0]
        found = list(islice(self._extended(draft, row, batch.ranked(row)), 1))
        return found or list(islice(self._extended(draft, row, batch.ranked(row), True), 1))
