"""Scoring the entries of Geluykens et al.'s Table 4, and our own decoders, by their metrics."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

from recipeplan.experiments import liu
from recipeplan.experiments.data import ingredients_job
from recipeplan.experiments.outputs import (
    System,
    bertscore_settings,
    evaluators,
    generator,
    outputs,
    outputs_job,
)
from recipeplan.experiments.run import Run
from recipeplan.experiments.translating import (
    Entry,
    translation_sample,
    translations_job,
    translator_job,
)
from recipeplan.metrics import ingredients
from recipeplan.metrics.behaviours import outcomes
from recipeplan.metrics.catalogue import GELUYKENS_METRICS, METRICS, TITLE_METRICS
from recipeplan.metrics.metric import Pair, Row
from recipeplan.metrics.score import Score
from recipeplan.metrics.scoring import rounded, score_recipes
from recipeplan.recipes import Procedure
from recipeplan.store.jobs import Job
from recipeplan.store.rows import fill_rows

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
