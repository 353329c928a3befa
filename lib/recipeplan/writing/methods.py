"""Each decoding method, as a function from some orders to their steps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from recipeplan.decoding.beam import BeamSearch, by_beams
from recipeplan.decoding.checked import CheckedSearch, with_checks
from recipeplan.decoding.constraints import Constraints
from recipeplan.decoding.guard import Guard
from recipeplan.decoding.guidance import Guide
from recipeplan.decoding.layout import Layout, Output
from recipeplan.decoding.loop import Choose, S, decode
from recipeplan.decoding.neurologic import NeuroLogic
from recipeplan.decoding.plan_aware import plan_aware
from recipeplan.decoding.stepwise import Rule, by_rule, greedy, top_k, without_bare_labels
from recipeplan.decoding.strict import StrictSearch, strictly
from recipeplan.decoding.transcript import Transcript
from recipeplan.models.generator import Generator
from recipeplan.recipes import Procedure
from recipeplan.recipes.phrases import recipe_phrases
from recipeplan.settings import Decoding


class Order(NamedTuple):
    """One recipe, ready for a decoder."""

    recipe: Procedure
    plan: Sequence[int]
    prompt: list[int]
    limit: int  # in new tokens


class Written(NamedTuple):
    position: int  # of the recipe, in the order given
    instructions: list[str]
    truncated: bool = False
    tokens: Sequence[int] = ()  # strict decoding gives none, since it joins whole steps


Results = Iterator[list[Written]]  # as they end


@dataclass(frozen=True)
class Request:
    """All that a method may need."""

    generator: Generator
    orders: list[Order]
    decoding: Decoding
    batch_size: int | None
    guide: Guide
    rules: Callable[[Order], Guide]  # strict or checked decoding's, for one recipe
    avoid: Sequence[str]
    states_plan: bool  # in the prompts
    trace: list[Any] | None  # gets plan-aware's decisions, or strict's step searches
    on_step: Callable[[str], None] | None

    @property
    def layout(self) -> Layout:
        return self.generator.layout

    @property
    def guard(self) -> Guard | None:
        size = self.decoding.no_repeat
        return Guard(size, self.generator.starts_word) if size else None

    def bans(self, order: Order) -> Constraints | None:
        if not self.avoid:
            return None
        return Constraints(self.layout.spelling, *recipe_phrases(order.recipe, self.avoid))

    def run(self, start: Callable[[Order], S], choose: Choose[S]) -> Iterator[list[tuple[int, S]]]:
        return decode(
            self.generator.model,
            [order.prompt for order in self.orders],
            lambda position: start(self.orders[position]),
            choose,
            max((order.limit for order in self.orders), default=0),
            self.decoding.rows_per_recipe,
            self.batch_size,
        )

    def written(self, position: int, output: Output, bans: Constraints | None) -> Written:
        kept = bans.trimmed(output.tokens) if bans else output.tokens
        return Written(position, self.layout.steps(kept), output.truncated, output.tokens)


def stepwise(r: Request, rule: Rule) -> Results:
    """One sequence for each recipe. The rule picks among its likeliest next tokens."""

    def start(order: Order) -> Transcript:
        return Transcript(r.layout, order.prompt, order.limit, order.plan, r.bans(order))

    rule = without_bare_labels(rule) if r.states_plan else rule
    for ended in r.run(start, by_rule(rule, r.decoding.width, r.guard)):
        yield [r.written(position, one.output(), one.bans) for position, one in ended]


def beams(r: Request, start: Callable[[Request, Order], BeamSearch]) -> Results:
    for ended in r.run(lambda order: start(r, order), by_beams(r.guard)):
        yield [r.written(position, one.best(), one.constraints) for position, one in ended]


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


def strict(r: Request) -> Results:
    def start(o: Order) -> StrictSearch:
        d = r.decoding
        return StrictSearch(
            o.plan, o.limit, d.width, d.alpha, d.strict, r.layout, r.rules(o), r.bans(o)
        )

    for ended in r.run(start, strictly(r.guide)):
        if r.trace is not None:
            r.trace.extend(step for _, one in ended for step in one.finished)
        yield [Written(position, one.steps) for position, one in ended]


def checked(r: Request) -> Results:
    def start(o: Order) -> CheckedSearch:
        search = o.plan, o.limit, r.decoding.width, r.decoding.alpha, r.decoding.checked
        return CheckedSearch(*search, r.layout, r.rules(o), r.bans(o), r.on_step)

    for ended in r.run(start, with_checks(r.guide)):
        yield [Written(position, one.settled, one.truncated) for position, one in ended]


DECODERS: dict[str, Callable[[Request], Results]] = {
    "greedy": lambda r: stepwise(r, greedy),
    "top-k": lambda r: stepwise(r, top_k(r.decoding.seed)),
    "beam": lambda r: beams(r, _beam),
    "neurologic": lambda r: beams(r, _neurologic),
    "plan-aware": lambda r: stepwise(r, plan_aware(r.guide, r.decoding.alpha, r.trace)),
    "strict": strict,
    "checked": checked,
}
