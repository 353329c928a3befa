"""The two ways in which `generate` writes a chunk of recipes: a language model, or a translator."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

from recipeplan.decoding.guidance import Guide
from recipeplan.decoding.stepwise import Candidates, Rule
from recipeplan.errors import RecipeplanError
from recipeplan.recipes import Procedure
from recipeplan.runtime.devices import Placement
from recipeplan.settings import GUIDED_METHODS, Decoding, Settings
from recipeplan.tagging.tagger import Tagger
from recipeplan.writing import shipped
from recipeplan.writing.examples import Examples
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
    planned: bool = True  # False if the plan was read off the steps


Drafter = Callable[[Sequence[Procedure], Plans], Iterator[Draft]]


def with_titles(
    recipes: Sequence[Procedure], batch_size: int | None, avoid: Sequence[str], placement: Placement
) -> list[Procedure]:
    """P2 is a title for the requirements, and then tasks for both. BART writes the title."""
    untitled = [recipe for recipe in recipes if not recipe.title]
    titles = iter(
        shipped.bart("P2", placement).titles(untitled, batch_size, avoid) if untitled else ()
    )
    return [recipe if recipe.title else replace(recipe, title=next(titles)) for recipe in recipes]


def by_translator(
    translator: "Translator", decoding: Decoding, batch_size: int | None, avoid: Sequence[str]
) -> Drafter:
    def draft(recipes: Sequence[Procedure], plans: Plans) -> Iterator[Draft]:
        beams, limit = Settings.translation_beams, decoding.max_new_tokens
        batches = translator.translate(recipes, beams, limit, batch_size, decoding.no_repeat, avoid)
        return (
            Draft(
                title if translator.layout.writes_title else recipes[n].title,
                plans[n],
                steps,
                truncated,
            )
            for n, title, steps, truncated in _in_order(batches)
        )

    return draft


class Options(NamedTuple):
    """What only a language model takes."""

    scorer: Scorer | str | None
    rule: Rule | None
    plan_in_prompt: bool
    examples: Sequence[Procedure] | None
    on_step: Callable[[str], None] | None
    wants_plans: bool  # from the planner, where none is given


def by_language_model(
    model: shipped.Model,
    steering: Steering,
    options: Options,
    every_recipe: Sequence[Procedure],
    every_plan: Plans,
    decoding: Decoding,
    batch_size: int | None,
    avoid: Sequence[str],
) -> Drafter:
    """Checks that every recipe fits the model, before any is decoded."""
    planning = steering.planning() if options.wants_plans and not all(every_plan) else None
    if is_guided := decoding.method in GUIDED_METHODS and (planning or any(every_plan)):
        steering.check_guide(options.scorer)
    # Before the guide, since loading briefly takes twice its size.
    generator, schema = shipped.generator(model, steering.placement), steering.schema
    writer = Writer(
        generator,
        steering.guide(options.scorer) if is_guided else Guide(),
        steering.lexicon(),
        schema.names if options.plan_in_prompt else (),
        options.rule and checked_rule(options.rule),
        schema.domain,
        None if options.examples is None else Examples(options.examples),
    )
    for recipe, plan in zip(every_recipe, every_plan, strict=True):
        writer.order(recipe, plan, decoding)
    tell = options.on_step if decoding.method == "checked" else None

    def draft(recipes: Sequence[Procedure], given: Plans) -> Iterator[Draft]:
        plans = planning(recipes, given) if planning else given
        on_step = (lambda step: tell(_capitalised(step))) if tell else None
        batches = writer.write(recipes, plans, decoding, batch_size, None, avoid, on_step)
        for n, steps, truncated, _ in _in_order(batches):
            steps = list(map(_capitalised, steps))
            plan = plans[n] or schema.ids(Tagger(schema).stages(steps))
            yield Draft(recipes[n].title, plan, steps, truncated, bool(plans[n]))

    return draft


def _in_order(batches: Iterable[Iterable[Any]]) -> Iterator[Any]:
    """Each output, as soon as it and all before it have ended."""
    waiting, wanted = {}, 0
    for one in chain.from_iterable(batches):
        waiting[one.position] = one
        while wanted in waiting:
            yield waiting.pop(wanted)
            wanted += 1


def _capitalised(step: str) -> str:
    return step[:1].upper() + step[1:]


def checked_rule(rule: Rule) -> Rule:
    def checked(candidates: Candidates) -> torch.Tensor:
        answer, like = rule(candidates), candidates.log_probs
        wanted = f"a rule must give a score for each candidate, in the shape {list(like.shape)}"
        try:
            scores = torch.as_tensor(answer, device=like.device)
        except (TypeError, ValueError, RuntimeError) as error:
            raise RecipeplanError(f"{wanted}: {error}") from error
        if scores.shape != like.shape:
            raise RecipeplanError(f"{wanted}, not {list(scores.shape)}")
        # If it rules out every candidate, the likeliest is written.
        return torch.where(scores.isnan(), -torch.inf, scores)

    return checked
