"""Training Geluykens et al.'s models, and keeping what they write."""

import random
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recipeplan import team
from recipeplan.corpora.examples import paper_examples
from recipeplan.experiments.data import (
    corpus,
    corpus_stage,
    prompts_digest,
    sample_identity,
    unfiltered_sample,
)
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import data_card, training_stage
from recipeplan.files import write_json
from recipeplan.recipes import Procedure
from recipeplan.resumable import Row, fill_rows
from recipeplan.store import Stage, read_manifest

if TYPE_CHECKING:
    from recipeplan.translation.translator import Translator

PROBLEMS = ("P1", "P2")
_CURVE_RECIPES = 16


@dataclass(frozen=True)
class Entry:
    """One column of Table 4."""

    model: str
    problem: str
    shuffled: bool = False  # decode with the requirements in another order


def translator_stage(run: Run, entry: Entry) -> Stage:
    training = getattr(run.settings, entry.model)

    def task(_: Any) -> Any:
        from recipeplan.translation.task import translation_task

        held_out = unfiltered_sample(run, "validation", _CURVE_RECIPES)
        recipes = corpus(run)["train"]
        return translation_task(recipes, held_out, entry.problem, training, data_card(run))

    name = f"{entry.model}_{entry.problem.lower()}"
    return training_stage(run, name, training, task, corpus_stage(run))


def translation_sample(run: Run) -> list[Procedure]:
    return unfiltered_sample(run, "test", run.settings.translation_recipes)


def translations_stage(run: Run, entry: Entry) -> Stage:
    """All that the book needs of a trained model, since its weights are not recorded."""
    settings, parent = run.settings, translator_stage(run, entry)
    examples = [] if entry.shuffled else paper_examples("geluykens")
    search = (
        settings.translation_beams,
        settings.translation_tokens,
        settings.decode_batch_size,
        settings.translation_no_repeat,
    )

    def translated(translator: "Translator", recipes: list[Procedure]) -> Iterator[list[Row]]:
        moved = [shuffled(recipe, settings.seed) for recipe in recipes]

        def row(position: int, title: str, tasks: list[str], truncated: bool) -> Row:
            recipe = recipes[position]
            found: Row = {"id": recipe.id, "title": title, "instructions": tasks}
            found["truncated"] = truncated
            if recipe.instructions:
                found["surprise"] = translator.surprise(
                    moved[position] if entry.shuffled else recipe
                )
            if recipe.instructions and not entry.shuffled:
                found["surprise_shuffled"] = translator.surprise(moved[position])
            return found

        for batch in translator.translate(moved if entry.shuffled else recipes, *search):
            yield [row(*one) for one in batch]

    def build(folder: Path) -> None:
        from recipeplan.translation.translator import Translator

        weights = run.folder(parent)
        translator = Translator.load(weights, settings.precision)
        for name, recipes in [("outputs", translation_sample(run)), ("examples", examples)]:
            fill_rows(folder / f"{name}.jsonl", recipes, partial(translated, translator))
        if team.is_first():
            shutil.copyfile(weights / "curve.jsonl", folder / "curve.jsonl")
            seconds = read_manifest(weights)["seconds"]
            write_json(
                folder / "model.json", {"parameters": translator.parameters, "seconds": seconds}
            )

    inputs = {
        **sample_identity(run, min(settings.translation_recipes, settings.test_recipes)),
        "beams": settings.translation_beams,
        "max_new_tokens": settings.translation_tokens,
        "no_repeat": settings.translation_no_repeat,
        "shuffled": entry.shuffled,
        "examples": prompts_digest(examples),
    }
    return Stage("translations", 2, inputs, build, [parent], shared=True)


def shuffled(recipe: Procedure, seed: int) -> Procedure:
    """With its requirements in another order, if they have one."""
    lines, stream = recipe.ingredients, random.Random(f"{seed} {recipe.id}")
    while lines == recipe.ingredients and len(set(lines)) > 1:
        stream.shuffle(lines)
    return Procedure.from_text(recipe.title, lines, recipe.instructions, recipe.id)
