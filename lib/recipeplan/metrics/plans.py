"""Comparing plans. A plan is a sequence of stages, as names or as ids. Scores run from 0 to 100."""

from collections import Counter
from collections.abc import Hashable, Sequence
from heapq import nlargest
from statistics import fmean
from typing import TypeVar

T = TypeVar("T", bound=Hashable)
Plan = Sequence[Hashable]
ORDERS = (1, 2, 3)
_BEAMS = 40


def plan_match(tagged: Plan, plan: Plan) -> float:
    """The share of the plan's positions at which the tagged output has the plan's stage."""
    return 100 * _agreements(tagged, plan) / len(plan)


def ngrams(plan: Sequence[T], n: int) -> Counter[tuple[T, ...]]:
    return Counter(tuple(plan[start : start + n]) for start in range(len(plan) - n + 1))


def ngram_precisions(predicted: Sequence[Plan], references: Sequence[Plan], n: int) -> list[float]:
    """Clipped n-gram precision of each predicted plan that has an n-gram."""
    return [
        100 * (ngrams(plan, n) & ngrams(reference, n)).total() / (len(plan) - n + 1)
        for plan, reference in zip(predicted, references, strict=True)
        if len(plan) >= n
    ]


def exact_match(predicted: Sequence[Plan], references: Sequence[Plan]) -> float:
    """Positions that agree, over all reference positions."""
    pairs = list(zip(predicted, references, strict=True))
    return 100 * sum(_agreements(*pair) for pair in pairs) / sum(map(len, references))


def exact_match_released(
    predicted: Sequence[Plan], references: Sequence[Plan], general: Hashable = 0
) -> float:
    """The release divides by predicted positions, and never counts a match on ``general``."""
    agreed = sum(
        ours == theirs != general
        for plan, reference in zip(predicted, references, strict=True)
        for ours, theirs in zip(plan, reference, strict=False)
    )
    return 100 * agreed / sum(map(len, predicted))


def length_mismatch(predicted: Sequence[Plan], references: Sequence[Plan]) -> float:
    """The share of the two normalised length histograms that does not overlap."""
    ours, theirs = Counter(map(len, predicted)), Counter(map(len, references))
    overlap = sum(min(ours[n] / len(predicted), theirs[n] / len(references)) for n in ours)
    return 100 * (1 - overlap)


def ngram_f1(plan: Plan, reference: Plan) -> float:
    """The mean F1 of unigrams, bigrams and trigrams. Unlike a precision, it favours no length."""
    pairs = ((ngrams(plan, n), ngrams(reference, n)) for n in ORDERS)
    return fmean(200 * (a & b).total() / max(1, a.total() + b.total()) for a, b in pairs)


def _agreements(a: Plan, b: Plan) -> int:
    return sum(x == y for x, y in zip(a, b, strict=False))


def best_fixed_plan(plans: Sequence[list[int]], stages: int) -> list[int]:
    """The one plan, of any length, with the best mean n-gram F1 against all of these."""
    grams = (ngrams(plan, n).items() for plan in plans for n in ORDERS)
    having = Counter((gram, k) for own in grams for gram, count in own for k in range(count))

    def best_of(length: int) -> list[int]:
        """By a beam search for the n-grams, and their repeats, that most plans have."""

        def gain(plan: tuple[int, ...]) -> float:
            lasts = ((plan[-n:], n) for n in ORDERS[: len(plan)])
            return sum(having[g, ngrams(plan[:-1], n)[g]] / (length - n + 1) for g, n in lasts)

        beam: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
        for _ in range(length):
            longer = ((score, (*plan, stage)) for score, plan in beam for stage in range(stages))
            beam = nlargest(_BEAMS, ((score + gain(plan), plan) for score, plan in longer))
        return list(beam[0][1])

    counts = Counter(map(tuple, plans))
    candidates = map(best_of, range(1, max(map(len, plans)) + 1))
    return max(candidates, key=lambda plan: sum(n * ngram_f1(plan, p) for p, n in counts.items()))
