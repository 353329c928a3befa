"""Each decoding method, as a function from a batch of orders to their steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from recipeplan.decoding.batch import Output
from recipeplan.decoding.beam import BeamSearch, search
from recipeplan.decoding.constraints import Constraints
from recipeplan.decoding.guard import Guard, word_guard
from recipeplan.decoding.guidance import Guide
from recipeplan.decoding.layout import Layout
from recipeplan.decoding.neurologic import NeuroLogic
from recipeplan.decoding.plan_aware import PlanAware
from recipeplan.decoding.stepwise import Chooser, Greedy, TopK, decode
from recipeplan.decoding.strict import StrictSearch, write_strictly
from recipeplan.recipes import Procedure
from recipeplan.recipes.phrases import recipe_phrases
from recipeplan.settings import Decoding


class Order(NamedTuple):
    """One recipe, ready for a decoder."""

    recipe: Procedure
    plan: Sequence[int]
    prompt: list[int]
    limit: int  # in new tokens


class Text(NamedTuple):
    instructions: list[str]
    truncated: bool = False
    tokens: Sequence[int] = ()  # strict decoding gives none, since it joins whole steps


@dataclass(frozen=True)
class Request:
    """All that a method may need for one batch."""

    model: Any
    layout: Layout
    orders: list[Order]
    decoding: Decoding
    guide: Guide
    rules: Callable[[Order], Guide]  # strict decoding's, for one recipe
    avoid: Sequence[str]
    trace: list[Any] | None  # gets plan-aware's decisions, or strict's step searches

    @property
    def prompts(self) -> list[list[int]]:
        return [order.prompt for order in self.orders]

    @property
    def guard(self) -> Guard | None:
        size = self.decoding.no_repeat
        return word_guard(size, cache(self.layout.is_inside_word)) if size else None

    def bans(self, order: Order) -> Constraints | None:
        if not self.avoid:
            return None
        return Constraints(self.layout.spelling, *recipe_phrases(order.recipe, self.avoid))

    def read(self, outputs: list[Output], bans: Sequence[Constraints | None]) -> list[Text]:
        return [
            Text(self.layout.steps(ban.trimmed(tokens) if ban else tokens), truncated, tokens)
            for (tokens, truncated), ban in zip(outputs, bans, strict=True)
        ]


def stepwise(r: Request, chooser: Chooser) -> list[Text]:
    """One sequence for each recipe. The chooser picks among its likeliest next tokens."""
    limits, bans = [order.limit for order in r.orders], list(map(r.bans, r.orders))
    options = [ban for ban in bans if ban], r.layout.has_strayed, r.guard
    return r.read(decode(r.model, r.prompts, limits, r.layout.stop_ids, chooser, *options), bans)


def plan_aware(r: Request) -> list[Text]:
    plans, d = [order.plan for order in r.orders], r.decoding
    return stepwise(r, PlanAware(plans, r.guide, r.layout, d.alpha, d.width, r.trace))


def beams(r: Request, start: Callable[[Request, Order], BeamSearch]) -> list[Text]:
    searches = [start(r, order) for order in r.orders]
    outputs = search(r.model, r.prompts, searches, r.guard)
    return r.read(outputs, [one.constraints for one in searches])


def _beam(r: Request, order: Order) -> BeamSearch:
    stops, strayed = r.layout.stop_ids, r.layout.has_strayed
    return BeamSearch(r.decoding.width, order.limit, stops, r.bans(order), strayed)


def _neurologic(r: Request, order: Order) -> BeamSearch:
    layout, phrases = r.layout, recipe_phrases(order.recipe, r.avoid, require=True)
    spellings = [map(layout.phrase, clause) for clause in phrases.clauses]
    wanted = Constraints(layout.spelling, *phrases), spellings
    return NeuroLogic(
        r.decoding.width, order.limit, layout.stop_ids, *wanted, has_strayed=layout.has_strayed
    )


def strict(r: Request) -> list[Text]:
    d = r.decoding
    searches = [
        StrictSearch(o.plan, o.limit, d.width, d.alpha, d.strict, r.layout, r.rules(o), r.bans(o))
        for o in r.orders
    ]
    written = write_strictly(r.model, r.prompts, searches, r.guide)
    if r.trace is not None:
        r.trace.extend(step for one in searches for step in one.finished)
    return list(map(Text, written))


DECODERS: dict[str, Callable[[Request], list[Text]]] = {
    "greedy": lambda r: stepwise(r, Greedy()),
    "top-k": lambda r: stepwise(r, TopK(r.decoding.width, r.decoding.seed, r.prompts)),
    "beam": lambda r: beams(r, _beam),
    "neurologic": lambda r: beams(r, _neurologic),
    "plan-aware": plan_aware,
    "strict": strict,
}
