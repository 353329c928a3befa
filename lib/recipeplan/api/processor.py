"""Plan-aware guidance for ``model.generate`` in transformers."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import LogitsProcessor

from recipeplan.decoding.batch import Candidate
from recipeplan.decoding.guidance import equation_3
from recipeplan.decoding.plan_aware import Goal, stage_fits
from recipeplan.errors import RecipeplanError, check_positive
from recipeplan.models.generator import layout_for
from recipeplan.recipes import Procedure
from recipeplan.settings import Settings
from recipeplan.writing import shipped
from recipeplan.writing.guides import Scorer
from recipeplan.writing.steering import Source, Steering


class PlanLogitsProcessor(LogitsProcessor):
    """Equation 3 for ``model.generate``. ``plans`` is one plan for all prompts, or one for each."""

    def __init__(
        self,
        tokenizer: Any,
        plans: Sequence[str] | Sequence[Sequence[str]],
        *,
        alpha: float | None = None,
        candidates: int = Settings.candidates,
        scorer: Scorer | str | None = None,
        schema: Source = None,
        classifier: Source = None,
    ) -> None:
        check_positive(candidates=candidates)
        alpha = shipped.alpha() if alpha is None else alpha
        self._alpha = Settings().decoding("plan-aware", alpha=alpha).alpha
        if isinstance(plans, str) or not plans or not all(plans):
            raise RecipeplanError("a plan must be a list of one or more stages")
        each: Any = [plans] if isinstance(plans[0], str) else plans
        steering = Steering(schema, classifier=classifier)
        self._plans = [steering.schema.ids(plan) for plan in each]
        self._layout, self._width = layout_for(tokenizer), candidates
        self._guide = steering.guide(scorer)
        self._prompts = torch.empty(0, 0)
        self._length = 0

    def prompt(self, title: str, ingredients: Sequence[str]) -> list[int]:
        """The token ids of the prompt that ``recipeplan.generate`` would give this model."""
        recipe = Procedure.from_text(title, ingredients)
        recipe.check_prompt()
        return self._layout.prompt(recipe.title, recipe.ingredients)

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        best = scores.float().log_softmax(-1).topk(min(self._width, scores.shape[1]))
        rows = zip(best.indices.tolist(), best.values.tolist(), strict=True)
        candidates = [list(map(Candidate, tokens, log_probs)) for tokens, log_probs in rows]
        fits = stage_fits(self._guide, self._layout, self._goals(input_ids), candidates)
        guided = equation_3(best.values, best.values.new_tensor(fits), self._alpha)
        guided = guided.masked_fill(best.values.isinf(), -torch.inf)  # ruled out before
        return torch.full_like(scores, -torch.inf).scatter(1, best.indices, guided.to(scores.dtype))

    def _goals(self, input_ids: Tensor) -> list[Goal | None]:
        """Read from the tokens at every call, since beam search reorders the rows."""
        rows, length = input_ids.shape
        if rows % len(self._plans):
            raise RecipeplanError(f"there are {len(self._plans)} plans for {rows} sequences")
        start = self._prompts.shape[1]
        if length != self._length + 1 or not input_ids[:, :start].cpu().equal(self._prompts):
            self._prompts, start = input_ids.to("cpu", copy=True), length  # a new `generate`
        self._length = length
        goals = []
        for row, tokens in enumerate(input_ids.tolist()):
            place = self._layout.place(tokens[start:], tokens[:start])
            goals.append(place and Goal.at(place, self._plans[row * len(self._plans) // rows]))
        return goals
