"""Table 5 and the human labels, from imported ratings."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from recipeplan.metrics.score import Score
from recipeplan.metrics.statistics import (
    Difference,
    SignTest,
    mean_difference,
    mean_score,
    sign_test,
)
from recipeplan.ratings.importing import Ratings


@dataclass(frozen=True)
class Judged:
    """One aspect of a comparison. An item's raters are averaged first, and items are resampled."""

    scores: dict[str, Score]  # by system
    test: SignTest  # the first system against the second, over items
    difference: Difference | None  # likewise
    agreement: float | None  # Krippendorff's alpha


def compare(ratings: Ratings) -> dict[str, Judged]:
    fluency: dict[tuple[str, str], list[float]] = defaultdict(list)  # by item and system
    quality: dict[tuple[str, str], list[float]] = defaultdict(list)
    for answered in ratings["answers"].values():
        for item, answers in answered.items():
            for side in "ab":
                unit = item, ratings["items"][item][side]
                if f"fluency_{side}" in answers:
                    fluency[unit].append(answers[f"fluency_{side}"])
                if "quality" in answers:
                    quality[unit].append(float(answers["quality"] in (side, "both")))
    return {"fluency": _judged(fluency, ratings), "quality": _judged(quality, ratings)}


def _judged(units: dict[tuple[str, str], list[float]], ratings: Ratings) -> Judged:
    first, second = means = [
        {item: fmean(values) for (item, name), values in units.items() if name == system}
        for system in ratings["systems"]
    ]
    both = [[side[item] for item in first if item in second] for side in means]
    return Judged(
        {s: mean_score(list(m.values())) for s, m in zip(ratings["systems"], means, strict=True)},
        sign_test(*both),
        mean_difference(*both),
        agreement(units.values(), lambda a, b: (a - b) ** 2),
    )


def stage_labels(ratings: Ratings) -> dict[tuple[str, int], list[str]]:
    """Every rater's label, by recipe and step."""
    labels = defaultdict(list)
    for answered in ratings["answers"].values():
        for item, answers in answered.items():
            labels[ratings["items"][item]["recipe"], ratings["items"][item]["step"]].append(
                answers["stage"]
            )
    return dict(labels)


def majority(labels: Sequence[str]) -> str | None:
    """None if the raters tie."""
    (best, count), *others = Counter(labels).most_common()
    return None if others and others[0][1] == count else best


def agreement(
    units: Iterable[Sequence[Any]], distance: Callable[[Any, Any], float] = lambda a, b: a != b
) -> float | None:
    """Krippendorff's alpha. None without two raters on some unit, or if all answers are alike."""

    def disagreement(counts: Counter[Any]) -> float:
        pairs = sum(m * n * distance(a, b) for a, m in counts.items() for b, n in counts.items())
        return pairs / (counts.total() - 1)

    shared = [Counter(unit) for unit in units if len(unit) > 1]
    expected = disagreement(sum(shared, Counter())) if shared else 0
    return 1 - sum(map(disagreement, shared)) / expected if expected else None
