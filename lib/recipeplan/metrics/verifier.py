"""A verifier of soundness, which tells real recipes from the same ones with steps spoilt.

It is a logistic regression on the order of a recipe's verbs, and on which verbs go with its title
and its ingredients. No decoder reads it.
"""

import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import Schema
from recipeplan.recipes.words import stems

VERSION = 1
SPOILINGS = ("swapped", "dropped", "repeated")
_FEATURES = 1 << 17
_LEAST_STEPS = 3


def spoilt(steps: Sequence[str], how: str, stream: random.Random) -> list[str]:
    steps, (first, second) = list(steps), sorted(stream.sample(range(len(steps)), 2))
    if how == "swapped":
        steps[first], steps[second] = steps[second], steps[first]
    elif how == "repeated":
        steps.insert(second + 1, steps[first])
    else:
        del steps[stream.choice([first, second])]
    return steps


def with_spoilings(
    recipes: Iterable[Procedure], seed: int
) -> Iterator[tuple[Procedure, dict[str, list[str]]]]:
    """Each recipe that is long enough, with one spoilt copy of each kind."""
    stream = random.Random(seed)
    for recipe in recipes:
        if len(recipe.instructions) >= _LEAST_STEPS:
            yield recipe, {how: spoilt(recipe.instructions, how, stream) for how in SPOILINGS}


class Verifier:
    def __init__(self, schema: Schema, weights: NDArray[Any] | None = None) -> None:
        self._verbs = {stems(verb)[0] for verb in schema.verbs}
        self._weights = np.zeros(_FEATURES + 1) if weights is None else weights  # and the bias

    @classmethod
    def load(cls, path: Path, schema: Schema) -> "Verifier":
        return cls(schema, np.load(path).astype(float))

    def save(self, path: Path) -> None:
        np.save(path, self._weights.astype(np.float16))

    def fit(self, recipes: Iterable[Procedure], seed: int) -> None:
        from sklearn.linear_model import LogisticRegression

        texts = [
            (recipe, steps, steps is real)
            for recipe, copies in with_spoilings(recipes, seed)
            for real in [recipe.instructions]
            for steps in (real, *copies.values())
        ]
        rows = self._rows((recipe, steps) for recipe, steps, _ in texts)
        model = LogisticRegression(C=0.03, class_weight="balanced", max_iter=300)
        model.fit(rows, [is_real for *_, is_real in texts])
        self._weights = np.append(model.coef_[0], model.intercept_)

    def probability(self, recipe: Procedure, steps: Sequence[str]) -> float:
        """That the steps are not spoilt."""
        (odds,) = self._rows([(recipe, steps)]) @ self._weights[:-1] + self._weights[-1]
        return float(1 / (1 + np.exp(-odds)))

    def _rows(self, texts: Iterable[tuple[Procedure, Sequence[str]]]) -> Any:
        from sklearn.feature_extraction import FeatureHasher

        return FeatureHasher(_FEATURES).transform(self._features(*text) for text in texts)

    def _features(self, recipe: Procedure, steps: Sequence[str]) -> dict[str, float]:
        said = [stems(step) for step in steps]
        verbs = [[word for word in step if word in self._verbs][:2] or ["none"] for step in said]
        every, text = {v for own in verbs for v in own}, {word for step in said for word in step}
        names = [stems(line.object) for line in recipe.requirements]
        dish = {*stems(recipe.title), *(name[-1] for name in names if name)}
        found = [
            *(f"{a} < {b}" for pair in combinations(verbs, 2) for a, b in product(*pair)),
            *(f"{a[0]} then {b[0]}" for a, b in pairwise([["start"], *verbs, ["end"]])),
            *(f"has {verb}" for verb in every),
        ]
        overlaps = [len({*a} & {*b}) / max(1, len({*a, *b})) for a, b in combinations(said, 2)]
        return {
            **dict.fromkeys((f"{word} needs {verb}" for word, verb in product(dish, every)), 0.3),
            **dict.fromkeys(found, 1.0),
            "likest steps": 10 * max(overlaps, default=0) ** 2,
            "unnamed": 3 * min(3, sum(text.isdisjoint(name) for name in names)),
        }
