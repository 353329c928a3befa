"""The metrics that rest on BERTScore: the score itself, and Kendall's tau over matched tasks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import stats

from recipeplan.errors import RecipeplanError

# Outputs and references -> the F1 of each against each, before rescaling.
Match = Callable[[Sequence[str], Sequence[str]], list[list[float]]]

THRESHOLD = 0.5
# The layer, and the mean F1 of unrelated English sentences, that BERTScore's authors publish.
_PUBLISHED = {
    "distilbert/distilbert-base-uncased": (5, 0.66620487),
    "FacebookAI/roberta-base": (10, 0.814463),
    "FacebookAI/roberta-large": (17, 0.83122575),
}


@dataclass(frozen=True)
class BertScoreSettings:
    model: str
    layer: int
    baseline: float = 0.0
    tiny: bool = False

    @classmethod
    def published(cls, model: str, tiny: bool = False) -> "BertScoreSettings":
        for name, (layer, baseline) in _PUBLISHED.items():
            if model in (name, name.partition("/")[2]):
                return cls(name, layer, baseline, tiny)
        raise RecipeplanError(
            f"BERTScore has no baseline for {model!r}; choose from {', '.join(_PUBLISHED)}"
        )

    def rescaled(self, f1: float) -> float:
        return (f1 - self.baseline) / (1 - self.baseline)

    def __str__(self) -> str:
        rescaling = f"baseline:{self.baseline:.4f}" if self.baseline else "rescaled:no"
        return f"model:{'random ' if self.tiny else ''}{self.model}|layer:{self.layer}|{rescaling}"


RELEASED_TAU_MODEL = BertScoreSettings("distilbert/distilbert-base-uncased-distilled-squad", 4)


def kendall_tau(matches: Sequence[int]) -> float | None:
    """Concordant less discordant pairs, over all pairs. None with fewer than two matches."""
    signs = [np.sign(later - earlier) for earlier, later in combinations(matches, 2)]
    return float(np.mean(signs)) if signs else None


def kendall_tau_released(matches: Sequence[int]) -> float | None:
    """Tau-b, which leaves ties out of the divisor."""
    if len(set(matches)) < 2:
        return None
    return float(stats.kendalltau(range(len(matches)), matches).statistic)


def task_order(
    tasks: Sequence[str], references: Sequence[str], match: Match, settings: BertScoreSettings
) -> float | None:
    """Of a task that the reference repeats, the match is the first copy after the last match."""
    matches: list[int] = []
    for row in match(tasks, references) if len(tasks) > 1 else []:
        if settings.rescaled(max(row)) > THRESHOLD:
            best = references[row.index(max(row))]
            copies = [n for n, task in enumerate(references) if task == best]
            later = (n for n in copies if not matches or n > matches[-1])
            matches.append(next(later, copies[-1]))
    return kendall_tau(matches)


def task_order_released(
    tasks: Sequence[str], references: Sequence[str], match: Match
) -> float | None:
    """Every task is matched, however badly, and an output shorter than its reference is skipped."""
    rows = match(tasks, references) if len(tasks) >= len(references) else []
    return kendall_tau_released([row.index(max(row)) for row in rows])
