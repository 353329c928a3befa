"""Scoring the entries of Geluykens et al.'s Table 4, and our own decoders, by their metrics."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from pathlib import Path

from recipeplan import shipped
from recipeplan.experiments import beyond, liu
from recipeplan.experiments.data import ingredients_stage, lexicon
from recipeplan.experiments.outputs import System, generator, outputs, outputs_stage
from recipeplan.experiments.run import Run
from recipeplan.experiments.translating import (
    PROBLEMS,
    Entry,
    translation_sample,
    translations_stage,
    translator_stage,
)
from recipeplan.metrics import claims
from recipeplan.metrics.catalogue import GELUYKENS_METRICS, TITLE_METRICS
from recipeplan.metrics.matching import MatcherSettings
from recipeplan.metrics.scoring import Matchers, Pair, Row, rounded, score_recipes, title_pair
from recipeplan.recipes import Procedure
from recipeplan.resumable import fill_rows
from recipeplan.store import Stage

SHUFFLED = Entry("bart", "P1", shuffled=True)
Source = Entry | System  # what wrote some tasks


def entries(run: Run) -> list[Entry]:
    return [Entry(model, problem) for problem, model in product(PROBLEMS, run.settings.translators)]


def guided_systems(run: Run) -> dict[str, System]:
    """The first paper's decoder and ours, for the table across the papers."""
    if not run.settings.translators:
        return {}
    return {
        "Plan-aware, GPT-2": liu.table_4_systems(run)[liu.PLAN_AWARE][0],
        "Strict, untrained model": beyond.systems(run)[beyond.STRICT],
    }


def stages(run: Run) -> Iterator[Stage]:
    """Each model is decoded and scored as soon as it has trained. Only BART's weights are kept."""
    for entry in entries(run) + [SHUFFLED] * (SHUFFLED.model in run.settings.translators):
        if entry.model == "bart":
            yield translator_stage(run, entry)
        yield from (translations_stage(run, entry), eight_metrics_stage(run, entry))
    yield from (eight_metrics_stage(run, system) for system in guided_systems(run).values())


def matcher_settings(run: Run) -> MatcherSettings:
    return MatcherSettings.published(run.settings.matcher.base, run.settings.matcher.tiny)


def written(run: Run, source: Source) -> list[Row]:
    """Its outputs for the head of the sample: as much of it as the source has decoded."""
    if isinstance(source, Entry):
        return run.rows(translations_stage(run, source), "outputs.jsonl")
    return outputs(run, source)[: run.settings.translation_recipes]


def eight_metrics_stage(run: Run, source: Source) -> Stage:
    def scored(recipes: list[Procedure]) -> Iterator[list[Row]]:
        names, tagger = lexicon(run), run.tagger
        matchers = Matchers(matcher_settings(run), shipped.matcher)
        own_model = cache(lambda: generator(run, source))  # type: ignore[arg-type]
        found = {row["id"]: row for row in written(run, source)}

        def measured(pair: Pair, metrics: Sequence[str]) -> Row:
            return rounded(score_recipes([pair], names, tagger, metrics, matchers)[0])

        for recipe in recipes:
            output = found[recipe.id]
            row = {
                "id": recipe.id,
                **measured(Pair(recipe, output["instructions"]), GELUYKENS_METRICS),
                "surprise": output.get("surprise") or own_model().surprise(recipe),
                "claims": claims.outcomes(recipe, output["instructions"], names),
            }
            if isinstance(source, Entry) and source.problem == "P2":
                row["title"] = measured(title_pair(recipe, output["title"]), TITLE_METRICS)
            yield [row]

    def build(folder: Path) -> None:
        recipes = translation_sample(run)[: len(written(run, source))]
        fill_rows(folder / "scores.jsonl", recipes, scored)

    inputs = {
        "metrics": GELUYKENS_METRICS,
        "matcher": str(matcher_settings(run)),
        "recipes": run.settings.translation_recipes,
    }
    parent = (
        translations_stage(run, source) if isinstance(source, Entry) else outputs_stage(run, source)
    )
    return Stage("eight_metrics", 1, inputs, build, [parent, ingredients_stage(run)], shared=True)


def eight_metrics(run: Run, source: Source) -> list[Row]:
    return run.rows(eight_metrics_stage(run, source), "scores.jsonl")
