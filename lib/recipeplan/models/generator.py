"""The language model that writes recipes."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from recipeplan.decoding.layout import RECIPE, Framing, Layout
from recipeplan.errors import RecipeplanError
from recipeplan.models.attention import use_cpu_attention
from recipeplan.models.likelihood import Likelihood, likelihood_of
from recipeplan.models.loading import load_int8, load_tokenizer, load_trained
from recipeplan.models.numbered import NumberedLayout
from recipeplan.models.packing import pack_linear_layers
from recipeplan.models.separators import SeparatorLayout
from recipeplan.recipes import Procedure
from recipeplan.recipes.markup import Separator
from recipeplan.runtime.devices import FLOAT32, Placement

MIN_ROOM = 64  # tokens that a prompt must leave for the instructions
_UNSTATED_CONTEXT = 2048  # a model without position embeddings names no limit


class Generator:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model, config = model, model.config.get_text_config()
        stops = model.generation_config.eos_token_id
        self.layout = layout_for(tokenizer, stops if isinstance(stops, list) else [stops])
        self.context: int = getattr(config, "max_position_embeddings", None) or _UNSTATED_CONTEXT
        self._vocabulary: int = config.vocab_size

    @classmethod
    def load(
        cls, source: str | Path, placement: Placement = FLOAT32, tiny: bool = False
    ) -> "Generator":
        if not tiny and (quantized := load_int8(str(source), placement)):
            return cls(quantized, load_tokenizer(str(source)))
        model, tokenizer = load_trained(AutoModelForCausalLM, source, placement, tiny)
        pack_linear_layers(model)
        use_cpu_attention(model)
        return cls(model, tokenizer)

    @cached_property
    def starts_word(self) -> torch.Tensor:
        """For each token, on the model's device."""
        starts = [not self.layout.is_inside_word(token) for token in range(self._vocabulary)]
        return torch.tensor(starts, device=self.model.device)

    def prompt(
        self, recipe: Procedure, plan: Sequence[str] = (), framing: Framing = RECIPE
    ) -> list[int]:
        prompt = self.layout.prompt(recipe.title, recipe.ingredients, plan, framing)
        if framing.example and len(prompt) > self.context // 2:  # the steps need the room
            return self.prompt(recipe, plan, framing._replace(example=None))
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
