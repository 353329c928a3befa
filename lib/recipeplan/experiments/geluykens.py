"""Geluykens et al.'s experiments: training each model, keeping what it writes, and scoring that."""

import random
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recipeplan.corpora.reading import paper_examples
from recipeplan.experiments import liu
from recipeplan.experiments.data import (
    SAMPLE_SETTINGS,
    corpus,
    corpus_job,
    ingredients_job,
    prompts_digest,
    sample_identity,
    unfiltered_sample,
)
from recipeplan.experiments.outputs import (
    System,
    bertscore_settings,
    evaluators,
    generator,
    outputs,
    outputs_job,
)
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import data_card, training_job
from recipeplan.metrics import ingredients
from recipeplan.metrics.faults import outcomes
from recipeplan.metrics.scoring import (
    GELUYKENS_METRICS,
    METRICS,
    TITLE_METRICS,
    Pair,
    Row,
    rounded,
    score_recipes,
)
from recipeplan.metrics.statistics import Score
from recipeplan.recipes import Procedure
from recipeplan.runtime import parallel
from recipeplan.runtime.files import write_json
from recipeplan.settings import Scratch
from recipeplan.store.jobs import Job, fill_rows, read_manifest

if TYPE_CHECKING:
    from recipeplan.translation.translator import Translator

_CURVE_RECIPES = 16


@dataclass(frozen=True)
class Entry:
    """One column of Table 4."""

    model: str
    problem: str
    shuffled: bool = False  # decode with the requirements in another order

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


def translations_job(run: Run, entry: Entry) -> Job:
    """All that the book needs of a trained model, since its weights are not recorded."""
    settings, parent = run.settings, translator_job(run, entry)
    examples = [] if entry.shuffled else paper_examples("geluykens")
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
        moved = [shuffled(recipe, settings.seed) for recipe in recipes]
        sources, likelihood = moved if entry.shuffled else recipes, translator().likelihood

        def row(position: int, title: str, tasks: list[str], truncated: bool) -> Row:
            recipe = recipes[position]
            found: Row = {"id": recipe.id, "title": title, "instructions": tasks}
            found["truncated"] = truncated
            if recipe.instructions:
                found["surprise"] = likelihood(sources[position])
            if recipe.instructions and not entry.shuffled:
                found["surprise_shuffled"] = likelihood(moved[position])
            return found

        for batch in translator().translate(sources, *search, min_new_tokens=least):
            yield [row(one.position, one.title, one.instructions, one.truncated) for one in batch]

    def build(folder: Path) -> None:
        # The same model's outputs for another sample are taken, and may spare us its weights.
        others = list(run.store.variants(job, *SAMPLE_SETTINGS))
        for name, recipes in [
            ("outputs.jsonl", translation_sample(run)),
            ("examples.jsonl", examples),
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
        "shuffled": entry.shuffled,
        "examples": prompts_digest(examples),
        **({"min_new_tokens": least} if least else {}),
    }
    job = Job("translations", 2, inputs, build, [parent], shared=True)
    return job


def shuffled(recipe: Procedure, seed: int) -> Procedure:
    """With its requirements in another order, if they have one."""
    lines, stream = recipe.ingredients, random.Random(f"{seed} {recipe.id}")
    while lines == recipe.ingredients and len(set(lines)) > 1:
        stream.shuffle(lines)
    return Procedure.from_text(recipe.title, lines, recipe.instructions, recipe.id)


SHUFFLED = Entry("bart", "P1", shuffled=True)
Source = Entry | System  # what wrote some tasks


def entries(run: Run) -> list[Entry]:
    pairs = product(run.settings.problems, run.settings.translators)
    return [Entry(model, problem) for problem, model in pairs]


def guided_systems(run: Run) -> dict[str, System]:
    """The first paper's decoder, for the table across the papers."""
    if not run.settings.translators:
        return {}
    return {"Plan-aware, GPT-2": liu.table_4_systems(run)[liu.PLAN_AWARE][0]}


def jobs(run: Run) -> Iterator[Job]:
    """Each model is decoded and scored as soon as it has trained. Only BART's weights are kept."""
    for entry in entries(run) + ([SHUFFLED] if SHUFFLED.model in run.settings.translators else []):
        if entry.model == "bart":
            yield translator_job(run, entry)
        yield from (translations_job(run, entry), eight_metrics_job(run, entry))
    yield from (eight_metrics_job(run, system) for system in guided_systems(run).values())


def written(run: Run, source: Source) -> list[Row]:
    """Its outputs for the head of the sample: as much of it as the source has decoded."""
    if isinstance(source, Entry):
        return run.rows(translations_job(run, source), "outputs.jsonl")
    return outputs(run, source)[: run.settings.translation_recipes]


def eight_metrics_job(run: Run, source: Source) -> Job:
    def scored(recipes: list[Procedure]) -> Iterator[list[Row]]:
        found = {row["id"]: row for row in written(run, source)}
        model = cache(lambda: generator(run, source))  # type: ignore[arg-type]
        tools = replace(
            evaluators(run),
            likelihood=lambda r: found[r.id].get("surprise") or model().likelihood(r),
        )
        for recipe in recipes:
            output = found[recipe.id]
            (row,) = score_recipes([Pair(recipe, output["instructions"])], GELUYKENS_METRICS, tools)
            row["claims"] = outcomes(recipe, output["instructions"], tools.lexicon)
            if isinstance(source, Entry) and source.problem == "P2":
                titles = Pair(Procedure.from_text("", [], [recipe.title]), [output["title"]])
                row["title"] = rounded(score_recipes([titles], TITLE_METRICS, tools)[0])
            yield [{"id": recipe.id, **rounded(row)}]

    def build(folder: Path) -> None:
        recipes = translation_sample(run)[: len(written(run, source))]
        fill_rows(folder / "scores.jsonl", recipes, scored)

    inputs = {
        "metrics": GELUYKENS_METRICS,
        "parser": ingredients.MATCHER,
        "matcher": str(bertscore_settings(run)),
        "recipes": run.settings.translation_recipes,
    }
    parent = (
        translations_job(run, source) if isinstance(source, Entry) else outputs_job(run, source)
    )
    return Job("eight_metrics", 1, inputs, build, [parent, ingredients_job(run)], shared=True)


def eight_metrics(run: Run, source: Source) -> list[Row]:
    return run.rows(eight_metrics_job(run, source), "scores.jsonl")


def totals(run: Run, source: Source) -> dict[str, Score]:
    rows = eight_metrics(run, source)
    return {name: METRICS[name].total([rows]) for name in GELUYKENS_METRICS}
