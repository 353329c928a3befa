"""How well a system's text reads: a second model's surprise at it, and its made-up words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from tqdm import tqdm

from recipeplan.experiments.data import corpus, corpus_stage
from recipeplan.experiments.outputs import System, outputs, outputs_stage, sample_of
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import identity_of
from recipeplan.metrics.scoring import Row
from recipeplan.recipes import Procedure
from recipeplan.resumable import fill_rows
from recipeplan.store import Stage
from recipeplan.tagging import english
from recipeplan.words import stems

_VOCABULARY_RECIPES = 50_000


def fluency_stage(run: Run, system: System) -> Stage:
    """For as many recipes as strict decoding writes."""

    def judged(recipes: list[Procedure]) -> Iterator[list[Row]]:
        from recipeplan.models.judge import Judge

        judge = Judge(run.settings.judge, run.settings.precision)
        texts = {row["id"]: " ".join(row["instructions"]) for row in outputs(run, system)}
        for recipe in tqdm(recipes, "Judging", disable=None):
            text = f" {texts[recipe.id]}".rstrip()
            bits, tokens, _ = judge.surprise(f"{recipe.title}\n\nInstructions:", text)
            yield [{"id": recipe.id, "bits": round(bits, 2), "tokens": tokens}]

    head = replace(system, recipes=min(len(system.sample(run)), run.settings.strict_recipes))

    def build(folder: Path) -> None:
        fill_rows(folder / "fluency.jsonl", head.sample(run), judged)

    inputs = {
        **identity_of(run.settings.judge),
        "precision": run.settings.precision,
        **sample_of(run, head),
    }
    parent = outputs_stage(run, system) if system.decoding else corpus_stage(run)
    return Stage("fluency", 1, inputs, build, [parent], shared=True)


def fluency(run: Run, system: System) -> list[Row]:
    return run.rows(fluency_stage(run, system), "fluency.jsonl")


def known_words(run: Run) -> set[str]:
    """Those of the training split, and those that spaCy's English model was trained on."""
    recipes = islice(corpus(run)["train"]["instructions"], _VOCABULARY_RECIPES)
    return set(stems(" ".join(chain(*recipes, english.vocabulary()))))


def unknown_words(recipe: Procedure, steps: Sequence[str], known: set[str]) -> set[str]:
    own = stems(" ".join([recipe.title, *recipe.ingredients]))
    return {w for w in stems(" ".join(steps)) if w.isalpha() and w not in known} - set(own)
