"""The planner's plans for the held-out splits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from recipeplan.experiments.data import liu_split, sample, sample_size
from recipeplan.experiments.labels import labels_stage, silver_plans
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import planner_stage
from recipeplan.files import write_json
from recipeplan.metrics.consensus import feature_shares
from recipeplan.recipes import Procedure
from recipeplan.resumable import Row, fill_rows
from recipeplan.store import Stage


def prior_stage(run: Run) -> Stage:
    def build(folder: Path) -> None:
        shares = feature_shares(list(silver_plans(run, "train").values()))
        write_json(
            folder / "shares.json", {name: round(shares[name], 6) for name in sorted(shares)}
        )

    return Stage("prior", 1, {}, build, [labels_stage(run)])


def load_planner(run: Run) -> Callable[[Sequence[Procedure]], list[list[int]]]:
    from recipeplan.models.planner import Planner

    settings, prior = run.settings, run.json(prior_stage(run), "shares.json")
    planner = Planner(run.folder(planner_stage(run)), run.schema, settings.precision)
    return lambda recipes: planner.plan(recipes, settings.plan_samples, prior, settings.seed)


def with_greedy_plans(run: Run) -> Run:
    return replace(run, settings=replace(run.settings, plan_samples=0))


def plans_stage(run: Run, split: str) -> Stage:
    """Plans for the whole test split, as in Table 2, or for the validation sample."""
    settings = run.settings

    def planned(recipes: list[Procedure]) -> Iterator[list[Row]]:
        planner = load_planner(run)
        size = max(1, settings.decode_batch_size // max(1, settings.plan_samples))
        starts = range(0, len(recipes), size)
        for start in tqdm(starts, f"Planning {split}", unit="batch", disable=None):
            batch = recipes[start : start + size]
            yield [{"id": r.id, "plan": p} for r, p in zip(batch, planner(batch), strict=True)]

    def build(folder: Path) -> None:
        if split == "test":
            recipes = [Procedure.from_text(**row) for row in liu_split(run, split)]
        else:
            recipes = sample(run, split)
        fill_rows(folder / "plans.jsonl", recipes, planned)

    inputs = {
        "split": split,
        "recipes": "all" if split == "test" else sample_size(run, split),
        "samples": settings.plan_samples,
        "seed": settings.seed,
    }
    return Stage("plans", 1, inputs, build, [planner_stage(run), prior_stage(run)], shared=True)


def predicted_plans(run: Run, split: str) -> dict[str, list[int]]:
    return {row["id"]: row["plan"] for row in run.rows(plans_stage(run, split), "plans.jsonl")}
