"""For ``model.generate`` in transformers: our generators, and plan-aware guidance."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, LogitsProcessor

from recipeplan import shipped
from recipeplan.decoding.layout import Place, layout_for
from recipeplan.decoding.rules import equation_3
from recipeplan.errors import RecipeplanError, check_functions, check_positive
from recipeplan.models.generator import Generator
from recipeplan.models.loading import load_trained
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import open_schema
from recipeplan.runtime.devices import AUTO, Placement
from recipeplan.settings import Settings
from recipeplan.shipped import Scorer, Source


def load_generator(model: str | Path = shipped.SMALL) -> tuple[Any, Any]:
    """A generator as a plain transformers model, on the CPU, and its tokenizer.

    An adapter is merged into its base, and ``generate`` stops where a recipe ends.
    """
    shipped.check_model(model)
    if shipped.kind_of(source := shipped.weights(model)) == "translator":
        raise RecipeplanError(f"{model} is a translation model, and no generator")
    loaded, tokenizer = load_trained(AutoModelForCausalLM, source, Placement("cpu"))
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    settings = loaded.generation_config
    settings.eos_token_id = sorted(Generator(loaded, tokenizer).layout.stop_ids)
    settings.pad_token_id = tokenizer.pad_token_id
    return loaded.requires_grad_(True), tokenizer


class PlanLogitsProcessor(LogitsProcessor):
    """Equation 3 for ``model.generate``. ``plans`` is one plan for all prompts, or one for each."""

    def __init__(
        self,
        tokenizer: Any,
        plans: Sequence[str] | Sequence[Sequence[str]],
        *,
        alpha: float | None = None,
        candidates: int = Settings.candidates,
        scorer: Scorer | None = None,
        schema: Source = None,
        classifier: Source = None,
        device: str = AUTO,
        dtype: str = AUTO,
    ) -> None:
        check_positive(candidates=candidates)
        check_functions(scorer=scorer)
        self._alpha = Settings().decoding("plan-aware", alpha=alpha).alpha
        if isinstance(plans, str) or not plans or not all(plans):
            raise RecipeplanError("a plan must be a list of one or more stages")
        each: Any = [plans] if isinstance(plans[0], str) else plans
        stages = open_schema(schema)
        self._plans = [stages.ids(plan) for plan in each]
        self._layout, self._width = layout_for(tokenizer), candidates
        source = scorer or shipped.part_for(shipped.SMALL, "classifier", classifier)
        self._guide = shipped.guide(stages, source, Placement.of(device, dtype))
        self._prompts = torch.empty(0, 0)
        self._length = 0

    def prompt(self, title: str, ingredients: Sequence[str]) -> list[int]:
        """The token ids of the prompt that ``recipeplan.generate`` would give this model."""
        recipe = Procedure.from_text(title, ingredients)
        recipe.check_prompt()
        return self._layout.prompt(recipe.title, recipe.ingredients)

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        best = scores.float().log_softmax(-1).topk(min(self._width, scores.shape[1]))
        fits, candidates = torch.zeros_like(best.values), best.indices.tolist()
        places = {row: place for row, place in enumerate(self._places(input_ids)) if place}
        steps, stages = [], []
        for row, place in places.items():
            plan = self._plans[row * len(self._plans) // len(input_ids)]
            steps += [self._layout.text([*place.tokens, token]) for token in candidates[row]]
            stages += [place.stage(plan)] * len(candidates[row])
        if places:
            answers = torch.as_tensor(self._guide.score(steps, stages))
            fits[list(places)] = answers.to(fits).view(len(places), -1)
        guided = equation_3(best.values, fits, self._alpha)
        guided = guided.masked_fill(best.values.isinf(), -torch.inf)  # ruled out before
        return torch.full_like(scores, -torch.inf).scatter(1, best.indices, guided.to(scores.dtype))

    def _places(self, input_ids: Tensor) -> list[Place | None]:
        """Read from the tokens at every call, since beam search reorders the rows.

        Speculative decoding also goes back, to before the tokens that it has rejected.
        """
        rows, length = input_ids.shape
        if rows % len(self._plans):
            raise RecipeplanError(f"there are {len(self._plans)} plans for {rows} sequences")
        start = self._prompts.shape[1]
        if not start or not self._goes_on(input_ids.cpu()):
            self._prompts, start = input_ids.to("cpu", copy=True), length  # a new `generate`
        self._length = length
        return [self._layout.place(row[start:], row[:start]) for row in input_ids.tolist()]

    def _goes_on(self, input_ids: Tensor) -> bool:
        """Whether these have the prompts of the last call, and at most one token more than it."""
        has_prompts = input_ids[:, : self._prompts.shape[1]].equal(self._prompts)
        return has_prompts and input_ids.shape[1] <= self._length + 1
