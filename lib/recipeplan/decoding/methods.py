"""Every decoding method. To add one, write a function that gives a `Decoder`, and list it in
`DECODERS` at the end of this file.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple

from recipeplan.decoding.beam import BeamSearch, by_beams, ends_of
from recipeplan.decoding.constraints import avoiding
from recipeplan.decoding.core import Vocabulary
from recipeplan.decoding.layout import Layout, Transcript
from recipeplan.decoding.loop import Choose
from recipeplan.decoding.neurologic import FOR_RECIPES, NeuroLogic, PhraseTable
from recipeplan.decoding.ruled_beam import RuledSearch, plan_in_beam, ruling
from recipeplan.decoding.rules import (
    Guide,
    Rule,
    by_rule,
    greedy,
    plan_aware,
    top_k,
    without_bare_labels,
)
from recipeplan.decoding.strict import StrictSearch, opening_verbs, strictly
from recipeplan.errors import RecipeplanError
from recipeplan.recipes import Procedure
from recipeplan.recipes.ingredients import check_conflicts, clauses
from recipeplan.recipes.schema import Schema
from recipeplan.settings import Decoding


class Context(NamedTuple):
    """What a method may use besides its settings. It is the same for all the recipes of a call."""

    layout: Layout
    schema: Schema
    guide: Callable[[], Guide]  # loads it
    avoid: Sequence[str]
    states_plan: bool  # in the prompts
    recipes: Sequence[Procedure]
    vocabulary: Vocabulary


class Decoder(NamedTuple):
    start: Callable[[Transcript], Any]  # a recipe's search, with `done`, `settled()` and `output()`
    choose: Choose[Any]
    beams: int = 1


def rule_decoder(rule: Rule, decoding: Decoding, context: Context) -> Decoder:
    """The rule scores each text's likeliest next tokens. A beam search adds those scores up."""
    rule = without_bare_labels(rule) if context.states_plan else rule
    if decoding.beams == 1:
        return Decoder(lambda text: text, by_rule(rule, decoding.width, context.guide))
    start = partial(RuledSearch, beams=decoding.beams, width=decoding.width)
    return Decoder(start, partial(by_beams, rescore=ruling(rule, context.guide)), decoding.beams)


def beam_decoder(decoding: Decoding, context: Context) -> Decoder:
    beams = decoding.width
    return Decoder(lambda text: BeamSearch(beams, *ends_of(text), text.bans), by_beams, beams)


def plan_beam_decoder(decoding: Decoding, context: Context) -> Decoder:
    rule = plan_in_beam(context.guide(), decoding.alpha)
    return rule_decoder(rule, replace(decoding, beams=decoding.width), context)


def neurologic_decoder(decoding: Decoding, context: Context) -> Decoder:
    """One clause for each ingredient, as in Liu et al."""
    layout, beams, avoid = context.layout, decoding.width, context.avoid
    for recipe in context.recipes if avoid else ():
        check_conflicts(recipe, avoid)
    names = {recipe: clauses(recipe, avoid) for recipe in context.recipes}
    places = {recipe: place for place, recipe in enumerate(names)}
    spelt = cache(lambda phrase: {tuple(layout.phrase(phrase)), tuple(layout.opening(phrase))})
    tokens = ([chain(*map(spelt, clause)) for clause in own] for own in names.values())
    table = PhraseTable(tokens, context.vocabulary.inside_word)

    def start(text: Transcript) -> NeuroLogic:
        recipe, length = text.prompt.recipe, len(text.prompt.tokens)
        bans = avoiding(avoid, recipe, layout.spelling, chain(*names[recipe])) if avoid else None
        return NeuroLogic(table, places[recipe], FOR_RECIPES, length, beams, *ends_of(text), bans)

    return Decoder(start, by_beams, beams)


def strict_decoder(decoding: Decoding, context: Context) -> Decoder:
    layout, schema = context.layout, context.schema
    verbs = [
        {tuple(layout.opening(verb)) for verb in opening_verbs(schema, stage)}
        for stage in schema.names
    ]
    return Decoder(lambda text: StrictSearch(text, verbs), strictly)


DECODERS: dict[str, Callable[[Decoding, Context], Decoder]] = {
    "greedy": lambda decoding, context: rule_decoder(greedy, decoding, context),
    "top-k": lambda decoding, context: rule_decoder(top_k(decoding.seed), decoding, context),
    "beam": beam_decoder,
    "neurologic": neurologic_decoder,
    "plan-aware": lambda decoding, context: rule_decoder(
        plan_aware(context.guide(), decoding.alpha), decoding, context
    ),
    "plan-beam": plan_beam_decoder,
    "strict": strict_decoder,
}


def check_method(method: str) -> None:
    if method not in DECODERS:
        raise RecipeplanError(f"unknown method {method!r}; choose from {', '.join(DECODERS)}")
