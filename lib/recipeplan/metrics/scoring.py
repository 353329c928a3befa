"""Scoring generated recipes: statistics for each recipe, then totals over a sample."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from recipeplan.metrics import matching, overlap
from recipeplan.metrics.catalogue import LIU_METRICS, NEED_A_MODEL, check_metrics
from recipeplan.metrics.ingredients import Lexicon
from recipeplan.metrics.matching import Match, MatcherSettings
from recipeplan.metrics.plans import plan_match
from recipeplan.metrics.requirement_coverage import (
    requirement_coverage,
    requirement_coverage_released,
)
from recipeplan.metrics.score import Score
from recipeplan.metrics.statistics import (
    Difference,
    Statistic,
    bootstrap,
    mean_difference,
    mean_score,
    paired_difference,
)
from recipeplan.recipes import Procedure
from recipeplan.tagging.tagger import Tagger

# One recipe's value for each metric, or None where it has none. For BLEU it holds n-gram counts,
# and under `surprise` the bits, tokens and characters that perplexity is made of.
Row = dict[str, Any]


class Pair(NamedTuple):
    reference: Procedure
    instructions: Sequence[str]
    plan: Sequence[str] | None = None  # None stands for the reference's own stages


@dataclass(frozen=True)
class Matchers:
    """The models behind BERTScore. ``load`` is called for each recipe, so it must keep them."""

    settings: MatcherSettings
    load: Callable[[MatcherSettings], Match]

    def ours(self) -> Match:
        return self.load(self.settings)

    def released(self) -> Match:
        stand_in = self.settings if self.settings.tiny else None
        return self.load(stand_in or matching.RELEASED_TASK_MATCHER)


def score_recipes(
    pairs: Sequence[Pair],
    lexicon: Lexicon,
    tagger: Tagger,
    metrics: Sequence[str] = LIU_METRICS,
    matchers: Matchers | None = None,
) -> list[Row]:
    """Every metric but those of a model's surprise, which do not depend on the outputs."""
    check_metrics(metrics)
    progress = tqdm(pairs, "Scoring", unit="recipe", disable=None, delay=2)
    rows = [_text_scores(pair, lexicon, metrics, matchers) for pair in progress]
    if "plan_match" in metrics:
        unplanned = iter(tagger.plans([p.reference.instructions for p in pairs if not p.plan]))
        tagged = tagger.plans([pair.instructions for pair in pairs])
        for row, pair, stages in zip(rows, pairs, tagged, strict=True):
            row["plan_match"] = plan_match(stages, pair.plan or next(unplanned))
            row["stages"] = tagger.schema.ids(stages)
    return rows


def title_pair(reference: Procedure, title: str) -> Pair:
    """Two titles, each as a text of one step."""
    return Pair(Procedure.from_text("", [], [reference.title]), [title])


def _text_scores(
    pair: Pair, lexicon: Lexicon, metrics: Sequence[str], matchers: Matchers | None
) -> Row:
    text, reference = " ".join(pair.instructions), " ".join(pair.reference.instructions)
    needed = pair.reference.requirements
    measures: dict[str, Callable[[], Any]] = {
        "bleu": lambda: overlap.bleu_statistics(text, reference),
        "rouge_l": lambda: overlap.rouge_l(text, reference),
        "rouge_l_released": lambda: overlap.rouge_l_released(text, reference),
        "coverage": lambda: lexicon.usage(needed, text).coverage,
        "extra": lambda: lexicon.usage(needed, text).extra_share,
        "coverage_released": lambda: lexicon.usage_released(needed, text).coverage,
        "extra_released": lambda: lexicon.usage_released(needed, text).extra_share,
        "rouge_1": lambda: overlap.rouge_1(text, reference),
        "rouge_1_released": lambda: overlap.rouge_1_released(text, reference),
        "meteor": lambda: overlap.meteor(text, reference),
        "requirement_coverage": lambda: requirement_coverage(needed, text, lexicon),
        "essential_coverage": lambda: requirement_coverage(needed, text, lexicon, True),
        "requirement_coverage_released": lambda: requirement_coverage_released(needed, text),
        "essential_coverage_released": lambda: requirement_coverage_released(needed, text, True),
    }
    if matchers:
        settings = matchers.settings
        tasks = [task.lower() for task in pair.instructions]
        known = [task.lower() for task in pair.reference.instructions]
        measures |= {
            "bertscore": lambda: settings.rescaled(
                matchers.ours()([text.lower()], [reference.lower()])[0][0]
            ),
            "kendall_tau": lambda: matching.task_order(tasks, known, matchers.ours(), settings),
            "kendall_tau_released": lambda: matching.task_order_released(
                tasks, known, matchers.released()
            ),
        }
    return {name: measures[name]() for name in metrics if name not in ("plan_match", *NEED_A_MODEL)}


def total(runs: Sequence[Sequence[Row]], metric: str) -> Score:
    """The mean over runs, such as sampling seeds, of the metric on one sample of recipes."""
    if metric not in ("bleu", *NEED_A_MODEL):
        values = [value for value in per_recipe(runs, metric) if not math.isnan(value)]
        return replace(mean_score(values), recipes=len(values))
    return replace(bootstrap(len(runs[0]), _over_corpus(runs, metric)), recipes=len(runs[0]))


def difference(
    ours: Sequence[Sequence[Row]], theirs: Sequence[Sequence[Row]], metric: str
) -> Difference | None:
    """One system's total less another's, on the same recipes."""
    if metric not in ("bleu", *NEED_A_MODEL):
        return mean_difference(per_recipe(ours, metric), per_recipe(theirs, metric))
    return paired_difference(len(ours[0]), *(_over_corpus(r, metric) for r in (ours, theirs)))


def _over_corpus(runs: Sequence[Sequence[Row]], metric: str) -> Statistic:
    field = "bleu" if metric == "bleu" else "surprise"
    counts = np.array([[row[field] for row in rows] for rows in runs])  # [runs, recipes, counts]
    return lambda some: fmean(_from_counts(sums, metric) for sums in counts[:, some].sum(1))


def _from_counts(sums: Sequence[float], metric: str) -> float:
    if metric == "bleu":
        return overlap.bleu_from_statistics(sums)
    bits, tokens, characters = sums
    return 2 ** (bits / max(1, tokens)) if metric == "perplexity" else bits / max(1, characters)


def per_recipe(runs: Sequence[Sequence[Row]], metric: str) -> list[float]:
    """Each recipe's mean over the runs, or NaN if it has no value. For BLEU, sentence BLEU."""

    def value(row: Row) -> float:
        if metric == "bleu":
            return overlap.bleu_from_statistics(row[metric], sentence=True)
        return math.nan if row[metric] is None else float(row[metric])

    return [float(np.mean([value(row) for row in rows])) for rows in zip(*runs, strict=True)]


def rounded(row: Row) -> Row:
    return {name: round(v, 4) if isinstance(v, float) else v for name, v in row.items()}
