"""Comparing plans. A plan is a sequence of stages, as names or as ids. Scores run from 0 to 100."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from statistics import fmean, median_low
from typing import TypeVar

T = TypeVar("T", bound=Hashable)
Plan = Sequence[Hashable]
ORDERS = (1, 2, 3)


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


# Both were chosen on the validation split.
PRIOR_WEIGHT = 0.5  # a few samples give noisy shares, so the training split's are mixed in
POSITION_WEIGHT = 1.5  # n-grams alone would not care whether a plan starts or ends with serving


def feature_shares(plans: Sequence[Sequence[int]]) -> dict[str, float]:
    """The share of plans with each n-gram, each repeat of it, and each stage in each position."""
    counts: Counter[str] = Counter()
    for plan in plans:
        for n in ORDERS:
            counts.update(f"{gram} #{k}" for gram, m in ngrams(plan, n).items() for k in range(m))
        counts.update(f"{stage} at {position}" for position, stage in enumerate(plan))
        counts[f"{plan[-1]} at end"] += 1
    return {feature: count / len(plans) for feature, count in counts.items()}


def mbr_plan(samples: Sequence[list[int]], prior: Mapping[str, float], stages: int) -> list[int]:
    """Minimum Bayes risk decoding: the plan of median length with the best expected match."""
    sampled = feature_shares(samples)
    shares = {
        feature: (1 - PRIOR_WEIGHT) * sampled.get(feature, 0) + PRIOR_WEIGHT * prior.get(feature, 0)
        for feature in {*sampled, *prior}
    }
    return best_plan(shares, median_low(map(len, samples)), stages, POSITION_WEIGHT, beams=12)


def best_fixed_plan(plans: Sequence[list[int]], stages: int) -> list[int]:
    """The one plan, of any length, with the best mean n-gram F1 against all of these."""
    shares, counts = feature_shares(plans), Counter(map(tuple, plans))
    lengths = range(1, max(map(len, plans)) + 1)
    candidates = (best_plan(shares, length, stages, 0, beams=40) for length in lengths)
    return max(candidates, key=lambda plan: sum(n * ngram_f1(plan, p) for p, n in counts.items()))


def best_plan(
    shares: Mapping[str, float], length: int, stages: int, position_weight: float, beams: int
) -> list[int]:
    """A beam search for the plan of this length that has most of the features, by their shares."""

    def gain(plan: tuple[int, ...]) -> float:
        """What a plan's last stage adds to its expected precisions and positional match."""
        position = "end" if len(plan) == length else len(plan) - 1
        total = position_weight * shares.get(f"{plan[-1]} at {position}", 0) / length
        for n in ORDERS[: len(plan)]:
            repeats = ngrams(plan[:-1], n)[plan[-n:]]
            total += shares.get(f"{plan[-n:]} #{repeats}", 0) / (length - n + 1)
        return total

    beam: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    for _ in range(length):
        longer = ((score, (*plan, stage)) for score, plan in beam for stage in range(stages))
        beam = sorted(((score + gain(plan), plan) for score, plan in longer), reverse=True)[:beams]
    return list(beam[0][1])
