"""Training Geluykens et al.'s models, and keeping what they write."""

import random
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recipeplan.corpora.examples import paper_examples
from recipeplan.experiments.data import corpus, corpus_stage, unfiltered_sample
from recipeplan.experiments.run import Run
from recipeplan.experiments.training import data_card, training_stage
from recipeplan.files import append_rows, digest, resume_rows, write_json, write_rows
from recipeplan.recipes import Procedure
from recipeplan.store import Stage, read_manifest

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
    examples = paper_examples("geluykens")
    search = (settings.translation_beams, settings.translation_tokens, settings.decode_batch_size)

    def build(folder: Path) -> None:
        from recipeplan.translation.translator import Translator

        weights = run.folder(parent)
        translator = Translator.load(weights, settings.precision)
        for name, recipes in [("outputs", translation_sample(run)), ("examples", examples)]:
            path = folder / f"{name}.jsonl"
            done = {row["id"]: row for row in resume_rows(path)}
            left = [recipe for recipe in recipes if recipe.id not in done]
            given = [shuffled(r, settings.seed) for r in left] if entry.shuffled else left
            for batch in translator.translate(given, *search):
                rows = []
                for position, title, tasks, truncated in batch:
                    recipe = left[position]
                    row: dict[str, Any] = {"id": recipe.id, "title": title, "instructions": tasks}
                    row["truncated"] = truncated
                    if recipe.instructions:
                        row["surprise"] = translator.surprise(recipe)
                        row["surprise_shuffled"] = translator.surprise(
                            shuffled(recipe, settings.seed)
                        )
                    rows.append(row)
                append_rows(path, rows)
                done |= {row["id"]: row for row in rows}
            write_rows(path, (done[recipe.id] for recipe in recipes))
        shutil.copyfile(weights / "curve.jsonl", folder / "curve.jsonl")
        facts = {"parameters": translator.parameters, "seconds": read_manifest(weights)["seconds"]}
        write_json(folder / "model.json", facts)

    inputs = {
        "recipes": min(settings.translation_recipes, settings.test_recipes),
        "beams": settings.translation_beams,
        "max_new_tokens": settings.translation_tokens,
        "shuffled": entry.shuffled,
        "examples": digest(repr([(recipe.title, recipe.ingredients) for recipe in examples])),
    }
    return Stage("translations", 1, inputs, build, [parent])


def shuffled(recipe: Procedure, seed: int) -> Procedure:
    """With its requirements in another order, if they have one."""
    lines, stream = recipe.ingredients, random.Random(f"{seed} {recipe.id}")
    while lines == recipe.ingredients and len(set(lines)) > 1:
        stream.shuffle(lines)
    return Procedure.from_text(recipe.title, lines, recipe.instructions, recipe.id)
