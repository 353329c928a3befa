"""Bootstrap intervals and the sign test."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from recipeplan.metrics.score import Score

RESAMPLES = 1000


def bootstrap(size: int, statistic: Callable[[NDArray[np.intp]], float]) -> Score:
    """The percentile interval of a statistic of the items at some indices."""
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
class SignTest:
    higher: int
    lower: int
    p_value: float  # two-sided; ties are left out


def sign_test(ours: Sequence[float], theirs: Sequence[float]) -> SignTest:
    differences = np.round(np.subtract(ours, theirs), 6)
    higher, lower = int((differences > 0).sum()), int((differences < 0).sum())
    p_value = stats.binomtest(higher, higher + lower).pvalue if higher + lower else 1.0
    return SignTest(higher, lower, float(p_value))
