"""Baselines that give every recipe the same plan."""

from collections import Counter
from collections.abc import Sequence
from statistics import median_low

from recipeplan.metrics.plans import ORDERS, ngrams

_BEAM = 500


def most_common_plan(plans: Sequence[list[int]]) -> list[int]:
    return list(Counter(map(tuple, plans)).most_common(1)[0][0])


def best_fixed_plan(plans: Sequence[list[int]]) -> list[int]:
    """The plan of median length with the best mean n-gram match, found by beam search.

    The length is held because n-gram match is a precision: the shorter a plan, the better it does.
    """
    # (n-gram, k) -> how many plans have it more than k times
    having = Counter(
        (gram, k)
        for plan in plans
        for n in ORDERS
        for gram, count in ngrams(plan, n).items()
        for k in range(count)
    )
    length, stages = median_low(map(len, plans)), sorted({s for plan in plans for s in plan})

    def match(plan: tuple[int, ...]) -> float:
        return sum(
            having[gram, k] / (length - n + 1)
            for n in ORDERS
            for gram, count in ngrams(plan, n).items()
            for k in range(count)
        )

    beam: list[tuple[int, ...]] = [()]
    for _ in range(length):
        beam = sorted(((*p, stage) for p in beam for stage in stages), key=match)[-_BEAM:]
    return list(beam[-1])
