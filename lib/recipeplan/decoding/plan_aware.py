"""Plan-aware decoding: Equation 3 of Liu et al."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from recipeplan.decoding.batch import Candidate
from recipeplan.settings import check_alpha, check_positive

# The tokens of some partial steps, and a stage for each -> the log probability of that stage.
StageScorer = Callable[[list[list[int]], list[int]], Sequence[float]]
# An output so far -> which step it is in, with that step's tokens; or None between two steps.
Locator = Callable[[Sequence[int]], tuple[int, list[int]] | None]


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
    chosen: int  # an index into `candidates`


class PlanAware:
    """Re-ranks the generator's best tokens by how well they fit the plan's current stage."""

    def __init__(
        self,
        plans: Sequence[Sequence[int]],
        scorer: StageScorer,
        locate: Locator,
        alpha: float,
        candidates: int = 5,
        trace: list[Decision] | None = None,  # if given, every candidate is scored and noted here
    ) -> None:
        check_alpha(alpha)
        check_positive(candidates=candidates, plan_length=min(map(len, plans)))
        self.width = candidates
        self._plans, self._scorer, self._locate = plans, scorer, locate
        self._alpha, self._trace = alpha, trace
        self._written: list[list[int]] = [[] for _ in plans]

    def choose(self, rows: Sequence[int], candidates: Sequence[Sequence[Candidate]]) -> list[int]:
        goals = [self._goal(row) for row in rows]
        every_fit = self._fits(goals, candidates)
        for row, goal, options, fits in zip(rows, goals, candidates, every_fit, strict=True):
            scores = [self.score(c.log_prob, fit) for c, fit in zip(options, fits, strict=False)]
            best = scores.index(max(scores))
            if self._trace is not None and goal:
                self._trace.append(Decision(row, goal, options, fits, best))
            self._written[row].append(options[best].token)
        return [self._written[row][-1] for row in rows]

    def score(self, token_log_prob: float, stage_log_prob: float) -> float:
        """The logarithm of Equation 3's product."""
        return (1 - self._alpha) * token_log_prob + self._alpha * stage_log_prob

    def _goal(self, row: int) -> Goal | None:
        place = self._locate(self._written[row])
        return place and Goal.at(place, self._plans[row])

    def _fits(
        self, goals: Sequence[Goal | None], candidates: Sequence[Sequence[Candidate]]
    ) -> list[list[float]]:
        """The stage log probability of each row's leading candidates: all that could win.

        A probability is at most 1, so a candidate that would lose even with a perfect fit needs no
        call to the scorer. This changes no token.
        """
        tracing = self._trace is not None
        if self._alpha == 0 and not tracing:
            return [[0.0] for _ in goals]
        first = stage_fits(self._scorer, goals, [options[:1] for options in candidates])
        rivals = []
        for options, (fit,) in zip(candidates, first, strict=True):
            to_beat = -math.inf if tracing else self.score(options[0].log_prob, fit)
            rivals.append([c for c in options[1:] if self.score(c.log_prob, 0.0) > to_beat])
        return [a + b for a, b in zip(first, stage_fits(self._scorer, goals, rivals), strict=True)]


def stage_fits(
    scorer: StageScorer, goals: Sequence[Goal | None], candidates: Sequence[Sequence[Candidate]]
) -> list[list[float]]:
    """Each candidate's stage log probability, from one call. With no goal, all fit alike."""
    groups = list(zip(goals, candidates, strict=True))
    steps = [[*goal.prefix, c.token] for goal, options in groups if goal for c in options]
    stages = [goal.stage for goal, options in groups if goal for _ in options]
    scored = iter(scorer(steps, stages) if steps else ())
    return [[next(scored) if goal else 0.0 for _ in options] for goal, options in groups]
