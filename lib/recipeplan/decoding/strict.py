"""Strict decoding: exactly one sentence for each stage of the plan."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from recipeplan.decoding.batch import Kept, open_batch
from recipeplan.decoding.constraints import Constraints
from recipeplan.decoding.drafts import CONTINUATIONS, Draft, StepSearch, Weights
from recipeplan.decoding.guidance import Guide, Step
from recipeplan.decoding.layout import Layout

MIN_STEP_TOKENS, MAX_STEP_TOKENS = 12, 64  # of a step's room, with the break that precedes it
_LAST_STEP_CUE = "Finally,"  # only the model sees it; nothing else tells it to finish the dish

Move = tuple[int | Kept, int]  # a row of the batch, and the token that it takes next


class StrictSearch:
    """One recipe. The model writes the sentences, and the breaks between them are put in."""

    def __init__(
        self,
        plan: Sequence[int],
        limit: int,
        beams: int,
        alpha: float,
        weights: Weights,
        layout: Layout,
        rules: Guide,
        bans: Constraints | None = None,
    ) -> None:
        self.plan, self.beams, self.steps = plan, beams, list[str]()
        self._layout, self._rules, self._bans = layout, rules, bans
        self._alpha, self._weights, self._tokens_left = alpha, weights, limit
        self.finished: list[StepSearch] = []
        self._break: list[int] = []  # the tokens of it that are still to be fed
        self._step = self._next_step()
        self.rows = 1

    @property
    def step(self) -> StepSearch | None:
        """None during a break, and at the end."""
        return None if self._break or not self.rows else self._step

    def moves(self, first_row: int) -> list[Move]:
        """How its rows go on, after its step search has had its turn."""
        moves: list[Move] = []
        if self._break:
            moves = [(first_row, self._break.pop(0))]
        elif self.rows and self._step.running:
            moves = [(draft.row, draft.tokens[-1]) for draft in self._step.running]
        elif self.rows and self._step.best:
            moves = self._accept(*self._step.best)
        self.rows = len(moves)
        return moves

    def _accept(self, draft: Draft, row: Kept) -> list[Move]:
        self._rules.accept(Step(draft.text, self._step.stage, whole=True))
        self.steps.append(draft.text[:1].upper() + draft.text[1:])
        self.finished.append(self._step)
        self._step.best = None  # it holds a row of the cache
        self._tokens_left -= len(draft.tokens)
        if len(self.steps) == len(self.plan):
            return []
        first, *self._break = self._layout.step_break(len(self.steps) + 1, draft.tokens[-1])
        if len(self.steps) + 1 == len(self.plan):
            self._break += self._layout.phrase(_LAST_STEP_CUE)
        self._step = self._next_step(1 + len(self._break))
        return [(row, first)]

    def _next_step(self, break_tokens: int = 0) -> StepSearch:
        """A step may take twice its share of the tokens that are left, if the rest can spare it."""
        steps_left, tokens = len(self.plan) - len(self.steps), self._tokens_left
        spare = tokens - MIN_STEP_TOKENS * (steps_left - 1)
        room = min(MAX_STEP_TOKENS, 2 * tokens // steps_left, spare) - break_tokens
        self._tokens_left -= break_tokens
        stage = self.plan[len(self.steps)]
        return StepSearch(
            stage,
            room,
            self.beams,
            self._layout,
            self._rules,
            self._bans,
            self._alpha,
            self._weights,
        )


def write_strictly(
    model: Any,
    prompts: Sequence[Sequence[int]],
    searches: Sequence[StrictSearch],
    guide: Guide,
) -> list[list[str]]:
    """Each prompt's steps. The searches share every pass of the model and of the stage guide."""
    passes = (MAX_STEP_TOKENS + 1) * max(len(one.plan) for one in searches)
    batch = open_batch(model, prompts, passes, max(one.beams for one in searches))
    while True:
        starts = list(accumulate((one.rows for one in searches), initial=0))
        steps = [(one.step, row) for one, row in zip(searches, starts, strict=False) if one.step]
        tokens: list[list[int]] = [[] for _ in range(starts[-1])]
        for step, row in steps:
            tokens[row : row + len(step.running)] = map(step.wanted, step.running)
        likeliest, wanted = batch.top(CONTINUATIONS), batch.look_up(tokens)

        for step, row in steps:
            step.propose(batch, row, likeliest, wanted)
        while asked := [(step, draft) for step, _ in steps for draft in step.questions()]:
            fits = guide.score([Step(draft.text, step.stage, draft.whole) for step, draft in asked])
            for (step, draft), fit in zip(asked, fits, strict=True):
                step.answer(draft, fit)
        for step, _ in steps:
            step.select(batch)

        moves = [
            move for one, row in zip(searches, starts, strict=False) for move in one.moves(row)
        ]
        if not moves:
            return [one.steps for one in searches]
        batch.advance([parent for parent, _ in moves], [token for _, token in moves])
