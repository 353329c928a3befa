"""Plan-aware decoding: Equation 3 of Liu et al."""

import math
from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from recipeplan.decoding.batch import Candidate
from recipeplan.settings import check_alpha, check_positive

# The tokens of some partial steps -> the log probability of every stage for each.
StageScorer = Callable[[list[list[int]]], Sequence[Sequence[float]]]


class Decision(NamedTuple):
    """One token's choice, with every term of Equation 3."""

    row: int
    step: int
    stage: int
    prefix: list[int]
    candidates: Sequence[Candidate]
    stage_log_probs: list[float]
    chosen: int  # an index into `candidates`


class PlanAware:
    """Re-ranks the generator's best tokens by how well they fit the plan's current stage.

    After its plan's last stage a row stays on that stage until the generator stops.
    """

    def __init__(
        self,
        plans: Sequence[Sequence[int]],
        scorer: StageScorer,
        step_ends: Container[int],
        alpha: float,
        candidates: int = 5,
        trace: list[Decision] | None = None,  # if given, every candidate is scored and noted here
    ) -> None:
        check_alpha(alpha)
        check_positive(candidates=candidates, plan_length=min(map(len, plans)))
        self.width = candidates
        self._plans, self._scorer, self._step_ends = plans, scorer, step_ends
        self._alpha, self._trace = alpha, trace
        self._steps = [0] * len(plans)
        self._prefixes: list[list[int]] = [[] for _ in plans]  # each row's unfinished step

    def choose(self, rows: Sequence[int], candidates: Sequence[Sequence[Candidate]]) -> list[int]:
        tokens = []
        for row, options, fits in zip(rows, candidates, self._fits(rows, candidates), strict=True):
            scores = [self.score(c.log_prob, fit) for c, fit in zip(options, fits, strict=False)]
            best = scores.index(max(scores))
            if self._trace is not None:
                place = (row, self._steps[row], self._stage(row), self._prefixes[row])
                self._trace.append(Decision(*place, options, fits, best))
            self._append(row, options[best].token)
            tokens.append(options[best].token)
        return tokens

    def score(self, token_log_prob: float, stage_log_prob: float) -> float:
        """The logarithm of Equation 3's product."""
        return (1 - self._alpha) * token_log_prob + self._alpha * stage_log_prob

    def _fits(
        self, rows: Sequence[int], candidates: Sequence[Sequence[Candidate]]
    ) -> list[list[float]]:
        """The stage log probability of each row's leading candidates: all that could win.

        A probability is at most 1, so a candidate that would lose even with a perfect fit needs no
        call to the scorer. This changes no token.
        """
        tracing = self._trace is not None
        if self._alpha == 0 and not tracing:
            return [[0.0] for _ in rows]
        first = self._score_stages(rows, [options[:1] for options in candidates])
        rivals = []
        for options, (fit,) in zip(candidates, first, strict=True):
            to_beat = -math.inf if tracing else self.score(options[0].log_prob, fit)
            rivals.append([c for c in options[1:] if self.score(c.log_prob, 0.0) > to_beat])
        return [a + b for a, b in zip(first, self._score_stages(rows, rivals), strict=True)]

    def _score_stages(
        self, rows: Sequence[int], candidates: Sequence[Sequence[Candidate]]
    ) -> list[list[float]]:
        groups = list(zip(rows, candidates, strict=True))
        steps = [[*self._prefixes[row], c.token] for row, options in groups for c in options]
        scored = iter(self._scorer(steps) if steps else ())
        return [[next(scored)[self._stage(row)] for _ in options] for row, options in groups]

    def _stage(self, row: int) -> int:
        plan = self._plans[row]
        return plan[min(self._steps[row], len(plan) - 1)]

    def _append(self, row: int, token: int) -> None:
        if token not in self._step_ends:
            self._prefixes[row] = [*self._prefixes[row], token]
        elif self._prefixes[row]:  # an empty step is not a step, and uses up no stage
            self._steps[row] += 1
            self._prefixes[row] = []
