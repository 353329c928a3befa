"""Geluykens et al.'s experiments: training each model, keeping what it writes, and scoring that."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recipeplan.corpora.reading import paper_examples
from recipeplan.experiments.data import (
    SAMPLE_SETTINGS,
    corpus,
    corpus_job,
    ingredients_job,
    prompts_digest,
    sample_identity,
    unfiltered_sample,
)
from recipeplan.experiments.outputs import bertscore_settings, evaluators
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import data_card, training_job
from recipeplan.metrics import ingredients
from recipeplan.metrics.faults import outcomes
from recipeplan.metrics.scoring import (
    GELUYKENS_METRICS,
    TITLE_METRICS,
    Pair,
    Row,
    rounded,
    score_recipes,
)
from recipeplan.recipes import Procedure
from recipeplan.runtime import parallel
from recipeplan.runtime.files import write_json
from recipeplan.settings import Scratch
from recipeplan.store.jobs import Job, fill_rows, read_manifest

if TYPE_CHECKING:
    from recipeplan.models.generator import Completion
    from recipeplan.translation.translator import Translator

_CURVE_RECIPES = 16


@dataclass(frozen=True)
class Entry:
    """One column of Table 4."""

    model: str
    problem: str

    @property
    def name(self) -> str:
        return f"{self.model}_{self.problem.lower()}"


def translator_job(run: Run, entry: Entry) -> Job:
    training = getattr(run.settings, entry.model)

    def task(_: Any) -> Any:
        from recipeplan.translation.task import translation_task

        held_out = unfiltered_sample(run, "validation", _CURVE_RECIPES)
        recipes = corpus(run)["train"]
        return translation_task(recipes, held_out, entry.problem, training, data_card(run))

    return training_job(run, entry.name, training, task, corpus_job(run))


def translation_sample(run: Run) -> list[Procedure]:
    return unfiltered_sample(run, "test", run.settings.translation_recipes)


def examples() -> list[Procedure]:
    """The inputs of the paper's Tables 1, 3, 5 and 6."""
    return paper_examples("geluykens")


def translations_job(run: Run, entry: Entry) -> Job:
    """All that the book needs of a trained model, since its weights are not recorded."""
    settings, parent = run.settings, translator_job(run, entry)
    is_scratch = isinstance(getattr(settings, entry.model), Scratch)
    least = settings.scratch_min_tokens if is_scratch else 0
    search = (
        settings.translation_beams,
        settings.translation_tokens,
        settings.decode_batch_size,
        settings.translation_no_repeat,
    )

    @cache
    def translator() -> "Translator":
        from recipeplan.translation.translator import Translator

        return Translator.load(run.folder(parent), run.placement)

    def translated(recipes: list[Procedure]) -> Iterator[list[Row]]:
        for batch in translator().translate(recipes, *search, min_new_tokens=least):
            yield [row(recipes[one.position], one) for one in batch]

    def row(recipe: Procedure, one: "Completion") -> Row:
        found: Row = {"id": recipe.id, "title": one.title, "instructions": one.instructions}
        found["truncated"] = one.truncated
        if recipe.instructions:
            found["surprise"] = translator().likelihood(recipe)
        return found

    def build(folder: Path) -> None:
        # The same model's outputs for another sample are taken, and may spare us its weights.
        others = list(run.store.variants(job, *SAMPLE_SETTINGS))
        for name, recipes in [
            ("outputs.jsonl", translation_sample(run)),
            ("examples.jsonl", examples()),
        ]:
            known = (other / name for other in others)
            progress = run.store.save_progress if name == "outputs.jsonl" else None
            fill_rows(folder / name, recipes, translated, known, progress)
        if parallel.is_first() and others:
            for name in ("curve.jsonl", "model.json"):
                shutil.copyfile(others[0] / name, folder / name)
        elif parallel.is_first():
            weights = run.folder(parent)
            shutil.copyfile(weights / "curve.jsonl", folder / "curve.jsonl")
            facts = {
                "parameters": translator().parameters,
                "seconds": read_manifest(weights)["seconds"],
            }
            write_json(folder / "model.json", facts)

    inputs = {
        **sample_identity(run, min(settings.translation_recipes, settings.test_recipes)),
        "beams": settings.translation_beams,
        "max_new_tokens": settings.translation_tokens,
        "no_repeat": settings.translation_no_repeat,
        "shuffled": False,  # as in every stored key
        "examples": prompts_digest(examples()),
        **({"min_new_tokens": least} if least else {}),
    }
    job = Job("translations", 2, inputs, build, [parent], shared=True)
    return job


def entries(run: Run) -> list[Entry]:
    pairs = product(run.settings.problems, run.settings.translators)
    return [Entry(model, problem) for problem, model in pairs]


def jobs(run: Run) -> Iterator[Job]:
    """Each model is decoded and scored as soon as it has trained. Only BART's weights are kept."""
    for entry in entries(run):
        if entry.model == "bart":
            yield translator_job(run, entry)
        yield from (translations_job(run, entry), eight_metrics_job(run, entry))


def eight_metrics_job(run: Run, entry: Entry) -> Job:
    parent = translations_job(run, entry)

    def scored(recipes: list[Procedure]) -> Iterator[list[Row]]:
        found = {row["id"]: row for row in run.rows(parent, "outputs.jsonl")}
        tools = replace(evaluators(run), likelihood=lambda recipe: found[recipe.id]["surprise"])
        for recipe in recipes:
            output = found[recipe.id]
            (row,) = score_recipes([Pair(recipe, output["instructions"])], GELUYKENS_METRICS, tools)
            row["claims"] = outcomes(recipe, output["instructions"], tools.lexicon)
            if entry.problem == "P2":
                titles = Pair(Procedure.from_text("", [], [recipe.title]), [output["title"]])
                row["title"] = rounded(score_recipes([titles], TITLE_METRICS, tools)[0])
            yield [{"id": recipe.id, **rounded(row)}]

    def build(folder: Path) -> None:
        fill_rows(folder / "scores.jsonl", translation_sample(run), scored)

    inputs = {
        "metrics": GELUYKENS_METRICS,
        "parser": ingredients.MATCHER,
        "matcher": str(bertscore_settings(run)),
        "recipes": run.settings.translation_recipes,
    }
    return Job("eight_metrics", 1, inputs, build, [parent, ingredients_job(run)], shared=True)
