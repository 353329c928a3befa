"""Strict decoding: exactly one sentence for each stage of the plan."""

from collections.abc import Sequence

import torch
from torch import Tensor

from recipeplan.decoding.constraints import Constraints
from recipeplan.decoding.core import Batch, read
from recipeplan.decoding.drafts import CONTINUATIONS, WAITING, Candidate, Draft, StepSearch, Weights
from recipeplan.decoding.guidance import Guide
from recipeplan.decoding.layout import Layout
from recipeplan.decoding.loop import Choose
from recipeplan.decoding.tensors import padded, precise

MIN_STEP_TOKENS, MAX_STEP_TOKENS = 12, 64  # of a step's room, with the break that precedes it
_LAST_STEP_CUE = "Finally,"  # only the model sees it; nothing else tells it to finish the dish

Move = tuple[int, int]  # a beam, and the token that it takes next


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
        self.done = False

    @property
    def step(self) -> StepSearch | None:
        """None during a break."""
        return None if self._break else self._step

    def moves(self) -> tuple[list[Move], int]:
        """How its beams go on after its step search's turn, and the beam that waits meanwhile."""
        best = self._step.best
        if self._break:
            return [(0, self._break.pop(0))], 0
        if not self._step.running:
            assert best
            return self._accept(best), 0
        self._step.best = best and best._replace(row=WAITING)
        moves = [(draft.row, draft.tokens[-1]) for draft in self._step.running]
        return moves, best.row if best else 0

    def _accept(self, draft: Draft) -> list[Move]:
        self._rules.accept(draft.text, self._step.stage)
        self.steps.append(draft.text[:1].upper() + draft.text[1:])
        self.finished.append(self._step)
        self._tokens_left -= len(draft.tokens)
        if len(self.steps) == len(self.plan):
            self.done = True
            return [(0, 0)]
        first, *self._break = self._layout.step_break(len(self.steps) + 1, draft.tokens[-1])
        if len(self.steps) + 1 == len(self.plan):
            self._break += self._layout.phrase(_LAST_STEP_CUE)
        self._step = self._next_step(1 + len(self._break))
        return [(draft.row, first)]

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


def strictly(guide: Guide) -> Choose[StrictSearch]:
    """The searches share every pass of the model and of the stage guide."""

    def choose(
        batch: Batch, log_probs: Tensor, searches: list[StrictSearch]
    ) -> tuple[Tensor, Tensor]:
        steps = {row: one.step for row, one in enumerate(searches) if one.step}
        likeliest, wanted = _candidates(batch, log_probs, steps)
        for row, step in steps.items():
            step.propose(log_probs[row], likeliest[row], wanted[row])
        while asked := [(step, draft) for step in steps.values() for draft in step.questions()]:
            fits = guide.score(
                [draft.text for _, draft in asked], [step.stage for step, _ in asked]
            )
            fits = fits.tolist() if torch.is_tensor(fits) else fits
            for (step, draft), fit in zip(asked, fits, strict=True):
                step.answer(draft, fit)
        for step in steps.values():
            step.select()

        moves, waiting = zip(*(one.moves() for one in searches), strict=True)
        parents, tokens = (padded([[move[n] for move in own] for own in moves], 0) for n in (0, 1))
        parents = torch.cat([parents, torch.tensor(waiting)[:, None]], 1) % batch.lengths.shape[1]
        return parents.to(log_probs.device), tokens.to(log_probs.device)

    return choose


def _candidates(
    batch: Batch, log_probs: Tensor, steps: dict[int, StepSearch]
) -> tuple[dict[int, list[list[Candidate]]], ...]:
    """The likeliest and the wanted next tokens of each step's drafts."""
    recipes, beams, _ = log_probs.shape
    asked: list[list[int]] = [[] for _ in range(recipes * beams)]
    for row, step in steps.items():
        asked[row * beams : row * beams + len(step.running)] = map(step.wanted, step.running)
    more = padded(asked, 0).long().to(log_probs.device).unflatten(0, (recipes, beams))
    tokens = torch.cat([log_probs.topk(CONTINUATIONS).indices, more], 2)
    found = read(batch, torch.stack([precise(tokens), precise(log_probs.gather(2, tokens))], 3))
    likeliest, wanted = ({row: list[list[Candidate]]() for row in steps} for _ in range(2))
    for row, step in steps.items():
        for beam, pairs in enumerate(found[row, : len(step.running)].tolist()):
            options = [Candidate(int(token), log_prob) for token, log_prob in pairs]
            likeliest[row].append(options[:CONTINUATIONS])
            wanted[row].append(options[CONTINUATIONS:][: len(asked[row * beams + beam])])
    return likeliest, wanted
