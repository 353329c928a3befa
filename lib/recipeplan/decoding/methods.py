"""Every decoding method. To add one, write a function that gives a `Decoder`, and list it in
`DECODERS` at the end of this file.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from recipeplan.decoding.beam import BeamSearch, NeuroLogic, by_beams, by_text
from recipeplan.decoding.constraints import Constraints
from recipeplan.decoding.layout import Layout, Transcript
from recipeplan.decoding.loop import Choose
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
from recipeplan.recipes.names import recipe_phrases
from recipeplan.recipes.schema import Schema
from recipeplan.settings import Decoding


class Context(NamedTuple):
    """What a method may use besides its settings. It is the same for all the recipes of a call."""

    layout: Layout
    schema: Schema
    guide: Callable[[], Guide]  # loads it
    avoid: Sequence[str]
    states_plan: bool  # in the prompts


class Decoder(NamedTuple):
    start: Callable[[Transcript], Any]  # a recipe's search, with `done`, `settled()` and `output()`
    choose: Choose[Any]
    beams: int = 1


def rule_decoder(rule: Rule, decoding: Decoding, context: Context) -> Decoder:
    """One sequence for each recipe. The rule picks among its likeliest next tokens."""
    rule = without_bare_labels(rule) if context.states_plan else rule
    return Decoder(lambda text: text, by_rule(rule, decoding.width, context.guide))


def beam_decoder(decoding: Decoding, context: Context) -> Decoder:
    layout, beams = context.layout, decoding.width

    def start(text: Transcript) -> BeamSearch:
        return BeamSearch(beams, text.prompt.limit, layout.stop_ids, text.bans, layout.has_strayed)

    return Decoder(start, by_text if context.avoid or layout.can_stray else by_beams, beams)


def neurologic_decoder(decoding: Decoding, context: Context) -> Decoder:
    layout, beams = context.layout, decoding.width

    def start(text: Transcript) -> NeuroLogic:
        phrases = recipe_phrases(text.prompt.recipe, context.avoid, require=True)
        constraints = Constraints(layout.spelling, *phrases)
        spellings = [map(layout.phrase, clause) for clause in phrases.clauses]
        limit, stops = text.prompt.limit, layout.stop_ids
        return NeuroLogic(beams, limit, stops, constraints, spellings, layout.has_strayed)

    return Decoder(start, by_text, beams)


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
    "strict": strict_decoder,
}


def check_method(method: str) -> None:
    if method not in DECODERS:
        raise RecipeplanError(f"unknown method {method!r}; choose from {', '.join(DECODERS)}")
