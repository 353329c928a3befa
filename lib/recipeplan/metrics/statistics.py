"""Bootstrap intervals, and paired tests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from recipeplan.metrics.score import Score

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
