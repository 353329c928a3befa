"""Decoding a sample of recipes, and scoring what was written."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from recipeplan.experiments.data import ingredients_stage, lexicon, sample, sample_size
from recipeplan.experiments.labels import labels_stage, silver_plans, tagger_identity
from recipeplan.experiments.planning import plans_stage, predicted_plans
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import classifier_stage, generator_stage
from recipeplan.files import append_rows, resume_rows, write_rows
from recipeplan.metrics.scoring import METRICS, Pair, Row, score_recipes
from recipeplan.scorers import classifier_guide
from recipeplan.settings import GUIDED_METHODS, Decoding
from recipeplan.store import Stage
from recipeplan.tagging.tagger import Tagger

if TYPE_CHECKING:
    from recipeplan.generation import Writer


@dataclass(frozen=True)
class System:
    """One way of writing one split's sample."""

    decoding: Decoding | None  # None stands for the references themselves
    split: str = "test"
    oracle: bool = False  # use the reference plans in place of the planner's

    @property
    def is_guided(self) -> bool:
        return self.decoding is not None and self.decoding.method in GUIDED_METHODS


def outputs_stage(run: Run, system: System) -> Stage:
    decoding = system.decoding
    if decoding is None:
        raise TypeError("the references are not decoded")

    def build(folder: Path) -> None:
        recipes, path = sample(run, system.split), folder / "outputs.jsonl"
        done = {row["id"]: row for row in resume_rows(path)}
        left = [recipe for recipe in recipes if recipe.id not in done]
        given = plans(run, system) if system.is_guided else {}
        batches = writer(run, system.is_guided).write(
            left, [given.get(r.id, []) for r in left], decoding, run.settings.decode_batch_size
        )
        for batch in batches:
            rows = [
                {"id": left[position].id, "instructions": steps, "truncated": truncated}
                for position, steps, truncated, _ in batch
            ]
            append_rows(path, rows)
            done |= {row["id"]: row for row in rows}
        write_rows(path, (done[recipe.id] for recipe in recipes))

    parents = [generator_stage(run)]
    if system.is_guided:
        parents += [classifier_stage(run), _plan_source(run, system)]
    return Stage("outputs", 1, {**asdict(decoding), **_sample_of(run, system)}, build, parents)


def scores_stage(run: Run, system: System) -> Stage:
    def build(folder: Path) -> None:
        recipes, given, written = (
            sample(run, system.split),
            plans(run, system),
            outputs(run, system),
        )
        pairs = [
            Pair(recipe, row["instructions"], run.schema.named(given[recipe.id]))
            for recipe, row in zip(recipes, written, strict=True)
        ]
        rows = score_recipes(pairs, lexicon(run), Tagger(run.schema))
        write_rows(
            folder / "scores.jsonl",
            ({"id": recipe.id, **_rounded(row)} for recipe, row in zip(recipes, rows, strict=True)),
        )

    parents = [ingredients_stage(run), _plan_source(run, system)]
    if system.decoding:
        parents.append(outputs_stage(run, system))
    inputs = {"metrics": METRICS, **tagger_identity(run), **_sample_of(run, system)}
    return Stage("scores", 1, inputs, build, parents)


def outputs(run: Run, system: System) -> list[Row]:
    """``id``, ``instructions`` and ``truncated``, in the sample's order."""
    if system.decoding:
        return run.rows(outputs_stage(run, system), "outputs.jsonl")
    recipes = sample(run, system.split)
    return [{"id": r.id, "instructions": r.instructions, "truncated": False} for r in recipes]


def scores(run: Run, system: System) -> list[Row]:
    return run.rows(scores_stage(run, system), "scores.jsonl")


def plans(run: Run, system: System) -> dict[str, list[int]]:
    """The plans that guide a system, or that an unguided one is measured against."""
    return (silver_plans if system.oracle else predicted_plans)(run, system.split)


def writer(run: Run, guided: bool = True) -> "Writer":
    from recipeplan.generation import Writer
    from recipeplan.models.classifier import StageClassifier
    from recipeplan.models.generator import Generator

    precision = run.settings.precision
    generator = Generator(run.folder(generator_stage(run)), precision)
    if not guided:
        return Writer(generator)
    classifier = StageClassifier(run.folder(classifier_stage(run)), run.schema, precision)
    return Writer(generator, classifier_guide(classifier), lexicon(run))


def _plan_source(run: Run, system: System) -> Stage:
    return labels_stage(run) if system.oracle else plans_stage(run, system.split)


def _sample_of(run: Run, system: System) -> dict[str, str | int]:
    return {"split": system.split, "recipes": sample_size(run, system.split)}


def _rounded(row: Row) -> Row:
    return {name: round(v, 4) if isinstance(v, float) else v for name, v in row.items()}
