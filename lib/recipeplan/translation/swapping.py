"""Recipes with other ingredient names, alike in source and target, which teach a model to copy."""

import random
import re
from collections.abc import Iterable, Sequence

from recipeplan.recipes import Procedure
from recipeplan.recipes.names import ingredients_of
from recipeplan.recipes.words import stem, words

SWAPPED_SHARE = 0.5  # of a recipe's names; the rest still teach what goes with what
_WORD = re.compile(r"[^\W\d_]+")


def head_words(recipes: Iterable[Procedure]) -> list[str]:
    """The last word of each ingredient's name, such as the "oil" of "olive oil"."""
    names = (
        name for r in recipes for options in ingredients_of(r.requirements) for name in options
    )
    return sorted({last for name in names if _WORD.fullmatch(last := words(name)[-1])})


def draw_swaps(recipe: Procedure, pool: Sequence[str], stream: random.Random) -> dict[str, str]:
    """A word of the pool for some of the recipe's head words, by their stems."""
    own = head_words([recipe])
    return {stem(word): stream.choice(pool) for word in own if stream.random() < SWAPPED_SHARE}


def swapped(text: str, swaps: dict[str, str]) -> str:
    def other(found: re.Match[str]) -> str:
        word = swaps.get(stem(found[0].lower()))
        return found[0] if word is None else word.title() if found[0].istitle() else word

    return _WORD.sub(other, text)
