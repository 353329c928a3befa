"""Scoring generated recipes: statistics for each recipe, then totals over a sample."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from recipeplan.errors import RecipeplanError
from recipeplan.metrics import overlap
from recipeplan.metrics.ingredients import Lexicon
from recipeplan.metrics.plans import plan_match
from recipeplan.metrics.score import Score
from recipeplan.metrics.statistics import bootstrap, mean_score
from recipeplan.recipes import Procedure
from recipeplan.tagging.tagger import Tagger

METRICS = (
    "bleu",
    "rouge_l",
    "rouge_l_released",
    "plan_match",
    "coverage",
    "extra",
    "coverage_released",
    "extra_released",
)
NEED_INGREDIENTS = frozenset({"coverage", "extra", "coverage_released", "extra_released"})
Row = dict[str, Any]  # one recipe's value for each metric; for BLEU, its n-gram counts


class Pair(NamedTuple):
    reference: Procedure
    instructions: Sequence[str]
    plan: Sequence[str] | None = None  # None stands for the reference's own stages


def check_metrics(metrics: Sequence[str]) -> None:
    for metric in metrics or [""]:
        if metric not in METRICS:
            raise RecipeplanError(f"unknown metric {metric!r}; choose from {', '.join(METRICS)}")


def score_recipes(
    pairs: Sequence[Pair], lexicon: Lexicon, tagger: Tagger, metrics: Sequence[str] = METRICS
) -> list[Row]:
    check_metrics(metrics)
    progress = tqdm(pairs, "Scoring", unit="recipe", disable=None, delay=2)
    rows = [_text_scores(pair, lexicon, metrics) for pair in progress]
    if "plan_match" in metrics:
        unplanned = iter(tagger.plans([p.reference.instructions for p in pairs if not p.plan]))
        tagged = tagger.plans([pair.instructions for pair in pairs])
        for row, pair, stages in zip(rows, pairs, tagged, strict=True):
            row["plan_match"] = plan_match(stages, pair.plan or next(unplanned))
            row["stages"] = tagger.schema.ids(stages)
    return rows


def _text_scores(pair: Pair, lexicon: Lexicon, metrics: Sequence[str]) -> Row:
    text, reference = " ".join(pair.instructions), " ".join(pair.reference.instructions)
    needed = pair.reference.requirements
    measures = {
        "bleu": lambda: overlap.bleu_statistics(text, reference),
        "rouge_l": lambda: overlap.rouge_l(text, reference),
        "rouge_l_released": lambda: overlap.rouge_l_released(text, reference),
        "coverage": lambda: lexicon.usage(needed, text).coverage,
        "extra": lambda: lexicon.usage(needed, text).extra_share,
        "coverage_released": lambda: lexicon.usage_released(needed, text).coverage,
        "extra_released": lambda: lexicon.usage_released(needed, text).extra_share,
    }
    return {name: measure() for name, measure in measures.items() if name in metrics}


def total(runs: Sequence[Sequence[Row]], metric: str) -> Score:
    """The mean over runs, such as sampling seeds, of the metric on one sample of recipes."""
    if metric != "bleu":
        return mean_score(per_recipe(runs, metric))
    counts = np.array([[row[metric] for row in rows] for rows in runs])  # [runs, recipes, 10]

    def corpus_bleu(indices: Any) -> float:
        return float(np.mean([overlap.bleu_from_statistics(s) for s in counts[:, indices].sum(1)]))

    return bootstrap(counts.shape[1], corpus_bleu)


def per_recipe(runs: Sequence[Sequence[Row]], metric: str) -> list[float]:
    """Each recipe's mean over the runs. For BLEU this is sentence BLEU."""

    def value(row: Row) -> float:
        if metric == "bleu":
            return overlap.bleu_from_statistics(row[metric], sentence=True)
        return float(row[metric])

    return [float(np.mean([value(row) for row in rows])) for rows in zip(*runs, strict=True)]
