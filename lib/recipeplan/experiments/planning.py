"""The planner's plans for the held-out splits."""

from pathlib import Path

from tqdm import tqdm

from recipeplan.experiments.data import liu_split, sample, sample_size
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import planner_stage
from recipeplan.files import append_rows, resume_rows
from recipeplan.recipes import Procedure
from recipeplan.store import Stage


def plans_stage(run: Run, split: str) -> Stage:
    """Plans for the whole test split, as in Table 2, or for the validation sample."""
    settings = run.settings

    def build(folder: Path) -> None:
        from recipeplan.models.planner import Planner

        planner = Planner(run.folder(planner_stage(run)), run.schema, settings.precision)
        if split == "test":
            recipes = [Procedure.from_text(**row) for row in liu_split(run, split)]
        else:
            recipes = sample(run, split)
        path = folder / "plans.jsonl"
        size = max(1, settings.decode_batch_size // max(1, settings.plan_samples))
        starts = range(len(resume_rows(path)), len(recipes), size)
        for start in tqdm(starts, f"Planning {split}", unit="batch", disable=None):
            batch = recipes[start : start + size]
            plans = planner.plan(batch, settings.plan_samples, settings.seed)
            append_rows(path, ({"id": r.id, "plan": p} for r, p in zip(batch, plans, strict=True)))

    inputs = {
        "split": split,
        "recipes": "all" if split == "test" else sample_size(run, split),
        "samples": settings.plan_samples,
        "seed": settings.seed,
    }
    return Stage("plans", 1, inputs, build, [planner_stage(run)])


def predicted_plans(run: Run, split: str) -> dict[str, list[int]]:
    return {row["id"]: row["plan"] for row in run.rows(plans_stage(run, split), "plans.jsonl")}
