"""The systems of Liu et al.'s Table 4, the choice of alpha, and the stages behind them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from recipeplan.experiments.classifying import classified_stage
from recipeplan.experiments.data import ingredients_stage, near_copies_stage
from recipeplan.experiments.labels import labels_stage
from recipeplan.experiments.outputs import NEAREST, System, scores, scores_stage, system_stages
from recipeplan.experiments.planning import planners, plans_stage, prior_stage, similar_plans_stage
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import (
    classifier_stage,
    fast_guide_stage,
    generator_stage,
    planner_stage,
)
from recipeplan.files import write_json
from recipeplan.metrics.scoring import total
from recipeplan.settings import Decoding
from recipeplan.store import Stage

BASELINES = ("Top-k", "Beam", "NeuroLogic")
PLAN_AWARE, ORACLE, REFERENCES = "Plan-aware", "Plan-aware, oracle", "References"
COPIED, IN_PROMPT = "Nearest recipe, copied", "Plan in the prompt"


def decoding(run: Run, method: str, zero_shot: bool = False, **options: Any) -> Decoding:
    """A method with the run's cap, width and guard."""
    s = run.settings
    width = {"top-k": s.top_k, "plan-aware": s.candidates}.get(method, s.beams)
    cap = s.language_model_tokens if zero_shot else s.max_new_tokens
    return Decoding(method, cap, width, no_repeat=s.no_repeat, **options)


def plan_aware(run: Run, alpha: float) -> Decoding:
    return decoding(run, "plan-aware", alpha=alpha)


def sweep(run: Run) -> dict[float, System]:
    """Plan-aware decoding of the validation sample at each alpha, 0 always among them."""
    alphas = sorted({0.0, *run.settings.alphas})
    return {alpha: System(plan_aware(run, alpha), "validation") for alpha in alphas}


def alpha_stage(run: Run) -> Stage:
    """The alpha with the best plan match, of those whose BLEU is no lower than at alpha 0."""
    systems = sweep(run)

    def build(folder: Path) -> None:
        def measured(alpha: float, metric: str) -> float:
            return total([scores(run, systems[alpha])], metric).value

        harmless = [alpha for alpha in systems if measured(alpha, "bleu") >= measured(0, "bleu")]
        best = max(harmless, key=lambda alpha: measured(alpha, "plan_match"))
        write_json(folder / "alpha.json", best)

    return Stage("alpha", 1, {}, build, [scores_stage(run, system) for system in systems.values()])


def chosen_alpha(run: Run) -> float:
    if run.settings.alpha is not None:
        return run.settings.alpha
    return float(run.json(alpha_stage(run), "alpha.json"))


def baselines(run: Run, zero_shot: bool = False) -> dict[str, list[System]]:
    """Each row's systems: one for each seed."""
    s = run.settings
    seeds = range(s.seed, s.seed + (s.language_model_seeds if zero_shot else s.sampling_seeds))
    rows = (
        [_system(run, "top-k", zero_shot, seed=seed) for seed in seeds],
        [_system(run, "beam", zero_shot)],
        [_system(run, "neurologic", zero_shot)],
    )
    return dict(zip(BASELINES, rows, strict=True))


def table_4_systems(run: Run, zero_shot: bool = False) -> dict[str, list[System]]:
    """One block of Table 4: on the fine-tuned generator, or zero-shot on the language model."""
    guided = _system(run, "plan-aware", zero_shot, alpha=chosen_alpha(run))
    rows = baselines(run, zero_shot) | {
        PLAN_AWARE: [guided],
        ORACLE: [replace(guided, oracle=True)],
    }
    if zero_shot:  # the generator's layout has no place for a plan
        rows[IN_PROMPT] = [replace(_system(run, "greedy", zero_shot), plan_in_prompt=True)]
    same = replace(guided, decoding=None, pretrained=False)
    return rows | {COPIED: [replace(same, name=NEAREST)], REFERENCES: [same]}


def _system(run: Run, method: str, zero_shot: bool, **options: Any) -> System:
    recipes = run.settings.language_model_recipes if zero_shot else 0
    return System(
        decoding(run, method, zero_shot, **options), recipes=recipes, pretrained=zero_shot
    )


def guard_trials(run: Run) -> dict[int, System]:
    """NeuroLogic, which loops most, on validation recipes with each size of the guard."""
    return {
        size: System(
            decoding(run.changed(no_repeat=size), "neurologic"),
            "validation",
            recipes=run.settings.guard_recipes,
            name=f"guard-trial-{size}",
        )
        for size in run.settings.no_repeat_trials
    }


def unguarded(run: Run) -> dict[str, System]:
    """The paper's methods as it ran them, on the sample's head. Empty if the run has no guard."""
    if not run.settings.no_repeat:
        return {}
    rows = table_4_systems(run.changed(no_repeat=0, alpha=chosen_alpha(run)))
    size = run.settings.guard_recipes
    return {
        name: replace(rows[name][0], recipes=size, name=f"unguarded-{name.lower()}")
        for name in (*BASELINES, PLAN_AWARE)
    }


def stages(run: Run) -> Iterator[Stage]:
    yield from (near_copies_stage(run), ingredients_stage(run), labels_stage(run))
    yield from (classifier_stage(run), classified_stage(run))
    if not run.settings.checkpoints:
        yield fast_guide_stage(run)
    if run.settings.plans_from == "similar":
        yield similar_plans_stage(run)
    yield from (planner_stage(run), prior_stage(run), plans_stage(run, "validation"))
    yield from (plans_stage(planning, "test") for planning in planners(run).values())
    yield generator_stage(run)
    for system in (*guard_trials(run).values(), *sweep(run).values()):
        yield from system_stages(run, system)
    yield alpha_stage(run)
    blocks = (table_4_systems(run, zero_shot).values() for zero_shot in (False, True))
    for system in chain(*chain(*blocks), unguarded(run).values()):
        yield from system_stages(run, system)
