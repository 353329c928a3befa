"""Plan-aware decoding: Equation 3 of Liu et al."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from recipeplan.decoding.batch import Candidate
from recipeplan.decoding.guidance import Guide, Step, equation_3
from recipeplan.decoding.layout import Layout


class Goal(NamedTuple):
    """An unfinished step, and the stage that the plan has for it."""

    step: int
    stage: int
    prefix: list[int]

    @classmethod
    def at(cls, place: tuple[int, list[int]], plan: Sequence[int]) -> "Goal":
        """After its plan's last stage an output stays on that stage until the generator stops."""
        step, prefix = place
        return cls(step, plan[min(step, len(plan) - 1)], prefix)


class Decision(NamedTuple):
    """One token's choice, with every term of Equation 3."""

    row: int
    goal: Goal
    candidates: Sequence[Candidate]
    stage_log_probs: list[float]
    scores: list[float]
    chosen: int  # an index into `candidates`


class PlanAware:
    """Re-ranks the generator's best tokens by how well they fit the plan's current stage."""

    def __init__(
        self,
        plans: Sequence[Sequence[int]],
        guide: Guide,
        layout: Layout,
        alpha: float,
        candidates: int,
        trace: list[Decision] | None = None,  # if given, every candidate is scored and noted here
    ) -> None:
        self.width = candidates
        self._plans, self._guide, self._layout = plans, guide, layout
        self._alpha, self._trace = alpha, trace
        self._written: list[list[int]] = [[] for _ in plans]

    def choose(self, rows: Sequence[int], candidates: Sequence[Sequence[Candidate]]) -> list[int]:
        goals = [self._goal(row) for row in rows]
        every_fit = self._fits(goals, candidates)
        for row, goal, options, fits in zip(rows, goals, candidates, every_fit, strict=True):
            pairs = zip(options, fits, strict=False)
            scores = [equation_3(c.log_prob, fit, self._alpha) for c, fit in pairs]
            best = scores.index(max(scores))
            if self._trace is not None and goal:
                self._trace.append(Decision(row, goal, options, fits, scores, best))
            self._written[row].append(options[best].token)
        return [self._written[row][-1] for row in rows]

    def _goal(self, row: int) -> Goal | None:
        place = self._layout.place(self._written[row])
        return place and Goal.at(place, self._plans[row])

    def _fits(
        self, goals: Sequence[Goal | None], candidates: Sequence[Sequence[Candidate]]
    ) -> list[list[float]]:
        """The stage log probability of each row's leading candidates: all that could win.

        A probability is at most 1, so a candidate that would lose even with a perfect fit needs no
        call to the guide. This changes no token.
        """
        tracing, alpha = self._trace is not None, self._alpha
        if alpha == 0 and not tracing:
            return [[0.0] for _ in goals]
        fits_of = partial(stage_fits, self._guide, self._layout, goals)
        first = fits_of([options[:1] for options in candidates])
        rivals = []
        for options, (fit,) in zip(candidates, first, strict=True):
            to_beat = -math.inf if tracing else equation_3(options[0].log_prob, fit, alpha)
            rivals.append([c for c in options[1:] if equation_3(c.log_prob, 0, alpha) > to_beat])
        return [a + b for a, b in zip(first, fits_of(rivals), strict=True)]


def stage_fits(
    guide: Guide,
    layout: Layout,
    goals: Sequence[Goal | None],
    candidates: Sequence[Sequence[Candidate]],
) -> list[list[float]]:
    """Each candidate's stage log probability, from one call. With no goal, all fit alike."""
    groups = list(zip(goals, candidates, strict=True))
    steps = [
        Step(layout.text([*goal.prefix, candidate.token]), goal.stage)
        for goal, options in groups
        if goal
        for candidate in options
    ]
    scored = iter(guide.score(steps) if steps else ())
    return [[next(scored) if goal else 0.0 for _ in options] for goal, options in groups]
