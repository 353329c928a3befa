"""The planner's plans and the classifier's stages for the held-out splits."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from recipeplan.experiments import data
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import weights, weights_job
from recipeplan.metrics.plans import best_fixed_plan
from recipeplan.recipes import Procedure
from recipeplan.runtime.files import Row, checksum, write_json, write_rows
from recipeplan.store.jobs import Job, fill_rows

if TYPE_CHECKING:
    from recipeplan.models.classifier import StageClassifier

_PLANS_AT_ONCE, _CLASSIFIED_RECIPES = 128, 4000
COMMONEST, BEST_FIXED = "Most common plan", "Best fixed plan"
SUMMARISED_PLANS = 10_000  # the head of a split: a bootstrap over all Recipe1M's would take hours


def planned(run: Run, recipes: Sequence[Procedure]) -> Iterator[list[Row]]:
    """Each recipe's ``id`` and the planner's ``plan``, a batch at a time."""
    from recipeplan.models.planner import Planner

    planner = Planner(weights(run, "planner"), run.schema, run.placement)
    size = run.settings.decode_batch_size or _PLANS_AT_ONCE
    for start in tqdm(range(0, len(recipes), size), "Planning", disable=None, leave=False):
        batch = recipes[start : start + size]
        plans = planner.plan(batch, run.settings.plan_beams)
        yield [{"id": r.id, "plan": plan} for r, plan in zip(batch, plans, strict=True)]


def plans_job(run: Run, split: str) -> Job:
    """Plans for the whole test split, as in Table 2, or for the validation sample."""

    def build(folder: Path) -> None:
        if split == "test":
            recipes = [Procedure.from_text(**row) for row in data.liu_split(run, split)]
        else:
            recipes = data.sample(run, split)
        fill_rows(folder / "plans.jsonl", recipes, partial(planned, run))

    inputs = {"split": split, "recipes": "all", "beams": run.settings.plan_beams}
    if split != "test":
        inputs |= data.sample_identity(run, run.settings.validation_recipes)
    return Job("plans", 2, inputs, build, [weights_job(run, "planner")], shared=True)


def predicted_plans(run: Run, split: str) -> dict[str, list[int]]:
    if run.results:
        return run.results.predicted_plans(split)
    return {row["id"]: row["plan"] for row in run.rows(plans_job(run, split), "plans.jsonl")}


def reference_plans_job(run: Run) -> Job:
    """What Table 2 compares with: the held-out silver plans, and two plans that never change."""

    def build(folder: Path) -> None:
        sampled = {recipe.id for recipe in data.sample(run, "validation")}
        for split in data.HELD_OUT:
            skipped, silver = data.left_out(run, split), data.silver_plans(run, split)
            ids = (id_ for id_ in list(silver)[:SUMMARISED_PLANS] if id_ not in skipped)
            ids = (id_ for id_ in ids if split == "test" or id_ in sampled)
            write_rows(folder / f"{split}.jsonl", ({"id": id_, "plan": silver[id_]} for id_ in ids))
        training = list(data.silver_plans(run, "train").values())
        ((commonest, _),) = Counter(map(tuple, training)).most_common(1)
        best = best_fixed_plan(training[:SUMMARISED_PLANS], len(run.schema.names))
        write_json(folder / "fixed.json", {COMMONEST: commonest, BEST_FIXED: best})

    inputs = data.sample_identity(run, run.settings.validation_recipes)
    return Job("reference_plans", 1, inputs, build, [data.labels_job(run)])


def load_classifier(run: Run) -> "StageClassifier":
    from recipeplan.models.classifier import StageClassifier

    return StageClassifier.load(weights(run, "classifier"), run.schema, run.placement)


def classified_job(run: Run) -> Job:
    def build(folder: Path) -> None:
        classifier = load_classifier(run)
        write_rows(folder / "prefixes.jsonl", _on_prefixes(run, classifier))
        write_rows(folder / "gold.jsonl", _on_gold(run, classifier))

    inputs = {"gold": checksum(data.stage_labels_file(run)), "seed": run.settings.seed}
    return Job("classified", 1, inputs, build, [weights_job(run, "classifier")])


def _on_prefixes(run: Run, classifier: "StageClassifier") -> Iterator[Row]:
    """Each test recipe's steps, cut at random places."""
    from recipeplan.training.tasks import random_prefix

    recipes = list(islice(data.labelled_split(run, "test"), _CLASSIFIED_RECIPES))
    stream = random.Random(run.settings.seed)
    cuts = [[random_prefix(step, stream) for step in one["instructions"]] for one in recipes]
    predicted = iter(classifier.predict(list(chain.from_iterable(cuts))))
    for recipe, prefixes in zip(recipes, cuts, strict=True):
        yield {
            "id": recipe["id"],
            "words": [len(prefix.split()) for prefix in prefixes],
            "silver": recipe["plan"],
            "classifier": [next(predicted) for _ in prefixes],
        }


def _on_gold(run: Run, classifier: "StageClassifier") -> Iterator[Row]:
    """Each model-labelled step, with the tagger's stage and the classifier's."""
    gold = data.gold_instructions(run)
    texts = [row["text"] for row in gold]
    silver = run.schema.ids(run.tagger.stages(texts))
    for row, tag, prediction in zip(gold, silver, classifier.predict(texts), strict=True):
        found = {"silver": tag, "classifier": prediction, "gold": run.schema.ids(row["stages"])}
        yield {"id": row["id"], "step": row["step"], **found}
