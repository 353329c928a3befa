"""Scorers of partial steps: a stage classifier, or a user's function."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from recipeplan.errors import RecipeplanError
from recipeplan.stages import Schema

if TYPE_CHECKING:
    from recipeplan.models.classifier import StageClassifier

# Partial steps, and a stage's name for each -> the probability that the step is of that stage.
Scorer = Callable[[list[str], list[str]], Sequence[float]]
# The same inside the library, with label ids and log probabilities.
Guide = Callable[[list[str], list[int]], Sequence[float]]

_OPENING_WORDS, _SURE = 2, math.log(0.9)
_LEAST = 1e-30  # if every candidate is ruled out, the generator still decides


def classifier_guide(classifier: "StageClassifier") -> Guide:
    def guide(steps: list[str], stages: list[int]) -> list[float]:
        return [row[stage] for row, stage in zip(classifier.log_probs(steps), stages, strict=True)]

    return guide


def fast_guide(distilled: "StageClassifier", classifier: "StageClassifier") -> Guide:
    """The small model answers where it is sure. Guidance turns on a step's first words, and steps
    open alike, so those go to the classifier and nearly always to its memo.
    """

    def guide(steps: list[str], stages: list[int]) -> list[float]:
        rows = distilled.log_probs(steps)
        asked = [
            index
            for index, (step, row) in enumerate(zip(steps, rows, strict=True))
            if len(step.split()) <= _OPENING_WORDS or max(row) < _SURE
        ]
        for index, row in zip(asked, classifier.log_probs([steps[i] for i in asked]), strict=True):
            rows[index] = row
        return [row[stage] for row, stage in zip(rows, stages, strict=True)]

    return guide


def own_guide(scorer: Scorer, schema: Schema) -> Guide:
    """Checks each answer, since pruning is only exact for probabilities."""

    def guide(steps: list[str], stages: list[int]) -> list[float]:
        answer = scorer(steps, schema.named(stages))
        try:
            values = [float(value) for value in answer]
        except (TypeError, ValueError) as error:
            raise RecipeplanError(f"the scorer must give one number a step: {error}") from error
        if len(values) != len(steps):
            raise RecipeplanError(f"the scorer gave {len(values)} values for {len(steps)} steps")
        for step, value in zip(steps, values, strict=True):
            if not 0 <= value <= 1:
                raise RecipeplanError(
                    f"the scorer gave {value} for {step!r}; it must give a probability, 0 to 1"
                )
        return [math.log(max(value, _LEAST)) for value in values]

    return guide
