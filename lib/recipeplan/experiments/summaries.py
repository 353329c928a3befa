"""The numbers that the chapters show, aggregated from stored stages."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from recipeplan.experiments.classifying import classified_stage
from recipeplan.experiments.data import corpus, left_out, liu_split
from recipeplan.experiments.labels import gold_requirements, silver_plans
from recipeplan.experiments.outputs import System, outputs, scores
from recipeplan.experiments.planning import predicted_plans
from recipeplan.experiments.run import Run
from recipeplan.metrics import plans as plan_metrics
from recipeplan.metrics.catalogue import LIU_METRICS
from recipeplan.metrics.consensus import best_fixed_plan, most_common_plan
from recipeplan.metrics.faults import repeated_steps
from recipeplan.metrics.score import Score
from recipeplan.metrics.scoring import difference, per_recipe, total
from recipeplan.metrics.statistics import (
    Difference,
    SignTest,
    bootstrap,
    mean_score,
    share,
    sign_test,
)
from recipeplan.recipes import Requirement

Plans = list[list[int]]
SUMMARISED_PLANS = 10_000  # the head of a split: a bootstrap over all Recipe1M's would take hours
NGRAM_NAMES = {1: "Unigram", 2: "Bigram", 3: "Trigram"}


def split_sizes(run: Run) -> dict[str, dict[str, float]]:
    sizes = {}
    for name, split in corpus(run).items():
        view = liu_split(run, name)
        sizes[name] = {
            "Recipes": len(split),
            "Ingredients a recipe": fmean(map(len, split["ingredients"])),
            "Instructions": sum(map(len, split["instructions"])),
            "Recipes, filtered": len(view),
            "Instructions, filtered": sum(map(len, view["instructions"])),
        }
    return sizes


def parser_accuracy(run: Run) -> dict[str, Score]:
    cases = [(Requirement.parse(row["text"]), row) for row in gold_requirements(run)]
    return {
        "Object": share([parse.object in row["objects"] for parse, row in cases]),
        "Optional flag, precision": share([row["optional"] for p, row in cases if p.optional]),
        "Optional flag, recall": share([p.optional for p, row in cases if row["optional"]]),
    }


def held_out_plans(run: Run) -> tuple[Plans, Plans]:
    """The planner's plans for the test split, and the reference plans in the same order."""
    predicted, references = predicted_plans(run, "test"), silver_plans(run, "test")
    skipped = left_out(run, "test")
    ids = [id_ for id_ in list(predicted)[:SUMMARISED_PLANS] if id_ not in skipped]
    return [predicted[id_] for id_ in ids], [references[id_] for id_ in ids]


def fixed_plans(run: Run) -> dict[str, list[int]]:
    """Baselines, each chosen on the training split."""
    training = list(silver_plans(run, "train").values())[:SUMMARISED_PLANS]
    return {
        "Most common plan": most_common_plan(training),
        "Best fixed plan": best_fixed_plan(training, len(run.schema.names)),
    }


def planner_scores(predicted: Plans, references: Plans) -> dict[str, Score | None]:
    """Table 2's measures. An n-gram score is None if no plan is long enough to have one."""
    found: dict[str, Score | None] = {}
    for n, name in NGRAM_NAMES.items():
        precisions = plan_metrics.ngram_precisions(predicted, references, n)
        found[name] = mean_score(precisions) if precisions else None
    pairs = zip(predicted, references, strict=True)
    found["n-gram F1"] = mean_score([plan_metrics.ngram_f1(*pair) for pair in pairs])
    found["Exact match"] = over_plans(plan_metrics.exact_match, predicted, references)
    found["Exact, as released"] = over_plans(
        plan_metrics.exact_match_released, predicted, references
    )
    return found


def over_plans(
    measure: Callable[[Plans, Plans], float], predicted: Plans, references: Plans
) -> Score:
    def on_sample(indices: Any) -> float:
        return measure([predicted[i] for i in indices], [references[i] for i in indices])

    return bootstrap(len(predicted), on_sample)


def classified(run: Run, name: str) -> list[dict[str, Any]]:
    skipped = left_out(run, "test")
    return [row for row in run.rows(classified_stage(run), name) if row["id"] not in skipped]


def gold_accuracy(run: Run) -> dict[str, dict[str, Score]]:
    """Table 3. A gold instruction has one stage, or two where both are fair."""
    rows = classified(run, "gold.jsonl")
    return {
        name: {
            "First label": share([row[column] == row["gold"][0] for row in rows]),
            "Either label": share([row[column] in row["gold"] for row in rows]),
        }
        for name, column in [("Stage classifier", "classifier"), ("Silver labels", "silver")]
    }


def prefix_predictions(run: Run) -> list[dict[str, int]]:
    """One random prefix of each test instruction: its ``words``, ``silver`` and ``classifier``."""
    columns = ("words", "silver", "classifier")
    return [
        dict(zip(columns, values, strict=True))
        for row in classified(run, "prefixes.jsonl")
        for values in zip(*(row[column] for column in columns), strict=True)
    ]


def prefix_agreement(run: Run) -> Score:
    return share([row["silver"] == row["classifier"] for row in prefix_predictions(run)])


def system_scores(run: Run, seeds: Sequence[System]) -> dict[str, Score]:
    runs = [scores(run, system) for system in seeds]
    return {metric: total(runs, metric) for metric in LIU_METRICS}


def output_faults(run: Run, seeds: Sequence[System], first: int | None = None) -> dict[str, float]:
    rows = [row for system in seeds for row in outputs(run, system)[:first]]
    return {
        "Outputs": len(rows),
        "Cut off (%)": 100 * fmean(row["truncated"] for row in rows),
        "Repeat a step (%)": 100 * fmean(bool(repeated_steps(row["instructions"])) for row in rows),
        "Mean steps": fmean(len(row["instructions"]) for row in rows),
    }


def gap(
    run: Run, ours: Sequence[System], theirs: Sequence[System], metric: str
) -> Difference | None:
    return difference(*([scores(run, system) for system in row] for row in (ours, theirs)), metric)


def compare(run: Run, ours: Sequence[System], theirs: Sequence[System], metric: str) -> SignTest:
    return sign_test(
        per_recipe([scores(run, system) for system in ours], metric),
        per_recipe([scores(run, system) for system in theirs], metric),
    )
