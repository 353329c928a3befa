"""Bootstrap intervals, and paired tests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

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
    value: float
    low: float  # of its 95% interval
    high: float
    p_value: float  # two-sided


def paired_difference(size: int, ours: Statistic, theirs: Statistic) -> Difference | None:
    """A t test with the paired bootstrap's standard error. None with fewer than two items."""
    if size < 2:
        return None
    value = float(ours(np.arange(size)) - theirs(np.arange(size)))
    resamples = np.random.default_rng(0).integers(size, size=(RESAMPLES, size))
    spread = np.std([ours(sample) - theirs(sample) for sample in resamples])
    error, t = max(spread * (size / (size - 1)) ** 0.5, 1e-9), stats.t(size - 1)
    margin = float(t.ppf(0.975) * error)
    # A few items that happen to agree have no spread, yet no paired test can give less than this.
    p_value = max(2 * t.sf(abs(value) / error), 0.5 ** (size - 1))
    return Difference(value, value - margin, value + margin, float(p_value))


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
