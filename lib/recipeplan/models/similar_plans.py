"""A planner that lets training recipes vote, each by its likeness to the recipe at hand."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import linalg, sparse

from recipeplan.corpora.similar import Index
from recipeplan.metrics.plans import POSITION_WEIGHT, best_plan, feature_shares
from recipeplan.models.model_card import CARD, FORMAT, check_schema
from recipeplan.recipes import Procedure
from recipeplan.recipes.schema import Schema
from recipeplan.runtime.files import read_rows, write_json, write_rows

if TYPE_CHECKING:
    from datasets import Dataset

MAX_RECIPES = 5000  # the kernel has a row and a column for each
INDEX = "index.npz"

# These were chosen on the validation split.
_RIDGE = 8.0
_LENGTH_GAIN = 1.8  # a regression shrinks lengths towards their mean, and this spreads them again
_LENGTH_BONUS = 0.3
_SIZE_WEIGHT, _INTERCEPT = 0.3, 10.0  # in the kernel, beside the cosine


def save_votes(recipes: "Dataset", schema: Schema, folder: Path, card: dict[str, Any]) -> None:
    """Hashed words and silver plans: all that the planner needs, and none of the text."""
    head = recipes[:MAX_RECIPES]
    Index.of(zip(head["title"], head["ingredients"], strict=True)).save(folder / INDEX)
    sizes = map(len, head["ingredients"])
    rows = zip(sizes, head["plan"], strict=True)
    write_rows(folder / "plans.jsonl", ({"ingredients": n, "plan": plan} for n, plan in rows))
    write_json(folder / CARD, {"format": FORMAT, "stages": schema.names, **card})


class SimilarPlanner:
    """Kernel ridge regression from a recipe's words to its plan's length and n-grams.

    The plan is the one of that length with the best expected n-gram F1.
    """

    def __init__(self, folder: Path, schema: Schema) -> None:
        from sklearn.feature_extraction import DictVectorizer  # slow to import

        check_schema(folder, schema)
        rows = read_rows(folder / "plans.jsonl")
        self._index, self._stages = Index.load(folder / INDEX), len(schema.names)
        self._lengths = np.array([len(row["plan"]) for row in rows])
        self._sizes = np.log([row["ingredients"] for row in rows])
        features = DictVectorizer()
        self._has: sparse.csr_matrix = features.fit_transform(
            feature_shares([row["plan"]]) for row in rows
        )
        self._features = features.feature_names_
        kernel = self._kernel(self._index.cosines(), self._sizes)
        self._factor = linalg.cho_factor(kernel + _RIDGE * np.eye(len(rows)))

    def plan(self, recipes: Sequence[Procedure]) -> list[list[int]]:
        cosines = self._index.cosines((recipe.title, recipe.ingredients) for recipe in recipes)
        sizes = np.log([len(recipe.ingredients) for recipe in recipes])
        return list(
            map(self._elected, linalg.cho_solve(self._factor, self._kernel(cosines, sizes).T).T)
        )

    def _elected(self, votes: Any) -> list[int]:
        mean = self._lengths.mean()
        spread = mean + _LENGTH_BONUS + _LENGTH_GAIN * (votes @ (self._lengths - mean))
        length = round(np.clip(spread, np.percentile(self._lengths, 5), self._lengths.max()))
        as_f1 = 2 * length / (length + self._lengths)  # a match with a long plan counts for less
        shares = dict(zip(self._features, (self._has.T @ (votes * as_f1)).tolist(), strict=True))
        return best_plan(shares, length, self._stages, POSITION_WEIGHT, beams=6)

    def _kernel(self, cosines: Any, sizes: Any) -> Any:
        centre = self._sizes.mean()
        return cosines + _SIZE_WEIGHT * np.outer(sizes - centre, self._sizes - centre) + _INTERCEPT
