"""Measured values, their bootstrap intervals, paired tests, and the verdict on a claim."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy import stats


@dataclass(frozen=True)
class Score:
    """A value with its 95% bootstrap interval over recipes. It is NaN if no recipe has one."""

    value: float
    low: float
    high: float
    recipes: int = field(default=0, compare=False)  # that have a value
    signature: str = field(default="", compare=False)  # the metric's settings


@dataclass(frozen=True)
class Comparison:
    """A system's score, and its paired test against the first system on the same recipes."""

    score: Score
    difference: Score | None = None  # its value less the first's; None if there is no test
    p_value: float | None = None  # two-sided


RESAMPLES = 1000

Statistic = Callable[[NDArray[np.intp]], float]  # of the items at some indices


def bootstrap(size: int, statistic: Statistic) -> Score:
    """The percentile interval of a statistic."""
    indices = np.arange(size)
    value = float(statistic(indices)) if size else np.nan
    if size < 2:
        return Score(value, value, value)
    interval = stats.bootstrap(
        (indices,),
        lambda sample: statistic(sample.astype(np.intp)),
        n_resamples=RESAMPLES,
        vectorized=False,
        method="percentile",
        rng=0,
    ).confidence_interval
    return Score(value, float(interval.low), float(interval.high))


def mean_score(values: Sequence[float]) -> Score:
    array = np.asarray(values, dtype=float)
    return bootstrap(len(array), lambda indices: array[indices].mean())


def share(outcomes: Sequence[bool]) -> Score:
    return mean_score([100.0 * outcome for outcome in outcomes])


@dataclass(frozen=True)
class Difference:
    """With a t test. Its interval and its p are corrected for the ``tests`` that it is among."""

    value: float
    error: float  # the standard error
    size: int  # the number of pairs
    tests: int = 1

    def among(self, tests: int) -> "Difference":
        return replace(self, tests=tests)

    @property
    def low(self) -> float:
        return self.value - self._margin

    @property
    def high(self) -> float:
        return self.value + self._margin

    @property
    def p_value(self) -> float:
        """Two-sided. A few pairs may have no spread, but no paired test can give less than this."""
        alone = 2 * stats.t.sf(abs(self.value) / self.error, self.size - 1)
        return min(1.0, self.tests * max(float(alone), 0.5 ** (self.size - 1)))

    @property
    def _margin(self) -> float:
        return float(stats.t.isf(0.025 / self.tests, self.size - 1) * self.error)


def paired_difference(size: int, ours: Statistic, theirs: Statistic) -> Difference | None:
    """Its standard error is the paired bootstrap's. None with fewer than two items."""
    if size < 2:
        return None
    value = float(ours(np.arange(size)) - theirs(np.arange(size)))
    resamples = np.random.default_rng(0).integers(size, size=(RESAMPLES, size))
    spread = float(np.std([ours(sample) - theirs(sample) for sample in resamples]))
    return Difference(value, max(spread * (size / (size - 1)) ** 0.5, 1e-9), size)


def mean_difference(ours: Sequence[float], theirs: Sequence[float]) -> Difference | None:
    """Over the items for which both have a value."""
    gaps = np.subtract(ours, theirs, dtype=float)
    gaps = gaps[~np.isnan(gaps)]
    return paired_difference(len(gaps), lambda some: gaps[some].mean(), lambda _: 0.0)


@dataclass(frozen=True)
class SignTest:
    higher: int
    lower: int
    p_value: float  # two-sided; ties are left out


def sign_test(ours: Sequence[float], theirs: Sequence[float]) -> SignTest:
    differences = np.round(np.subtract(ours, theirs), 6)
    higher, lower = int((differences > 0).sum()), int((differences < 0).sum())
    p_value = stats.binomtest(higher, higher + lower).pvalue if higher + lower else 1.0
    return SignTest(higher, lower, float(p_value))


CONTRADICTED, RULED_OUT, INCONCLUSIVE = "Contradicted", "Reported gain ruled out", "Inconclusive"
SMALLER, REPRODUCED = "Smaller than reported", "Reproduced"
NOT_TESTED, NOT_AT_THIS_SCALE = "Not tested", "Not tested at this scale"
LEVEL = 0.05
_FROM_THE_WORST = (CONTRADICTED, RULED_OUT, NOT_AT_THIS_SCALE, INCONCLUSIVE, SMALLER, REPRODUCED)


@dataclass(frozen=True)
class Contrast:
    """One system against one rival. It has no difference if too few recipes have a value."""

    name: str  # of the measure, the system and the rival
    difference: Difference | None
    lower: bool = False  # the claim is that the difference is negative
    decimals: int = 1
    reported: float | None = None  # the paper's difference
    comparable: bool = True  # whether one definition made that and ours
    converged: bool = True  # whether the system's validation loss had flattened

    @property
    def verdict(self) -> str:
        if not (found := self.difference):
            return INCONCLUSIVE
        sign = -1 if self.lower else 1
        is_significant, is_for = found.p_value < LEVEL, sign * found.value > 0
        most = max(sign * found.low, sign * found.high)
        rounding = 10 ** -min(self.decimals, 2)  # of a difference of two figures, as printed
        is_short = self.comparable and self.reported and most + rounding < sign * self.reported
        if is_significant and is_for:
            return SMALLER if is_short else REPRODUCED
        if not (is_significant or is_short):
            return INCONCLUSIVE
        if not self.converged:
            return NOT_AT_THIS_SCALE
        return CONTRADICTED if is_significant else RULED_OUT

    @property
    def favour(self) -> tuple[int, bool, float]:
        """The verdict's rank; one with a comparable figure first; the lead in standard errors."""
        lead = self.difference.value / self.difference.error if self.difference else 0.0
        rank = _FROM_THE_WORST.index(self.verdict)
        is_compared = self.comparable and self.reported is not None
        return rank, not is_compared, -lead if self.lower else lead


@dataclass(frozen=True)
class Claim:
    text: str
    section: str  # of the paper; empty for a check of our own
    comparisons: Sequence[Contrast] = ()
    lacks: str = ""  # why there is no comparison
    untested: str = NOT_TESTED  # the verdict in that case

    @property
    def deciding(self) -> Contrast | None:
        """The comparison that is least favourable to the claim."""
        return min(self.comparisons, key=lambda one: one.favour, default=None)

    @property
    def verdict(self) -> str:
        return self.deciding.verdict if self.deciding else self.untested


def corrected(family: Iterable[Claim]) -> list[Claim]:
    """With Bonferroni's correction of every interval and p, for all the family's comparisons."""
    claims = list(family)
    tests = sum(len(claim.comparisons) for claim in claims)

    def widened(one: Contrast) -> Contrast:
        return replace(one, difference=one.difference and one.difference.among(tests))

    return [replace(claim, comparisons=list(map(widened, claim.comparisons))) for claim in claims]
