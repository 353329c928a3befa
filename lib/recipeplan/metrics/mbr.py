"""Choosing one plan to stand for many: the planner's samples, or a whole training split."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import median_low

from recipeplan.metrics.plans import ORDERS, ngram_f1, ngrams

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
