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

_OPENING_WORDS, _DOUBTED_WORDS, _SURE = 2, 99, math.log(0.9)
_LEAST = 1e-30  # if every candidate is ruled out, the generator still decides


@dataclass
class ClassifierGuide(Guide):
    """A ``distilled`` model answers where it is sure. Guidance turns on a step's first words, and
    steps open alike, so those go to the classifier and nearly always to its memo.
    """

    classifier: "StageClassifier"
    distilled: "StageClassifier | None" = None

    def score(self, steps: list[str], stages: list[int]) -> "Tensor":
        return self._ask(lambda texts: [self.classifier.log_probs(texts)], steps, stages)[0]

    def bounds(self, steps: list[str], stages: list[int]) -> tuple["Tensor", "Tensor"]:
        least, most = self._ask(self.classifier.bounds, steps, stages)
        return least, most

    def _ask(
        self, ask: Callable[[list[str]], Sequence["Tensor"]], steps: list[str], stages: list[int]
    ) -> list["Tensor"]:
        wanted = range(len(steps)), stages
        if not self.distilled:
            return [part[wanted] for part in ask(steps)]
        quick = self.distilled.log_probs(steps)
        is_sure = (quick.amax(1) >= _SURE).tolist()
        doubted = [
            n
            for n, text in enumerate(steps)
            if text.count(" ") < _OPENING_WORDS
            or (not is_sure[n] and text.count(" ") < _DOUBTED_WORDS)
        ]
        index = quick.new_tensor(doubted).long()
        return [
            quick.index_copy(0, index, part)[wanted] for part in ask([steps[n] for n in doubted])
        ]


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
