"""The systems of Liu et al.'s Table 4, the choice of alpha, and the jobs behind them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from recipeplan.experiments.data import ingredients_job, labels_job, near_copies_job
from recipeplan.experiments.outputs import NEAREST, System, scores, scores_job, system_jobs
from recipeplan.experiments.planning import (
    classified_job,
    plans_job,
    prior_job,
    reference_plans_job,
    similar_plans_job,
)
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import (
    classifier_job,
    fast_guide_job,
    generator_job,
    planner_job,
)
from recipeplan.metrics.plans import plan_match
from recipeplan.metrics.scoring import METRICS, Row
from recipeplan.runtime.files import write_json
from recipeplan.store.jobs import Job

BASELINES = ("Top-k", "Beam", "NeuroLogic")
PLAN_AWARE, ORACLE, REFERENCES = "Plan-aware", "Plan-aware, oracle", "References"
GREEDY, OTHER_PLAN = "Greedy", "Plan-aware, another plan"
COPIED, IN_PROMPT = "Nearest recipe, copied", "Plan in the prompt"
_ERRORS_IN_AN_INTERVAL = 3.92  # standard errors, in one of 95%


def sweep(run: Run) -> dict[float, System]:
    """Plan-aware decoding of the validation sample at each alpha, 0 always among them."""
    alphas = sorted({0.0, *run.settings.alphas})
    return {
        alpha: System(run.settings.decoding("plan-aware", alpha=alpha), "validation")
        for alpha in alphas
    }


def alpha_job(run: Run) -> Job:
    """The least alpha whose plan match is within a standard error of the best.

    Only those whose BLEU is no lower than at alpha 0 compete.
    """
    systems = sweep(run)

    def build(folder: Path) -> None:
        bleu, match = (
            {alpha: METRICS[name].total([scores(run, system)]) for alpha, system in systems.items()}
            for name in ("bleu", "plan_match")
        )
        harmless = [alpha for alpha in systems if bleu[alpha].value >= bleu[0].value]
        best = max((match[alpha] for alpha in harmless), key=lambda score: score.value)
        enough = best.value - (best.high - best.low) / _ERRORS_IN_AN_INTERVAL
        write_json(folder / "alpha.json", min(a for a in harmless if match[a].value >= enough))

    return Job("alpha", 2, {}, build, [scores_job(run, system) for system in systems.values()])


def chosen_alpha(run: Run) -> float:
    if run.settings.alpha is not None:
        return run.settings.alpha
    return float(run.json(alpha_job(run), "alpha.json"))


def baselines(run: Run, zero_shot: bool = False) -> dict[str, list[System]]:
    """Each row's systems: one for each seed."""
    s = run.settings
    seeds = range(s.seed, s.seed + (s.language_model_seeds if zero_shot else s.sampling_seeds))
    rows = (
        [method_system(run, "top-k", zero_shot, seed=seed) for seed in seeds],
        [method_system(run, "beam", zero_shot)],
        [method_system(run, "neurologic", zero_shot)],
    )
    return dict(zip(BASELINES, rows, strict=True))


def table_4_systems(run: Run, zero_shot: bool = False) -> dict[str, list[System]]:
    """One block of Table 4: on the fine-tuned generator, or zero-shot on the language model."""
    guided = method_system(run, "plan-aware", zero_shot, alpha=chosen_alpha(run))
    rows = baselines(run, zero_shot) | {
        PLAN_AWARE: [guided],
        ORACLE: [replace(guided, oracle=True)],
    }
    if zero_shot:  # the generator's layout has no place for a plan
        rows[IN_PROMPT] = [replace(method_system(run, "greedy", zero_shot), plan_in_prompt=True)]
    else:
        rows = {GREEDY: [method_system(run, "greedy", zero_shot)]} | rows
    same = replace(guided, decoding=None, zero_shot=False)
    return rows | {COPIED: [replace(same, name=NEAREST)], REFERENCES: [same]}


def method_system(run: Run, method: str, zero_shot: bool, **options: Any) -> System:
    s = run.settings
    if not zero_shot:
        return System(s.decoding(method, **options))
    decoding = s.decoding(method, max_new_tokens=s.language_model_tokens, **options)
    return System(decoding, recipes=s.language_model_recipes, zero_shot=True)


def controls(run: Run) -> dict[str, System]:
    """On the sample's head: three rows with another guard, and one on another recipe's plan."""
    s, alpha = run.settings, chosen_alpha(run)
    rows = table_4_systems(run.changed(no_repeat=s.control_no_repeat, alpha=alpha))
    found = {name: rows[name][0] for name in (*BASELINES[1:], PLAN_AWARE)}
    found[OTHER_PLAN] = replace(table_4_systems(run)[PLAN_AWARE][0], other_plans=True)
    return {name: replace(one, recipes=s.control_recipes) for name, one in found.items()}


def jobs(run: Run) -> Iterator[Job]:
    yield from data_jobs(run)
    yield from classifier_jobs(run)
    if not run.settings.checkpoints:
        yield fast_guide_job(run)
    yield from planner_jobs(run)
    yield from alpha_jobs(run)
    yield from table_4_jobs(run)


def data_jobs(run: Run) -> Iterator[Job]:
    yield from (near_copies_job(run), ingredients_job(run), labels_job(run))


def classifier_jobs(run: Run) -> Iterator[Job]:
    yield from (classifier_job(run), classified_job(run))


def planner_jobs(run: Run) -> Iterator[Job]:
    if run.settings.plans_from == "similar":
        yield similar_plans_job(run)
    else:
        yield from (planner_job(run), prior_job(run))
    yield from (reference_plans_job(run), plans_job(run, "validation"), plans_job(run, "test"))


def alpha_jobs(run: Run) -> Iterator[Job]:
    yield from (classifier_job(run), plans_job(run, "validation"), generator_job(run))
    for system in sweep(run).values():
        yield from system_jobs(run, system)
    yield alpha_job(run)


def table_4_jobs(run: Run) -> Iterator[Job]:
    blocks = (table_4_systems(run, zero_shot).values() for zero_shot in (False, True))
    for system in chain(*chain(*blocks), controls(run).values()):
        yield from system_jobs(run, system)


def blind_plan_matches(statistics: Sequence[Row], labels: Iterable[Row]) -> list[float]:
    """Each recipe's plan match by a judge's stages, or NaN if its very text has none."""
    stages = {row["text"]: row["stages"] for row in labels}
    return [
        plan_match(stages[row["text"]], row["plan"]) if row["text"] in stages else math.nan
        for row in statistics
    ]
