"""Ingredient coverage and extra ingredients: Appendix A.2 of Liu et al."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from recipeplan.recipes import Requirement
from recipeplan.requirements import is_descriptor, is_state
from recipeplan.words import singular, singular_words, words

Name = tuple[str, ...]  # folded words

MIN_RECIPES = 2  # a name that only one recipe has is often a slip of the parser
_LONGEST_NAME = 8
_PUNCTUATION = re.compile(r"[,.;:!?()]")
_ALTERNATIVES = re.compile(r",? (?:and/)?or |, |\s*/\s*")
_BETWEEN_ITEMS = re.compile(r",? and (?!half\b)|, ")  # "half and half" is one item
_PAIR = re.compile(r" (?:and|&) ")
# Last words that cooks leave out: "garlic cloves" are "the garlic", "vanilla extract" is "vanilla".
_FORMS = frozenset(
    singular_words(
        "cloves leaves sprigs stalks sticks pods seeds slices pieces strips cubes flakes chunks "
        "wedges florets kernels breasts thighs fillets filets meat extract essence cheese root "
        "bulbs stems powder paste granules"
    )
)
_PARTS = ("juice", "zest", "peel", "rind", "yolk", "white")  # "lemon zest" uses the lemon


class Usage(NamedTuple):
    given: int  # "salt and pepper" is two ingredients; "butter or oil" is one
    used: int
    extra: int

    @property
    def coverage(self) -> float:
        return 100 * self.used / self.given if self.given else 100.0

    @property
    def extra_share(self) -> float:
        return 100 * self.extra / self.given if self.given else 0.0


def ingredients_of(requirements: Iterable[Requirement]) -> list[list[str]]:
    """Each distinct ingredient, as the names of its alternatives."""
    return list(_ingredients(requirements).values())


def _ingredients(requirements: Iterable[Requirement]) -> dict[tuple[Name, ...], list[str]]:
    found: dict[tuple[Name, ...], list[str]] = {}
    for requirement in requirements:
        is_one_name = requirement.object == "half and half"
        for part in [requirement.object] if is_one_name else _PAIR.split(requirement.object):
            options = [name for name in _ALTERNATIVES.split(part) if words(name)]
            if names := [name for name in options if _is_name(name)] or options:
                found.setdefault(tuple(map(singular_words, names)), names)
    return found


def common_names(recipes: Iterable[Iterable[Requirement]]) -> list[str]:
    """The ingredient list of a training split."""
    counts = Counter(
        name
        for requirements in recipes
        for name in {name for names in ingredients_of(requirements) for name in names}
    )
    # Without "melted butter" on the list, a text that has it is seen to name the butter.
    return sorted(
        name
        for name, count in counts.items()
        if count >= MIN_RECIPES
        and name[0].isalpha()
        and _is_name(name)
        and not is_state(words(name)[0])
    )


def _is_name(text: str) -> bool:
    """Not so the "white" of "white or yellow onion"."""
    return not all(map(is_descriptor, words(text)))


class Lexicon:
    """Finds ingredients in text, given the list of all known ones."""

    def __init__(self, names: Iterable[str]) -> None:
        self._written = list(names)
        self._known = {singular_words(name) for name in self._written}

    def usage(self, requirements: Sequence[Requirement], text: str) -> Usage:
        """By whole words, with plurals folded and the longest name first."""
        named, extra = self._find(requirements, text)
        return Usage(len(named), sum(named), extra)

    def unnamed(self, requirements: Sequence[Requirement], text: str) -> list[str]:
        """The ingredients that the text leaves out."""
        pairs = zip(ingredients_of(requirements), self._find(requirements, text)[0], strict=True)
        return [" or ".join(names) for names, is_named in pairs if not is_named]

    def named(self, requirements: Sequence[Requirement], text: str) -> list[bool]:
        """For each line, whether the text names all that it lists."""
        found = dict(
            zip(_ingredients(requirements), self._find(requirements, text)[0], strict=True)
        )
        return [all(found[key] for key in _ingredients([line])) for line in requirements]

    def finder(self, requirements: Sequence[Requirement]) -> "Finder":
        return Finder(requirements, self._known)

    def _find(self, requirements: Sequence[Requirement], text: str) -> tuple[list[bool], int]:
        finder = self.finder(requirements)
        found = set(finder.mentions(text))
        return [bool(names & found) for names in finder.names], len(found - finder.own)

    def usage_released(self, requirements: Sequence[Requirement], text: str) -> Usage:
        """By raw substrings, as released: "oil" is found in "boil"."""
        text, lines = text.lower(), "\n".join(r.text for r in requirements).lower()
        used = sum(requirement.object in text for requirement in requirements)
        extra = sum(name in text and name not in lines for name in self._written)
        return Usage(len(requirements), used, extra)


class Finder:
    """Finds one recipe's ingredients, and any other known ones, in many texts."""

    def __init__(self, requirements: Sequence[Requirement], known: Container[Name]) -> None:
        given = [set(map(singular_words, names)) for names in ingredients_of(requirements)]
        in_full = set[Name]().union(*given)
        # "oil" stands for "olive oil", unless plain oil is an ingredient too.
        self.names = [
            names | ({form for name in names for form in _other_forms(name)} - in_full)
            for names in given
        ]
        self.own = set[Name]().union(*self.names)
        self._known = known

    def mentions(self, text: str) -> list[Name]:
        return list(_mentions(text, self.own, self._known))

    def lists_twice(self, step: str) -> bool:
        """As in "add the salt, herbs, and herbs"."""
        listed: list[Name] = []
        for item in _BETWEEN_ITEMS.split(step):
            names = self.mentions(item)
            last = [name for name in names if singular_words(item)[-len(name) :] == name]
            if any(self._are_one(name, earlier) for name in last for earlier in listed):
                return True
            listed += names
        return False

    def _are_one(self, a: Name, b: Name) -> bool:
        """So are "raisins" and "black raisins", unless the recipe has two kinds."""
        ends_alike = a[-len(b) :] == b[-len(a) :]
        return a == b or (
            ends_alike and all((a in ns) == (b in ns) for ns in self.names) and a in self.own
        )


def _other_forms(name: Name) -> Iterator[Name]:
    for form in short_forms(name):
        yield form
        yield from ((form[-1], part) for part in _PARTS)


def short_forms(name: Name) -> Iterator[Name]:
    """A name, and the shorter ways in which a cook may refer to it."""
    yield from (name[start:] for start in range(len(name)))
    # Cream cheese is not cream, and baking powder is not named by "baking".
    if len(name) > 1 and singular(name[-1]) in _FORMS and name[-2] not in ("cream", "baking"):
        yield from short_forms(name[:-1])


def _mentions(text: str, own: Container[Name], known: Container[Name]) -> Iterator[Name]:
    for phrase in _PUNCTUATION.split(text):
        folded = singular_words(phrase)
        taken: set[int] = set()
        for length in range(min(_LONGEST_NAME, len(folded)), 0, -1):
            for start in range(len(folded) - length + 1):
                name, span = folded[start : start + length], range(start, start + length)
                if (name in own or name in known) and taken.isdisjoint(span):
                    taken.update(span)
                    yield name
