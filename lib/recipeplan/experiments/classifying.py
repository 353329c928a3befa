"""The stage classifier's predictions on test prefixes and on the gold instructions."""

import random
from pathlib import Path

from recipeplan.experiments.labels import gold_instructions, labelled_split, stage_labels_file
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import classifier_job
from recipeplan.runtime.files import checksum, write_rows
from recipeplan.store.jobs import Job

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
