"""What a recipe's text must and must not say."""

from collections.abc import Sequence
from typing import NamedTuple

from recipeplan.errors import RecipeplanError
from recipeplan.recipes import Procedure
from recipeplan.recipes.names import MOSTLY_VERBS, ingredients_of, short_forms
from recipeplan.recipes.words import inflections, words


class Phrases(NamedTuple):
    clauses: list[set[str]]  # for each ingredient, the phrases that name it
    banned: set[str]
    allowed: set[str]  # the recipe's own words: avoiding "egg" leaves its "eggplant" alone


def banned_phrases(avoid: Sequence[str]) -> set[str]:
    for phrase in avoid:
        if not words(phrase):
            raise RecipeplanError(f"cannot avoid {phrase!r}, which has no letter or digit")
    return {form for phrase in avoid for form in inflections(phrase.strip(" .,;:!?"))}


def ingredient_phrases(recipe: Procedure) -> list[set[str]]:
    """For each ingredient, its names and their short forms."""
    return [
        {" ".join(form) for name in names for form in short_forms(words(name))}
        for names in ingredients_of(recipe.requirements)
    ]


def recipe_phrases(recipe: Procedure, avoid: Sequence[str] = (), require: bool = False) -> Phrases:
    own_words = words(" ".join([recipe.title, *recipe.ingredients]))
    clauses = [
        {_as_noun(form) for phrase in phrases for form in inflections(phrase)}
        for phrases in (ingredient_phrases(recipe) if require else [])
    ]
    allowed = {form for word in own_words for form in inflections(word)}
    return Phrases(clauses, banned_phrases(avoid), allowed)


def _as_noun(phrase: str) -> str:
    """So that "mix well" does not meet the clause of a cake mix."""
    return f"the {phrase}" if phrase in MOSTLY_VERBS else phrase
