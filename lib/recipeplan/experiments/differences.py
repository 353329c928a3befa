"""Each definition on which a paper and its released code differ, measured on the same outputs."""

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from recipeplan.corpora.splits import MAX_INSTRUCTIONS, MIN_WORDS
from recipeplan.experiments import geluykens, liu, summaries
from recipeplan.experiments.data import corpus, lexicon
from recipeplan.experiments.geluykens_summaries import totals
from recipeplan.experiments.outputs import outputs, plans, scores
from recipeplan.experiments.run import Run
from recipeplan.experiments.timing import ALPHA
from recipeplan.metrics import plans as plan_metrics
from recipeplan.metrics.scoring import Pair, score_recipes, total
from recipeplan.tagging.released import ReleasedTagger

_FEWEST_RELEASED = 3  # steps


class Difference(NamedTuple):
    measure: str
    paper: float | None
    released: float | None
    decimals: int = 1


def liu_differences(run: Run) -> Iterator[Difference]:
    (system,) = liu.table_4_systems(run)[liu.PLAN_AWARE]
    rows = scores(run, system)
    for metric, name in [("rouge_l", "ROUGE-L"), ("coverage", "Coverage"), ("extra", "Extra")]:
        yield Difference(
            name, total([rows], metric).value, total([rows], f"{metric}_released").value
        )

    given, written = plans(run, system), outputs(run, system)
    tags = iter(
        ReleasedTagger(run.schema).stages(s for row in written for s in row["instructions"])
    )
    released = fmean(
        plan_metrics.plan_match(
            run.schema.ids([next(tags) for _ in row["instructions"]]), given[row["id"]]
        )
        for row in written
    )
    yield Difference(
        "Plan match, by the tagger's rule", total([rows], "plan_match").value, released
    )

    sweep = {a: total([scores(run, s)], "plan_match").value for a, s in liu.sweep(run).items()}
    yield Difference(
        "Plan match on validation, by α", sweep.get(liu.chosen_alpha(run)), sweep.get(ALPHA)
    )

    both = summaries.held_out_plans(run)
    exact = plan_metrics.exact_match(*both), plan_metrics.exact_match_released(*both)
    yield Difference("The planner's exact match", *exact)

    kept = [
        sum(len(s.split()) >= MIN_WORDS for s in steps)
        for steps in corpus(run)["test"]["instructions"]
    ]
    yield Difference(
        "Test recipes that the filter keeps (%)",
        100 * fmean(count > 0 for count in kept),
        100 * fmean(_FEWEST_RELEASED <= count <= MAX_INSTRUCTIONS for count in kept),
    )


def geluykens_differences(run: Run) -> Iterator[Difference]:
    """On plan-aware decoding's outputs, which every run has."""
    (system,) = liu.table_4_systems(run)[liu.PLAN_AWARE]
    each = zip(system.sample(run), outputs(run, system), strict=True)
    pairs = [Pair(recipe, row["instructions"]) for recipe, row in each]
    for metric, name, decimals in [
        ("rouge_1", "ROUGE-1", 3),
        ("requirement_coverage", "Requirement coverage", 1),
        ("essential_coverage", "Essential coverage", 1),
    ]:
        both = [metric, f"{metric}_released"]
        rows = score_recipes(pairs, lexicon(run), run.tagger, both)
        yield Difference(name, total([rows], both[0]).value, total([rows], both[1]).value, decimals)
    if system in geluykens.guided_systems(run).values():
        found, matcher = totals(run, system), geluykens.matcher_settings(run)
        ours, theirs = found["kendall_tau"], found["kendall_tau_released"]
        taus = [tau.value if tau.recipes else None for tau in (ours, theirs)]
        yield Difference("Kendall τ", taus[0], taus[1], 3)
        yield Difference("Recipes that have a τ", ours.recipes, theirs.recipes)
        rescaled = found["bertscore"].value
        raw = matcher.baseline + rescaled * (1 - matcher.baseline)
        yield Difference("BERTScore, by rescaling alone", rescaled, raw, 3)
