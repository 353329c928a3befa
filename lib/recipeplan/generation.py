"""Writing recipes: prompts through a decoder, in batches, and back to text."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

import torch
from tqdm import tqdm

from recipeplan.decoding.batch import Output
from recipeplan.decoding.beam import BeamSearch, search
from recipeplan.decoding.constraints import Constraints
from recipeplan.decoding.neurologic import NeuroLogic
from recipeplan.decoding.plan_aware import Decision, PlanAware
from recipeplan.decoding.stepwise import Chooser, Greedy, TopK, decode
from recipeplan.errors import RecipeplanError
from recipeplan.models.classifier import StageClassifier
from recipeplan.models.generator import Generator
from recipeplan.recipes import Procedure
from recipeplan.settings import Decoding
from recipeplan.wording import wording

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
        avoid: Sequence[str] = (),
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
                    [recipes[i] for i in chosen], [plans[i] for i in chosen], decoding, avoid, trace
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
        recipes: list[Procedure],
        plans: list[Sequence[int]],
        decoding: Decoding,
        avoid: Sequence[str],
        trace: list[Decision] | None,
    ) -> list[Output]:
        model, layout, width = self.generator.model, self.generator.layout, decoding.width
        prompts = [self.generator.prompt(recipe) for recipe in recipes]
        limits = [min(decoding.max_new_tokens, self.generator.context - len(p)) for p in prompts]
        is_neurologic = decoding.method == "neurologic"
        wordings = [wording(r, avoid, is_neurologic) for r in recipes if avoid or is_neurologic]
        rules = [Constraints(layout.spelling, *each) for each in wordings]

        if is_neurologic:
            searches = [
                NeuroLogic(
                    width,
                    limit,
                    layout.stop_ids,
                    rule,
                    [map(layout.phrase, c) for c in each.clauses],
                )
                for limit, rule, each in zip(limits, rules, wordings, strict=True)
            ]
            outputs = search(model, prompts, searches)
        elif decoding.method == "beam":
            beams = [
                BeamSearch(width, n, layout.stop_ids, r) for n, r in zip_longest(limits, rules)
            ]
            outputs = search(model, prompts, beams)
        else:
            chooser = self._chooser(prompts, plans, decoding, trace)
            outputs = decode(model, prompts, limits, layout.stop_ids, chooser, rules)
        return [
            Output(rule.trimmed(tokens) if rule else tokens, truncated)
            for (tokens, truncated), rule in zip_longest(outputs, rules)
        ]

    def _chooser(
        self,
        prompts: list[list[int]],
        plans: list[Sequence[int]],
        decoding: Decoding,
        trace: list[Decision] | None,
    ) -> Chooser:
        if decoding.method == "top-k":
            return TopK(decoding.width, decoding.seed, prompts)
        if decoding.method == "plan-aware":
            ends = {self.generator.layout.step_end}
            return PlanAware(plans, self._score_steps, ends, decoding.alpha, decoding.width, trace)
        return Greedy()

    def _score_steps(self, steps: list[list[int]]) -> list[list[float]]:
        if self.classifier is None:
            raise TypeError("plan-aware decoding needs a Writer with a classifier")
        return self.classifier.log_probs([self.generator.layout.text(step) for step in steps])
