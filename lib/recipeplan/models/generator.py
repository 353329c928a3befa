"""The language model that writes recipes."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from transformers import AutoModelForCausalLM

from recipeplan.decoding.layout import Layout
from recipeplan.errors import RecipeplanError
from recipeplan.models.likelihood import Likelihood, likelihood_of
from recipeplan.models.loading import load_trained
from recipeplan.models.numbered import NumberedLayout
from recipeplan.models.packing import pack_linear_layers
from recipeplan.models.separators import SeparatorLayout
from recipeplan.recipes import Procedure
from recipeplan.recipes.markup import Separator

MIN_ROOM = 64  # tokens that a prompt must leave for the instructions
_UNSTATED_CONTEXT = 2048  # a model without position embeddings names no limit


class Generator:
    def __init__(self, source: str | Path, precision: str = "fp32", tiny: bool = False) -> None:
        self.model, tokenizer = load_trained(AutoModelForCausalLM, source, precision, tiny)
        config = self.model.config.get_text_config()
        stops = self.model.generation_config.eos_token_id
        self.layout = layout_for(tokenizer, stops if isinstance(stops, list) else [stops])
        self.context: int = getattr(config, "max_position_embeddings", None) or _UNSTATED_CONTEXT
        pack_linear_layers(self.model)

    def prompt(self, recipe: Procedure, plan: Sequence[str] = ()) -> list[int]:
        prompt = self.layout.prompt(recipe.title, recipe.ingredients, plan)
        if len(prompt) > self.context - MIN_ROOM:
            raise RecipeplanError(
                f"the prompt for {recipe.title[:60]!r} is too long: {len(prompt)} tokens, where "
                f"this model takes {self.context - MIN_ROOM}. Shorten the title or the ingredients"
            )
        return prompt

    def likelihood(self, recipe: Procedure) -> Likelihood:
        """Of the recipe's own instructions, as far as the model's context reaches."""
        prompt = self.prompt(recipe)
        target = self.layout.target(recipe.instructions)[: self.context - len(prompt)]
        return likelihood_of(self.model, prompt, target, len(" ".join(self.layout.steps(target))))


def layout_for(tokenizer: Any, stop_ids: Iterable[int | None] = ()) -> Layout:
    """Liu et al.'s separators if the tokenizer has them, and else numbered lines."""
    if Separator.INSTR_NEXT.value in tokenizer.get_added_vocab():
        return SeparatorLayout(tokenizer)
    return NumberedLayout(tokenizer, stop_ids)
