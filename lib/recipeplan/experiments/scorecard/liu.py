"""The claims of Liu et al."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from recipeplan.experiments import cases, liu, studies
from recipeplan.experiments.outputs import scores
from recipeplan.experiments.planning import BART, fixed_plan, held_out_plans, planners
from recipeplan.experiments.reported import REPORTED
from recipeplan.experiments.run import Run
from recipeplan.experiments.scorecard.claim import Claim, Comparison
from recipeplan.metrics.catalogue import METRICS
from recipeplan.metrics.plans import ngram_precisions
from recipeplan.metrics.statistics import mean_difference
from recipeplan.ratings.analysis import compare
from recipeplan.ratings.importing import Ratings

_RATERS = "Awaits raters"
_SLIPS = {"Repeated step", "Oven never used"}


def claims(run: Run, ratings: str | Path) -> Iterator[Claim]:
    """Each metric is the one that made the paper's figure, where its code shows which."""
    for text, metric in [
        ("Plan-aware decoding follows the plan better than every baseline", "plan_match"),
        ("Plan-aware decoding has a higher BLEU than every baseline", "bleu"),
        ("Plan-aware decoding has a higher ROUGE-L than every baseline", "rouge_l_released"),
    ]:
        yield _table_4(run, text, metric, liu.PLAN_AWARE, liu.BASELINES, main=True)
    answers = studies.answers(run, ratings)
    text = "People rate its recipes above beam search's and NeuroLogic's, on fluency and quality"
    yield Claim(text, "4.3.3", "human-evaluation", _rated(answers), main=True, lacks=_RATERS)
    text = "It names fewer ingredients that were not given than every baseline"
    yield _table_4(run, text, "extra_released", liu.PLAN_AWARE, liu.BASELINES)
    text, rivals = "NeuroLogic covers the most ingredients", ("Top-k", "Beam", liu.PLAN_AWARE)
    yield _table_4(run, text, "coverage_released", "NeuroLogic", rivals)
    text = "The reference's plan gives a higher BLEU than the planner's"
    yield _table_4(run, text, "bleu", liu.ORACLE, [liu.PLAN_AWARE])
    text = "With no guard, fewer of its recipes repeat a step or heat an oven for nothing"
    yield Claim(text, "4.3.3", "generation#without-the-guard", _slips(run))
    text = "BART learns which stage follows which: its bigram match beats a fixed plan's"
    yield Claim(text, "4.1", "planner#table-2", [_bigrams(run)])
    text = "Its plans' lengths are distributed like the references'"
    yield Claim(text, "4.1", "plan-lengths", lacks="The measure is undefined")
    text = "The classifier agrees with people on at least 56.3% of instructions"
    yield Claim(text, "4.2", "human-evaluation", _agreement(run, answers), lacks=_RATERS)


def against(
    run: Run, name: str, rivals: Sequence[str], metric: str, zero_shot: bool = False
) -> list[Comparison]:
    rows = liu.table_4_systems(run, zero_shot)
    ours, *others = ([scores(run, system) for system in rows[row]] for row in (name, *rivals))
    return [
        Comparison(rival, METRICS[metric].difference(ours, theirs), lower="extra" in metric)
        for rival, theirs in zip(rivals, others, strict=True)
    ]


def _table_4(
    run: Run, text: str, metric: str, name: str, rivals: Sequence[str], main: bool = False
) -> Claim:
    claim = Claim(text, "4.3.3", "generation#table-4", against(run, name, rivals, metric), main)
    if metric == "plan_match" or not claim.deciding:  # the tagger's verbs are our own
        return claim
    ours, theirs = (
        REPORTED["table_4"][row][metric.removesuffix("_released")]
        for row in (name, claim.deciding.rival)
    )
    return replace(claim, reported=f"{ours - theirs:+.1f}")


def _slips(run: Run) -> list[Comparison]:
    systems = liu.unguarded(run) or cases.methods(run)
    slips = {
        name: [
            100 * any(fault.kind in _SLIPS for fault in one.faults)
            for one in cases.sample_versions(run, systems[name])
        ]
        for name in ("Beam", "NeuroLogic", liu.PLAN_AWARE)
    }
    ours = slips.pop(liu.PLAN_AWARE)
    return [Comparison(name, mean_difference(ours, row), lower=True) for name, row in slips.items()]


def _bigrams(run: Run) -> Comparison:
    predicted, references = held_out_plans(planners(run)[BART])
    fixed = [fixed_plan(run)] * len(references)
    ours, theirs = (
        [
            next(iter(ngram_precisions([a], [b], 2)), math.nan)
            for a, b in zip(plans, references, strict=True)
        ]
        for plans in (predicted, fixed)
    )
    return Comparison("Best fixed plan", mean_difference(ours, theirs))


def _rated(answers: dict[str, Ratings]) -> list[Comparison]:
    rivals = {page: rival for page, rival in studies.RIVALS.items() if rival != liu.ORACLE}
    return [
        Comparison(f"{rival}, on {aspect}", judged.difference, decimals=2)
        for page, rival in (rivals.items() if rivals.keys() <= answers.keys() else ())
        for aspect, judged in compare(answers[page]).items()
    ]


def _agreement(run: Run, answers: dict[str, Ratings]) -> list[Comparison]:
    if studies.STAGE_PAGE not in answers:
        return []
    agrees = studies.human_agreement(run, answers[studies.STAGE_PAGE])["Stage classifier"]
    reported = [REPORTED["table_3"]["Stage classifier"]] * len(agrees)
    return [Comparison("The reported figure", mean_difference([100 * a for a in agrees], reported))]
