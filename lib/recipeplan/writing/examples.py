"""Retrieving a similar procedure, to show to the model before it writes its own."""

from collections.abc import Sequence
from functools import cache

from recipeplan.corpora.sentences import cut_steps
from recipeplan.corpora.similar import Index
from recipeplan.errors import RecipeplanError
from recipeplan.recipes import Procedure

_LOOKED_AT = 3


class Examples:
    def __init__(self, procedures: Sequence[Procedure]) -> None:
        if not len(procedures):
            raise RecipeplanError("there are no examples to choose from")
        self._procedures = procedures
        self._index = Index.of((one.title, one.ingredients) for one in procedures)
        self._nearest = cache(self._search)

    def __call__(self, recipe: Procedure) -> Procedure | None:
        """The likest one that has steps, with a sentence to a step; never the recipe itself."""
        return self._nearest(recipe.title, tuple(recipe.ingredients))

    def _search(self, title: str, ingredients: tuple[str, ...]) -> Procedure | None:
        found, _ = self._index.nearest([(title, ingredients)], _LOOKED_AT)
        for one in map(self._procedures.__getitem__, found[0].tolist()):
            if one.instructions and (one.title, tuple(one.ingredients)) != (title, ingredients):
                steps = cut_steps(one.instructions)
                return Procedure.from_text(one.title, one.ingredients, steps)
        return None
