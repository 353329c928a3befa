"""Questions that neither paper asks. They count for nothing in the papers' totals."""

from collections.abc import Iterator

from recipeplan.experiments import blind, liu
from recipeplan.experiments.planning import fixed_plan, held_out_plans
from recipeplan.experiments.run import Run
from recipeplan.experiments.scorecard.claim import Claim, Comparison
from recipeplan.experiments.scorecard.liu import against
from recipeplan.metrics.plans import ngram_f1
from recipeplan.metrics.statistics import mean_difference

_BLOCK = "generation#a-current-model"


def on_a_current_model(run: Run) -> Iterator[Claim]:
    """Liu et al.'s three main claims from Table 4, zero-shot on the language model."""
    for text, metric in [
        ("follows the plan better", "plan_match"),
        ("has a higher BLEU", "bleu"),
        ("has a higher ROUGE-L", "rouge_l_released"),
    ]:
        found = against(run, liu.PLAN_AWARE, liu.BASELINES, metric, zero_shot=True)
        yield Claim(f"Zero-shot, plan-aware decoding {text} than every baseline", "", _BLOCK, found)


def checks(run: Run) -> Iterator[Claim]:
    yield from on_a_current_model(run)
    found = against(run, liu.PLAN_AWARE, [liu.IN_PROMPT], "plan_match", zero_shot=True)
    yield Claim(
        "Zero-shot, it follows the plan better than a prompt that states it", "", _BLOCK, found
    )
    for zero_shot, how in [(False, "Fine-tuned"), (True, "Zero-shot")]:
        text = f"{how}, it has a higher BLEU than copying the nearest training recipe"
        found = against(run, liu.PLAN_AWARE, [liu.COPIED], "bleu", zero_shot)
        yield Claim(text, "", _BLOCK if zero_shot else "generation#table-4", found)
        text = f"{how}, it follows the plan better than every baseline by blind model labels too"
        found, lacks = _blind(run, zero_shot), "This run's text has no labels"
        yield Claim(text, "", "generation#is-the-control-real", found, lacks=lacks)
    text = "The run's planner has a higher n-gram F1 than the best fixed plan"
    yield Claim(text, "", "planner#table-2", [planner_against_fixed(run)])


def planner_against_fixed(run: Run) -> Comparison:
    predicted, references = held_out_plans(run)
    fixed = [fixed_plan(run)] * len(references)
    ours, theirs = (list(map(ngram_f1, plans, references)) for plans in (predicted, fixed))
    return Comparison("Best fixed plan", mean_difference(ours, theirs))


def _blind(run: Run, zero_shot: bool) -> list[Comparison]:
    rows = liu.table_4_systems(run, zero_shot)
    ours, *others = (blind.plan_matches(run, rows[n][0]) for n in (liu.PLAN_AWARE, *liu.BASELINES))
    found = [
        Comparison(name, mean_difference(ours, theirs))
        for name, theirs in zip(liu.BASELINES, others, strict=True)
    ]
    return found if all(one.difference for one in found) else []
