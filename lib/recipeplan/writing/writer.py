"""Writing recipes: prompts through a decoder, in batches, and back to text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from recipeplan.decoding.guidance import Guide
from recipeplan.decoding.layout import Framing
from recipeplan.decoding.progress import counted
from recipeplan.decoding.stepwise import Rule
from recipeplan.decoding.strict import MIN_STEP_TOKENS
from recipeplan.errors import RecipeplanError
from recipeplan.metrics.ingredients import Lexicon
from recipeplan.models.generator import Generator
from recipeplan.recipes import Procedure
from recipeplan.recipes.domain import Domain
from recipeplan.recipes.schema import cooking_schema
from recipeplan.settings import Decoding
from recipeplan.writing.checks import Checks
from recipeplan.writing.methods import DECODERS, Order, Request, Written, stepwise
from recipeplan.writing.rules import RecipeRules


@dataclass(frozen=True)
class Writer:
    generator: Generator
    guide: Guide = field(default_factory=Guide)  # only the guided methods need one
    lexicon: Lexicon = field(default_factory=lambda: Lexicon([]))  # what strict must not invent
    stage_names: Sequence[str] = ()  # if given, the prompt states the plan
    rule: Rule | None = None  # a user's, in place of the method
    domain: Domain = field(default_factory=lambda: cooking_schema().domain)
    example: Callable[[Procedure], Procedure | None] | None = None  # to show with a recipe

    def order(self, recipe: Procedure, plan: Sequence[int], decoding: Decoding) -> Order:
        """Refuses a recipe that leaves the model too little room."""
        stated = [self.stage_names[stage] for stage in plan] if self.stage_names else []
        example = self.example(recipe) if self.example else None
        framing = Framing(self.domain.procedure, self.domain.requirements, example)
        prompt = self.generator.prompt(recipe, stated, framing)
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
        batch_size: int | None = None,
        trace: list[Any] | None = None,  # gets plan-aware's decisions, or strict's step searches
        avoid: Sequence[str] = (),
        on_step: Callable[[str], None] | None = None,  # gets checked decoding's settled steps
    ) -> Iterator[list[Written]]:
        """Yields recipes as they end."""
        orders = [self.order(r, plan, decoding) for r, plan in zip(recipes, plans, strict=True)]

        def rules(order: Order) -> Guide:
            known = len(order.plan), self.domain, self.lexicon, self.generator.layout.phrase
            if decoding.method == "checked":
                return Checks(order.recipe, *known, decoding.checked)
            return RecipeRules(order.recipe, *known, decoding.strict)

        request = Request(
            self.generator,
            orders,
            decoding,
            batch_size,
            self.guide,
            rules,
            avoid,
            bool(self.stage_names),
            trace,
            on_step,
        )
        results = stepwise(request, self.rule) if self.rule else DECODERS[decoding.method](request)
        return results if on_step else counted(results, len(orders), decoding.method)

    def write_all(
        self,
        recipes: Sequence[Procedure],
        plans: Sequence[Sequence[int]],
        decoding: Decoding,
        batch_size: int | None = None,
        avoid: Sequence[str] = (),
    ) -> list[Written]:
        """Every output at once, in the order of the recipes."""
        batches = self.write(recipes, plans, decoding, batch_size, avoid=avoid)
        return sorted(one for batch in batches for one in batch)
