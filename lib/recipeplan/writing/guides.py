"""Guides to the stages: a classifier, a quicker pair of them, or a user's function."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from recipeplan.decoding.guidance import Guide
from recipeplan.errors import RecipeplanError
from recipeplan.recipes.schema import Schema

if TYPE_CHECKING:
    from torch import Tensor

    from recipeplan.models.classifier import StageClassifier

# The public form of a guide: partial steps, and a stage's name for each -> probabilities.
Scorer = Callable[[list[str], list[str]], Sequence[float]]

_LEAST = 1e-30  # if every candidate is ruled out, the generator still decides


@dataclass
class ClassifierGuide(Guide):
    classifier: "StageClassifier"

    def score(self, steps: list[str], stages: list[int]) -> "Tensor":
        return self.classifier.log_probs(steps)[range(len(steps)), stages]

    def bounds(self, steps: list[str], stages: list[int]) -> tuple["Tensor", "Tensor"]:
        least, most = (part[range(len(steps)), stages] for part in self.classifier.bounds(steps))
        return least, most


@dataclass
class FastGuide(Guide):
    """A distilled model answers for all but a step's first word, on which guidance turns most.

    Steps open alike, so the classifier nearly always has that word in its memo.
    """

    classifier: "StageClassifier"
    distilled: "StageClassifier"

    def score(self, steps: list[str], stages: list[int]) -> "Tensor":
        rows = self.distilled.log_probs(steps).clone()
        if openings := [index for index, step in enumerate(steps) if " " not in step]:
            rows[openings] = self.classifier.log_probs([steps[index] for index in openings])
        return rows[range(len(steps)), stages]


@dataclass
class ScorerGuide(Guide):
    """Checks each answer, since pruning is only exact for probabilities."""

    scorer: Scorer
    schema: Schema

    def score(self, steps: list[str], stages: list[int]) -> list[float]:
        answer = self.scorer(steps, self.schema.named(stages))
        try:
            values = [float(value) for value in answer]
        except (TypeError, ValueError) as error:
            raise RecipeplanError(f"the scorer must give one number a step: {error}") from error
        if len(values) != len(steps):
            raise RecipeplanError(f"the scorer gave {len(values)} values for {len(steps)} steps")
        for text, value in zip(steps, values, strict=True):
            if not 0 <= value <= 1:
                raise RecipeplanError(
                    f"the scorer gave {value} for {text!r}; it must give a probability, 0 to 1"
                )
        return [math.log(max(value, _LEAST)) for value in values]
