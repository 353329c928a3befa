"""The distinct ingredients of some lines, and the names that each goes by."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from recipeplan.errors import RecipeplanError
from recipeplan.recipes import Procedure
from recipeplan.recipes.records import Requirement, is_descriptor
from recipeplan.recipes.words import inflections, stem, stems, words

Name = tuple[str, ...]  # the stems of its words

_ALTERNATIVES = re.compile(r",? (?:and/)?or |, |\s*/\s*")
_PAIR = re.compile(r"(?<!\bhalf)(?<!\bsweet),? (?:and|&) ")
# Last words that cooks leave out: "garlic cloves" are "the garlic", "vanilla extract" is "vanilla".
FORMS = frozenset(
    stems(
        "cloves leaves sprigs stalks sticks pods seeds slices pieces strips cubes flakes chunks "
        "wedges florets kernels breasts thighs fillets filets meat extract essence cheese root "
        "bulbs stems powder paste granules halves wings wingettes legs drumsticks steaks chops "
        "loin shoulder "
        "tenderloin belly roast parts ribs nuts peppers pasta noodles lettuce mushrooms threads "
        "rings hearts flesh crumbs mince shells weed chiles starch sauce puree packet mix blend "
        "spread"
    )
)
# Last words that are more often verbs, and whose action does not use the food of that name.
MOSTLY_VERBS = frozenset(
    words(
        "spread mix blend roast chop slice cube strip mince puree shell wrap roll dip rub glaze "
        "crumble sprinkle boil fry"
    )
)
NO_NAME_ALONE = ("cream", "baking", "pine")  # cream cheese is not cream


def ingredients_of(requirements: Iterable[Requirement]) -> list[list[str]]:
    """Each distinct ingredient, as the names of its alternatives."""
    return list(by_stems(requirements).values())


def by_stems(requirements: Iterable[Requirement]) -> dict[tuple[Name, ...], list[str]]:
    found: dict[tuple[Name, ...], list[str]] = {}
    for requirement in requirements:
        is_choice = re.search(r"\bor\b", requirement.object)
        for part in _PAIR.split(requirement.object):
            options = [name for name in _ALTERNATIVES.split(part) if words(name)]
            options = [name for name in options if is_name(name)] or options
            has_all = "," in part and not is_choice
            for names in [[name] for name in options] if has_all else [options]:
                if any(map(is_name, names)) or (names and part == requirement.object):
                    found.setdefault(tuple(map(stems, names)), names)
    return found


def is_name(text: str) -> bool:
    """Not so the "white" of "white or yellow onion"."""
    return not all(map(is_descriptor, words(text)))


def short_forms(name: Sequence[str]) -> Iterator[Sequence[str]]:
    """A name's words, and the shorter ways in which a cook may refer to it."""
    yield name
    endings = (name[start:] for start in range(1, len(name)))
    yield from (words_ for words_ in endings if words_[0] not in ("of", "the", "on", "and", "s"))
    if len(name) > 1 and stem(name[-1]) in FORMS and name[-2] not in NO_NAME_ALONE:
        yield from (form for form in short_forms(name[:-1]) if is_name(" ".join(form)))


def banned_phrases(avoid: Sequence[str]) -> set[str]:
    for phrase in avoid:
        if not words(phrase):
            raise RecipeplanError(f"cannot avoid {phrase!r}, which has no letter or digit")
    return {form for phrase in avoid for form in inflections(phrase.strip(" .,;:!?"))}


def own_words(recipe: Procedure) -> set[str]:
    listed = words(" ".join([recipe.title, *recipe.ingredients]))
    return {form for word in listed for form in inflections(word)}


def clauses(recipe: Procedure, avoid: Sequence[str] = ()) -> list[set[str]]:
    """For each ingredient, the phrases that name it. One that must be avoided has none."""
    return [
        {phrase for name in names if not _holds(name, avoid) for phrase in _phrases(name)}
        for names in ingredients_of(recipe.requirements)
    ]


def check_conflicts(recipe: Procedure, avoid: Sequence[str]) -> None:
    """For a decoder that requires every ingredient."""
    for names in ingredients_of(recipe.requirements):
        if all(_holds(name, avoid) for name in names):
            word = next(word for word in avoid if _holds(names[0], [word]))
            raise RecipeplanError(
                f"NeuroLogic must name {names[0]!r} in {recipe.title[:60]!r}, and so cannot avoid "
                f"{word!r}. Remove the ingredient, or use another method"
            )


def _holds(name: str, avoid: Sequence[str]) -> bool:
    """Peanut butter holds peanuts, and sour cream holds cream, but cream cheese does not."""
    text = f" {' '.join(stems(name))} "
    return any(
        text.endswith(phrase) if phrase.strip() in NO_NAME_ALONE else phrase in text
        for phrase in (f" {' '.join(stems(word))} " for word in avoid)
    )


@lru_cache(maxsize=1 << 14)
def _phrases(name: str) -> set[str]:
    """The whole name. Short forms let a recipe rush through its ingredients, and scored worse."""
    return {_as_noun(phrase) for phrase in (name.lower(), *inflections(name))}


def _as_noun(phrase: str) -> str:
    """So that "mix well" does not meet the clause of a cake mix."""
    return f"the {phrase}" if phrase in MOSTLY_VERBS else phrase
