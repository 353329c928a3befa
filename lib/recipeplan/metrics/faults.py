"""The faults that Liu et al. mark by eye in their Table 6, and two more, found by rules."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from recipeplan.metrics.ingredients import Lexicon
from recipeplan.recipes import Procedure
from recipeplan.recipes.words import fold, stems

KINDS = ("Oven never used", "Repeated step", "Title needs", "Unused", "Invented")

_HEATS_OVEN = re.compile(r"\b(pre-? ?heat\w*|heat|set|turn on) (the |your |an? )?oven\b")
_USES_OVEN = re.compile(
    r"\b(bake[sd]?|roast|broil|baking(?! (powder|soda|sheet|dish|pan|tray|paper|tin)))\b"
    r"|\b(in|into|to|from|of) (the |an? |your )?(\S+ ){0,3}?(?<!dutch )oven\b"
)
# A word of the title -> what some step must say, and its name for a reader.
_TITLE_NEEDS = {
    r"iced (\w+ )?(tea|coffee|latte|water)": (r"ice", "ice"),
    r"baked|bake": (r"bak(e|ed|ing)|oven", "baking"),
    r"roast|roasted": (r"roast\w*|bak(e|ed|ing)|oven|grill\w*", "roasting"),
    r"fried|fry|fritters?": (
        r"fry|fried|frying|saute\w*|skillet|wok|hot oil|heat (the )?(\w+ )?oil",
        "frying",
    ),
    r"grilled|barbecued": (r"grill\w*|barbecue\w*|broil\w*|griddle|skillet|coals", "grilling"),
    r"steamed": (r"steam\w*", "steaming"),
    r"boiled|poached": (r"boil\w*|simmer\w*|poach\w*", "boiling"),
    r"mashed": (r"mash\w*|puree\w*|ricer", "mashing"),
    r"stuffed": (r"stuff\w*|fill\w*|spoon", "stuffing"),
    r"frozen|sorbet|granita": (r"freez\w*|frozen|ice", "freezing"),
}
_IMPLIED = {
    "iced": "ice",
    "fried": "oil",
    "buttered": "butter",
    "salted": "salt",
    "boiled": "water",
}
_FILLER = frozenset({"the", "a", "an", "and", "again", "then", "it"})


class Fault(NamedTuple):
    kind: str
    step: int | None  # counted from 0; None for the recipe as a whole
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}" if self.detail else self.kind


def find_faults(recipe: Procedure, steps: Sequence[str], lexicon: Lexicon) -> list[Fault]:
    said = list(map(fold, steps))
    unused = lexicon.unnamed(recipe.requirements, " ".join(steps))
    return [
        *_idle_oven(said),
        *(Fault("Repeated step", step) for step in repeated_steps(steps)),
        *_missing_for_title(recipe, " ".join(said)),
        *([Fault("Unused", None, ", ".join(unused))] if unused else []),
        *_inventions(recipe, steps, lexicon),
    ]


def _idle_oven(said: Sequence[str]) -> Iterator[Fault]:
    for step, text in enumerate(said):
        heating = _HEATS_OVEN.search(text)
        if not heating or heating[1].endswith("ed"):  # "a preheated oven" is one in use
            continue
        if not _USES_OVEN.search(" ".join([text[heating.end() :], *said[step + 1 :]])):
            yield Fault("Oven never used", step)
            return


def repeated_steps(steps: Sequence[str]) -> list[int]:
    gists = [[word for word in stems(text) if word not in _FILLER] for text in steps]
    return [step for step, gist in enumerate(gists) if gist in gists[:step]]


def _missing_for_title(recipe: Procedure, text: str) -> Iterator[Fault]:
    bought = fold(" ".join(recipe.ingredients))  # roasted peppers from a jar need no roasting
    for cue, (needed, name) in _TITLE_NEEDS.items():
        asked = re.search(rf"\b({cue})\b", fold(recipe.title))
        if asked and asked[0] not in bought and not re.search(rf"\b({needed})\b", text):
            yield Fault("Title needs", None, name)


def _inventions(recipe: Procedure, steps: Sequence[str], lexicon: Lexicon) -> Iterator[Fault]:
    finder, title = lexicon.finder(recipe.requirements), stems(recipe.title)
    # Water comes from the tap, and few recipes list it.
    implied, seen = {*title, *map(_IMPLIED.get, title), "water"}, set(finder.own)
    for step, text in enumerate(steps):
        names = dict.fromkeys(finder.mentions(text.partition(" ")[2]))  # the first word is a verb
        if new := [
            finder.written(name) for name in names if name not in seen and name[-1] not in implied
        ]:
            yield Fault("Invented", step, ", ".join(new))
        seen.update(names)
