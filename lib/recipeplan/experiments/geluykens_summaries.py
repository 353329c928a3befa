"""The numbers of the second paper's chapters, aggregated from stored stages."""

from collections.abc import Sequence
from itertools import islice
from statistics import fmean
from typing import Any

import numpy as np

from recipeplan.experiments.data import corpus, lexicon
from recipeplan.experiments.geluykens import SHUFFLED, Source, eight_metrics, written
from recipeplan.experiments.run import Run
from recipeplan.experiments.translating import Entry, translation_sample, translations_stage
from recipeplan.metrics import claims
from recipeplan.metrics.catalogue import GELUYKENS_METRICS, TITLE_METRICS
from recipeplan.metrics.requirement_coverage import requirement_coverage
from recipeplan.metrics.score import Score
from recipeplan.metrics.scoring import per_recipe, total
from recipeplan.metrics.statistics import SignTest, bootstrap, mean_score, sign_test

COUNTED_RECIPES = 2500  # of a split, for its mean length: Moses is slow


def corpus_statistics(run: Run) -> dict[str, dict[str, float]]:
    from recipeplan.translation.layout import moses_tokens

    return {
        name: {
            "recipes": len(split),
            "tokens": fmean(
                len(moses_tokens(" ".join(steps)))
                for steps in islice(split["instructions"], COUNTED_RECIPES)
            ),
            "ingredients": fmean(map(len, split["ingredients"])),
        }
        for name, split in corpus(run).items()
    }


def totals(run: Run, source: Source) -> dict[str, Score]:
    rows = eight_metrics(run, source)
    return {metric: total([rows], metric) for metric in GELUYKENS_METRICS}


def coverage_of_others(run: Run, entry: Entry) -> Score:
    """Requirement coverage when the model is given another recipe: the next one of the sample."""
    recipes, rows, names = translation_sample(run), written(run, entry), lexicon(run)
    texts = [" ".join(row["instructions"]) for row in rows[1:] + rows[:1]]
    pairs = zip(recipes, texts, strict=True)
    return mean_score([requirement_coverage(r.requirements, text, names) for r, text in pairs])


def title_totals(run: Run, entry: Entry) -> dict[str, Score]:
    rows = [row["title"] for row in eight_metrics(run, entry)]
    return {metric: total([rows], metric) for metric in TITLE_METRICS}


def odd_outputs(run: Run, entry: Entry) -> dict[str, int | None]:
    """All of these are scored like any other."""
    rows = written(run, entry)
    return {
        "Outputs": len(rows),
        "Different": len({tuple(row["instructions"]) for row in rows}),
        "Empty": sum(not row["instructions"] for row in rows),
        "One task": sum(len(row["instructions"]) == 1 for row in rows),
        "No title": sum(not row["title"] for row in rows) if entry.problem == "P2" else None,
        "Cut at the cap": sum(row["truncated"] for row in rows),
        "Have a τ": sum(row["kendall_tau"] is not None for row in eight_metrics(run, entry)),
        "Mean words": round(fmean(word_count(row["instructions"]) for row in rows)),
    }


def training_facts(run: Run, entry: Entry) -> dict[str, Any]:
    """``parameters``, ``seconds`` and the learning ``curve``."""
    stage = translations_stage(run, entry)
    return {**run.json(stage, "model.json"), "curve": run.rows(stage, "curve.jsonl")}


def claim_rates(run: Run, source: Source | None) -> dict[str, tuple[Score, int]]:
    """Each claim's percentage and its number of cases. None stands for the references."""
    if source:
        found = [row["claims"] for row in eight_metrics(run, source)]
    else:
        names = lexicon(run)
        found = [claims.outcomes(r, r.instructions, names) for r in translation_sample(run)]
    return {claim: _pooled([row[claim] for row in found]) for claim in found[0]}


def _pooled(outcomes: Sequence[Sequence[bool]]) -> tuple[Score, int]:
    counts = np.array([(sum(some), len(some)) for some in outcomes if some]).reshape(-1, 2)
    rate = bootstrap(len(counts), lambda some: 100 * counts[some, 0].sum() / counts[some, 1].sum())
    return rate, int(counts[:, 1].sum())


def shuffling_surprise(run: Run, entry: Entry) -> tuple[Score, Score, SignTest]:
    """Perplexity with the requirements as listed and shuffled, and how often shuffling costs."""
    rows = written(run, entry)
    moved = [{"surprise": row["surprise_shuffled"]} for row in rows]
    test = sign_test(*([row["surprise"][0] for row in some] for some in (moved, rows)))
    return total([rows], "perplexity"), total([moved], "perplexity"), test


def shuffling_outputs(run: Run, metric: str) -> SignTest:
    """BART's outputs from shuffled requirements, against those from the listed order."""
    both = (SHUFFLED, Entry(SHUFFLED.model, SHUFFLED.problem))
    return sign_test(*(per_recipe([eight_metrics(run, entry)], metric) for entry in both))


def word_count(tasks: Sequence[str]) -> int:
    return sum(len(task.split()) for task in tasks)
