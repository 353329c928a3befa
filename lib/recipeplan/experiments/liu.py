"""The systems of Liu et al.'s Table 4, the choice of alpha, and the stages behind them."""

from collections.abc import Iterator
from pathlib import Path

from recipeplan.experiments.classifying import classified_stage
from recipeplan.experiments.data import ingredients_stage
from recipeplan.experiments.labels import labels_stage
from recipeplan.experiments.outputs import System, scores, scores_stage, system_stages
from recipeplan.experiments.planning import plans_stage, prior_stage, with_greedy_plans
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

PLAN_AWARE, ORACLE, REFERENCES = "Plan-aware", "Plan-aware, oracle", "References"


def plan_aware(run: Run, alpha: float) -> Decoding:
    return Decoding("plan-aware", run.settings.max_new_tokens, run.settings.candidates, alpha)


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


def baselines(run: Run) -> dict[str, list[System]]:
    settings, cap = run.settings, run.settings.max_new_tokens
    seeds = range(settings.seed, settings.seed + settings.sampling_seeds)
    return {
        "Top-k": [System(Decoding("top-k", cap, settings.top_k, seed=seed)) for seed in seeds],
        "Beam": [System(Decoding("beam", cap, settings.beams))],
        "NeuroLogic": [System(Decoding("neurologic", cap, settings.beams))],
    }


def table_4_systems(run: Run) -> dict[str, list[System]]:
    """Each row's systems: one for each seed."""
    guided = plan_aware(run, chosen_alpha(run))
    return {
        **baselines(run),
        PLAN_AWARE: [System(guided)],
        ORACLE: [System(guided, oracle=True)],
        REFERENCES: [System(None)],
    }


def stages(run: Run) -> Iterator[Stage]:
    yield from (ingredients_stage(run), labels_stage(run))
    yield from (classifier_stage(run), classified_stage(run))
    if not run.settings.checkpoints:
        yield fast_guide_stage(run)
    yield from (planner_stage(run), prior_stage(run))
    yield from (plans_stage(run, "validation"), plans_stage(run, "test"))
    if run.settings.plan_samples:
        yield plans_stage(with_greedy_plans(run), "test")
    yield generator_stage(run)
    for system in sweep(run).values():
        yield from system_stages(run, system)
    yield alpha_stage(run)
    for systems in table_4_systems(run).values():
        for system in systems:
            yield from system_stages(run, system)
