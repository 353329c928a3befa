"""The language model that writes recipes."""

from pathlib import Path

from transformers import AutoModelForCausalLM

from recipeplan.errors import RecipeplanError
from recipeplan.models.layout import Layout
from recipeplan.models.loading import load_trained
from recipeplan.models.packing import pack_linear_layers
from recipeplan.recipes import Procedure

MIN_ROOM = 64  # tokens that a prompt must leave for the instructions


class Generator:
    def __init__(self, source: str | Path, precision: str = "fp32") -> None:
        self.model, tokenizer = load_trained(AutoModelForCausalLM, source, precision)
        self.layout = Layout(tokenizer)
        self.context: int = self.model.config.max_position_embeddings
        pack_linear_layers(self.model)

    def prompt(self, recipe: Procedure) -> list[int]:
        prompt = self.layout.prompt(recipe.title, recipe.ingredients)
        if len(prompt) > self.context - MIN_ROOM:
            raise RecipeplanError(
                f"the prompt for {recipe.title[:60]!r} is too long: {len(prompt)} tokens, where "
                f"this model takes {self.context - MIN_ROOM}. Shorten the title or the ingredients"
            )
        return prompt
