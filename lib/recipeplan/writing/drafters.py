"""The two ways in which `generate` writes a chunk of recipes: a language model, or a translator."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from recipeplan.decoding.guidance import Guide
from recipeplan.recipes import Procedure
from recipeplan.settings import GUIDED_METHODS, Decoding, Settings
from recipeplan.writing import shipped
from recipeplan.writing.guides import Scorer
from recipeplan.writing.steering import Steering
from recipeplan.writing.writer import Writer

if TYPE_CHECKING:
    from recipeplan.translation.translator import Translator

Plans = Sequence[list[int]]  # an empty one is not given


class Draft(NamedTuple):
    title: str
    plan: list[int]
    instructions: list[str]
    truncated: bool


Drafter = Callable[[Sequence[Procedure], Plans], list[Draft]]


def with_titles(
    recipes: Sequence[Procedure], batch_size: int, avoid: Sequence[str]
) -> list[Procedure]:
    """P2 is a title for the requirements, and then tasks for both. BART writes the title."""
    untitled = [recipe for recipe in recipes if not recipe.title]
    titles = iter(shipped.bart("P2").titles(untitled, batch_size, avoid) if untitled else ())
    return [recipe if recipe.title else replace(recipe, title=next(titles)) for recipe in recipes]


def by_translator(
    translator: "Translator", decoding: Decoding, batch_size: int, avoid: Sequence[str]
) -> Drafter:
    def draft(recipes: Sequence[Procedure], plans: Plans) -> list[Draft]:
        beams, limit = Settings.translation_beams, decoding.max_new_tokens
        batches = translator.translate(recipes, beams, limit, batch_size, decoding.no_repeat, avoid)
        return [
            Draft(
                title if translator.layout.writes_title else recipes[n].title,
                plans[n],
                steps,
                truncated,
            )
            for n, title, steps, truncated in sorted(chain.from_iterable(batches))
        ]

    return draft


def by_language_model(
    model: str | Path,
    steering: Steering,
    scorer: Scorer | str | None,
    plan_in_prompt: bool,
    every_recipe: Sequence[Procedure],
    every_plan: Plans,
    decoding: Decoding,
    batch_size: int,
    avoid: Sequence[str],
) -> Drafter:
    """Checks that every recipe fits the model, before any is decoded."""
    guide = steering.guide(scorer) if decoding.method in GUIDED_METHODS else Guide()
    planning = None if all(every_plan) else steering.planning()
    stated = steering.schema.names if plan_in_prompt else ()
    writer = Writer(shipped.generator(model), guide, shipped.lexicon(), stated)
    for recipe, plan in zip(every_recipe, every_plan, strict=True):
        writer.order(recipe, plan, decoding)

    def draft(recipes: Sequence[Procedure], given: Plans) -> list[Draft]:
        plans = planning(recipes, given) if planning else given
        written = writer.write_all(recipes, plans, decoding, batch_size, avoid=avoid)
        return [
            Draft(recipes[n].title, plans[n], [s[:1].upper() + s[1:] for s in steps], truncated)
            for n, steps, truncated, _ in written
        ]

    return draft
