"""The planner's plans and the classifier's stages for the held-out splits."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from recipeplan.experiments.data import (
    HELD_OUT,
    gold_instructions,
    labelled_split,
    labels_job,
    left_out,
    liu_split,
    sample,
    sample_identity,
    sample_size,
    silver_plans,
    stage_labels_file,
)
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import classifier_job, planner_job
from recipeplan.metrics.plans import best_fixed_plan
from recipeplan.recipes import Procedure
from recipeplan.runtime.files import Row, checksum, write_json, write_rows
from recipeplan.store.jobs import Job, fill_rows

_PLANS_AT_ONCE = 128
COMMONEST, BEST_FIXED = "Most common plan", "Best fixed plan"
SUMMARISED_PLANS = 10_000  # the head of a split: a bootstrap over all Recipe1M's would take hours


def load_planner(run: Run) -> Callable[[Sequence[Procedure]], list[list[int]]]:
    from recipeplan.models.planner import Planner

    planner = Planner(run.folder(planner_job(run)), run.schema, run.placement)
    return partial(planner.plan, beams=run.settings.plan_beams)


def plans_job(run: Run, split: str) -> Job:
    """Plans for the whole test split, as in Table 2, or for the validation sample."""
    settings = run.settings

    def planned(recipes: list[Procedure]) -> Iterator[list[Row]]:
        planner = load_planner(run)
        size = settings.decode_batch_size or _PLANS_AT_ONCE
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

    inputs: dict[str, Any] = {"split": split, "recipes": "all"}
    if split != "test":
        inputs |= sample_identity(run, sample_size(run, split))
    inputs["beams"] = settings.plan_beams
    return Job("plans", 2, inputs, build, [planner_job(run)], shared=True)


def predicted_plans(run: Run, split: str) -> dict[str, list[int]]:
    return {row["id"]: row["plan"] for row in run.rows(plans_job(run, split), "plans.jsonl")}


def reference_plans_job(run: Run) -> Job:
    """What Table 2 compares with: the held-out silver plans, and two plans that never change."""

    def build(folder: Path) -> None:
        sampled = {recipe.id for recipe in sample(run, "validation")}
        for split in HELD_OUT:
            skipped, silver = left_out(run, split), silver_plans(run, split)
            ids = (id_ for id_ in list(silver)[:SUMMARISED_PLANS] if id_ not in skipped)
            ids = (id_ for id_ in ids if split == "test" or id_ in sampled)
            write_rows(folder / f"{split}.jsonl", ({"id": id_, "plan": silver[id_]} for id_ in ids))
        training = list(silver_plans(run, "train").values())
        ((commonest, _),) = Counter(map(tuple, training)).most_common(1)
        best = best_fixed_plan(training[:SUMMARISED_PLANS], len(run.schema.names))
        write_json(folder / "fixed.json", {COMMONEST: commonest, BEST_FIXED: best})

    inputs = sample_identity(run, sample_size(run, "validation"))
    return Job("reference_plans", 1, inputs, build, [labels_job(run)])


MAX_RECIPES = 4000


def classified_job(run: Run) -> Job:
    settings = run.settings

    def build(folder: Path) -> None:
        from recipeplan.models.classifier import StageClassifier
        from recipeplan.training.tasks import random_prefix

        classifier = StageClassifier.load(
            run.folder(classifier_job(run)), run.schema, run.placement
        )
        recipes, stream = labelled_split(run, "test"), random.Random(settings.seed)
        rows = []
        for recipe in recipes.select(range(min(MAX_RECIPES, len(recipes)))):
            prefixes = [random_prefix(step, stream) for step in recipe["instructions"]]
            rows.append((recipe, prefixes))
        predicted = iter(classifier.predict([prefix for _, cut in rows for prefix in cut]))
        write_rows(
            folder / "prefixes.jsonl",
            (
                {
                    "id": recipe["id"],
                    "words": [len(prefix.split()) for prefix in prefixes],
                    "silver": recipe["plan"],
                    "classifier": [next(predicted) for _ in prefixes],
                }
                for recipe, prefixes in rows
            ),
        )

        gold = gold_instructions(run)
        texts = [row["text"] for row in gold]
        silver = run.schema.ids(run.tagger.stages(texts))
        write_rows(
            folder / "gold.jsonl",
            (
                {"id": row["id"], "step": row["step"], "silver": tag, "classifier": prediction}
                | {"gold": run.schema.ids(row["stages"])}
                for row, tag, prediction in zip(
                    gold, silver, classifier.predict(texts), strict=True
                )
            ),
        )

    inputs = {"gold": checksum(stage_labels_file(run)), "seed": settings.seed}
    return Job("classified", 1, inputs, build, [classifier_job(run)])
