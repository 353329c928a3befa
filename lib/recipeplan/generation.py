"""Writing recipes: prompts through a decoder, in batches, and back to text."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from tqdm import tqdm

from recipeplan.decoding.batch import Output
from recipeplan.decoding.beam import beam_search
from recipeplan.decoding.plan_aware import Decision, PlanAware
from recipeplan.decoding.stepwise import Chooser, Greedy, TopK, decode
from recipeplan.errors import RecipeplanError
from recipeplan.models.classifier import StageClassifier
from recipeplan.models.generator import Generator
from recipeplan.recipes import Procedure
from recipeplan.settings import Decoding

_PROGRESS: dict[str, Any] = {"unit": "recipe", "disable": None, "leave": False}

log = logging.getLogger(__name__)


class Written(NamedTuple):
    position: int  # of the recipe, in the order given
    instructions: list[str]
    truncated: bool


@dataclass(frozen=True)
class Writer:
    generator: Generator
    classifier: StageClassifier | None = None  # only plan-aware decoding needs one

    def write(
        self,
        recipes: Sequence[Procedure],
        plans: Sequence[Sequence[int]],
        decoding: Decoding,
        batch_size: int,
        trace: list[Decision] | None = None,
    ) -> Iterator[list[Written]]:
        """Yields a batch at a time. Prompts of like length go together, longest first."""
        prompts = [self.generator.prompt(recipe) for recipe in recipes]
        progress = tqdm(desc=decoding.method, total=len(prompts), **_PROGRESS)
        waiting = sorted(range(len(prompts)), key=lambda index: -len(prompts[index]))
        size = max(1, batch_size // decoding.rows_per_recipe)
        while waiting:
            chosen = waiting[:size]
            try:
                outputs = self._decode(
                    [prompts[i] for i in chosen], [plans[i] for i in chosen], decoding, trace
                )
            except torch.OutOfMemoryError as error:
                if len(chosen) == 1:
                    raise RecipeplanError("the GPU has too little memory for one recipe") from error
                size = len(chosen) // 2
                log.warning("Out of GPU memory; going on with %d recipes at a time", size)
                continue
            waiting = waiting[size:]
            progress.update(len(chosen))
            yield [
                Written(index, self.generator.layout.steps(output.tokens), output.truncated)
                for index, output in zip(chosen, outputs, strict=True)
            ]
        progress.close()

    def _decode(
        self,
        prompts: list[list[int]],
        plans: list[Sequence[int]],
        decoding: Decoding,
        trace: list[Decision] | None,
    ) -> list[Output]:
        model, layout = self.generator.model, self.generator.layout
        limits = [min(decoding.max_new_tokens, self.generator.context - len(p)) for p in prompts]
        if decoding.method == "beam":
            return beam_search(model, prompts, limits, layout.stop_ids, decoding.width)
        chooser: Chooser = Greedy()
        if decoding.method == "top-k":
            chooser = TopK(decoding.width, decoding.seed, prompts)
        elif decoding.method == "plan-aware":
            chooser = PlanAware(
                plans, self._score_steps, {layout.step_end}, decoding.alpha, decoding.width, trace
            )
        return decode(model, prompts, limits, layout.stop_ids, chooser)

    def _score_steps(self, steps: list[list[int]]) -> list[list[float]]:
        if self.classifier is None:
            raise TypeError("plan-aware decoding needs a Writer with a classifier")
        return self.classifier.log_probs([self.generator.layout.text(step) for step in steps])
