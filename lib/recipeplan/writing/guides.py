"""Guides to the stages: a classifier, a quicker pair of them, or a user's function."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from recipeplan.decoding.guidance import Guide, Step
from recipeplan.errors import RecipeplanError
from recipeplan.recipes.schema import Schema

if TYPE_CHECKING:
    from recipeplan.models.classifier import StageClassifier

# The public form of a guide: partial steps, and a stage's name for each -> probabilities.
Scorer = Callable[[list[str], list[str]], Sequence[float]]

_OPENING_WORDS, _SURE = 2, math.log(0.9)
_LEAST = 1e-30  # if every candidate is ruled out, the generator still decides


@dataclass
class ClassifierGuide(Guide):
    """A ``distilled`` model answers where it is sure. Guidance turns on a step's first words, and
    steps open alike, so those go to the classifier and nearly always to its memo.
    """

    classifier: "StageClassifier"
    distilled: "StageClassifier | None" = None

    def score(self, steps: Sequence[Step]) -> list[float]:
        texts = [step.text for step in steps]
        rows = (self.distilled or self.classifier).log_probs(texts)
        if self.distilled:
            doubted = [
                index
                for index, (text, row) in enumerate(zip(texts, rows, strict=True))
                if len(text.split()) <= _OPENING_WORDS or max(row) < _SURE
            ]
            answers = self.classifier.log_probs([texts[index] for index in doubted])
            for index, row in zip(doubted, answers, strict=True):
                rows[index] = row
        return [row[step.stage] for row, step in zip(rows, steps, strict=True)]


@dataclass
class ScorerGuide(Guide):
    """Checks each answer, since pruning is only exact for probabilities."""

    scorer: Scorer
    schema: Schema

    def score(self, steps: Sequence[Step]) -> list[float]:
        texts = [step.text for step in steps]
        answer = self.scorer(texts, self.schema.named(step.stage for step in steps))
        try:
            values = [float(value) for value in answer]
        except (TypeError, ValueError) as error:
            raise RecipeplanError(f"the scorer must give one number a step: {error}") from error
        if len(values) != len(steps):
            raise RecipeplanError(f"the scorer gave {len(values)} values for {len(steps)} steps")
        for text, value in zip(texts, values, strict=True):
            if not 0 <= value <= 1:
                raise RecipeplanError(
                    f"the scorer gave {value} for {text!r}; it must give a probability, 0 to 1"
                )
        return [math.log(max(value, _LEAST)) for value in values]
