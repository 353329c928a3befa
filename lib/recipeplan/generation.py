"""Writing recipes: prompts through a decoder, in batches, and back to text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import zip_longest
from typing import Any, NamedTuple

from recipeplan.critic import RecipeCritic
from recipeplan.decoding.beam import BeamSearch, search
from recipeplan.decoding.constraints import Constraints
from recipeplan.decoding.grouping import in_batches
from recipeplan.decoding.guard import word_guard
from recipeplan.decoding.neurologic import NeuroLogic
from recipeplan.decoding.plan_aware import Decision, PlanAware
from recipeplan.decoding.stepwise import Chooser, Greedy, TopK, decode
from recipeplan.decoding.strict import MIN_STEP_TOKENS, StrictSearch, write_strictly
from recipeplan.errors import RecipeplanError
from recipeplan.metrics.ingredients import Lexicon
from recipeplan.models.generator import Generator
from recipeplan.recipes import Procedure
from recipeplan.scorers import Guide
from recipeplan.settings import Decoding
from recipeplan.wording import Wording, wording


class Written(NamedTuple):
    position: int  # of the recipe, in the order given
    instructions: list[str]
    truncated: bool
    tokens: Sequence[int] = ()  # strict decoding gives none, since it joins whole steps


class Order(NamedTuple):
    """One recipe, ready for a decoder."""

    recipe: Procedure
    plan: Sequence[int]
    prompt: list[int]
    limit: int  # in new tokens


@dataclass(frozen=True)
class Writer:
    generator: Generator
    guide: Guide | None = None  # only the guided methods need one
    lexicon: Lexicon = field(default_factory=lambda: Lexicon([]))  # what strict must not invent
    stage_names: Sequence[str] = ()  # if given, the prompt states the plan
    without: str = ""  # a group of the critic's terms, for an ablation

    def order(self, recipe: Procedure, plan: Sequence[int], decoding: Decoding) -> Order:
        """Refuses a recipe that leaves the model too little room."""
        stated = [self.stage_names[stage] for stage in plan] if self.stage_names else []
        prompt = self.generator.prompt(recipe, stated)
        limit = min(decoding.max_new_tokens, self.generator.context - len(prompt))
        if decoding.method == "strict" and limit < MIN_STEP_TOKENS * len(plan):
            raise RecipeplanError(
                f"strict decoding needs {MIN_STEP_TOKENS * len(plan)} tokens for the {len(plan)} "
                f"steps of {recipe.title[:60]!r}, but the length cap and the model leave {limit}"
            )
        return Order(recipe, plan, prompt, limit)

    def write(
        self,
        recipes: Sequence[Procedure],
        plans: Sequence[Sequence[int]],
        decoding: Decoding,
        batch_size: int,
        trace: list[Any] | None = None,  # gets plan-aware's decisions, or strict's step searches
        avoid: Sequence[str] = (),
    ) -> Iterator[list[Written]]:
        """Yields a batch at a time. Prompts of like length go together, longest first."""
        orders = [self.order(r, plan, decoding) for r, plan in zip(recipes, plans, strict=True)]

        def written(chosen: list[int]) -> list[Written]:
            outputs = self._decode([orders[index] for index in chosen], decoding, avoid, trace)
            return [Written(index, *output) for index, output in zip(chosen, outputs, strict=True)]

        size = max(1, batch_size // decoding.rows_per_recipe)
        return in_batches([order.prompt for order in orders], size, written, decoding.method)

    def write_all(
        self,
        recipes: Sequence[Procedure],
        plans: Sequence[Sequence[int]],
        decoding: Decoding,
        batch_size: int,
        avoid: Sequence[str] = (),
    ) -> list[Written]:
        """Every output at once, in the order of the recipes."""
        batches = self.write(recipes, plans, decoding, batch_size, avoid=avoid)
        return sorted(one for batch in batches for one in batch)

    def _decode(
        self,
        orders: list[Order],
        decoding: Decoding,
        avoid: Sequence[str],
        trace: list[Any] | None,
    ) -> list[tuple[list[str], bool, Sequence[int]]]:
        model, layout = self.generator.model, self.generator.layout
        prompts, limits = [o.prompt for o in orders], [o.limit for o in orders]
        is_neurologic = decoding.method == "neurologic"
        wordings = [
            wording(o.recipe, avoid, is_neurologic) for o in orders if avoid or is_neurologic
        ]
        rules = [Constraints(layout.spelling, *each) for each in wordings]

        if decoding.method == "strict":
            searches = [self._strict(o, decoding, r) for o, r in zip_longest(orders, rules)]
            written = write_strictly(model, prompts, searches, self._score_steps)
            if trace is not None:
                trace += [step for one in searches for step in one.finished]
            return [(steps, False, ()) for steps in written]
        guard = (
            word_guard(decoding.no_repeat, cache(layout.is_inside_word))
            if decoding.no_repeat
            else None
        )
        if is_neurologic:
            each = zip(limits, rules, wordings, strict=True)
            guided = [self._neurologic(decoding.width, *e) for e in each]
            outputs = search(model, prompts, guided, guard)
        elif decoding.method == "beam":
            beams = [
                BeamSearch(decoding.width, limit, layout.stop_ids, rule, layout.has_strayed)
                for limit, rule in zip_longest(limits, rules)
            ]
            outputs = search(model, prompts, beams, guard)
        else:
            chooser = self._chooser(orders, decoding, trace)
            outputs = decode(
                model,
                prompts,
                limits,
                layout.stop_ids,
                chooser,
                rules,
                layout.has_strayed,
                guard,
            )
        return [
            (layout.steps(rule.trimmed(tokens) if rule else tokens), truncated, tokens)
            for (tokens, truncated), rule in zip_longest(outputs, rules)
        ]

    def _strict(self, order: Order, decoding: Decoding, bans: Constraints | None) -> StrictSearch:
        layout = self.generator.layout
        critic = RecipeCritic(
            order.recipe, len(order.plan), self.lexicon, layout.phrase, self.without
        )
        return StrictSearch(
            order.plan, order.limit, decoding.width, decoding.alpha, layout, critic, bans
        )

    def _neurologic(self, beams: int, limit: int, rule: Constraints, wanted: Wording) -> NeuroLogic:
        layout = self.generator.layout
        spellings = [map(layout.phrase, clause) for clause in wanted.clauses]
        return NeuroLogic(
            beams, limit, layout.stop_ids, rule, spellings, has_strayed=layout.has_strayed
        )

    def _chooser(
        self, orders: list[Order], decoding: Decoding, trace: list[Decision] | None
    ) -> Chooser:
        if decoding.method == "top-k":
            return TopK(decoding.width, decoding.seed, [order.prompt for order in orders])
        if decoding.method == "plan-aware":
            plans, locate = [order.plan for order in orders], self.generator.layout.place
            return PlanAware(
                plans, self._score_steps, locate, decoding.alpha, decoding.width, trace
            )
        return Greedy()

    def _score_steps(self, steps: list[list[int]], stages: list[int]) -> Sequence[float]:
        if self.guide is None:
            raise TypeError("guided decoding needs a Writer with a guide")
        return self.guide([self.generator.layout.text(step) for step in steps], stages)
