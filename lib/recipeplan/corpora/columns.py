"""Which of a record's names hold which of our fields."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from recipeplan.errors import RecipeplanError

LISTS = ("ingredients", "instructions")
NAMES = {
    "title": "title name recipename recipetitle recipe goal",
    "ingredients": "ingredients recipeingredient recipeingredients ingredient ingredientlist "
    "requirements recipeingredientparts resources ingredientgroups",
    "instructions": "instructions recipeinstructions directions steps method tasks instruction "
    "direction step",
    "id": "id recipeid",
    "partition": "partition split",
    "plan": "plan",
    "text": "input text",  # a whole recipe
}

Columns = Mapping[str, str]  # our field names -> a file's unusual ones


def parse_columns(columns: str | Columns) -> Columns:
    """From text such as ``"title=Dish,instructions=How to"``."""
    if isinstance(columns, str):
        pairs = (item.partition("=") for item in columns.split(",") if item.strip())
        columns = {field.strip().lower(): name for field, _, name in pairs}
    for field, name in columns.items():
        if field not in NAMES or not plain(name):
            raise RecipeplanError(
                f"cannot map the column {field!r}: use FIELD=NAME, for one of {', '.join(NAMES)}"
            )
    return columns


def match_fields(names: Iterable[str], columns: Columns) -> Mapping[str, list[str]]:
    """Our field names -> the record's, ignoring case, spaces and punctuation.

    A name in ``columns`` comes before the usual ones, and serves no other field. A list may be
    spread over numbered names, such as "Step 1" and "Step 2".
    """
    return _matches(tuple(names), tuple(columns.items()))


@lru_cache(maxsize=256)
def _matches(names: tuple[str, ...], columns: tuple[tuple[str, str], ...]) -> dict[str, list[str]]:
    def called(wanted: str, field: str, among: Iterable[str]) -> list[str]:
        found = [
            name
            for name in dict.fromkeys(among)
            if plain(name) == wanted or (field in LISTS and numbered(name)[0] == wanted)
        ]
        return sorted(found, key=lambda name: numbered(name)[1])

    mapped = {field: called(plain(name), field, names) for field, name in columns}
    free = [name for name in names if not any(name in taken for taken in mapped.values())]
    return {
        field: found
        for field, aliases in NAMES.items()
        if (
            found := mapped.get(field)
            or next(filter(None, (called(alias, field, free) for alias in aliases.split())), None)
        )
    }


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


@lru_cache(maxsize=1024)
def numbered(name: str) -> tuple[str, int]:
    """A plain name without its last digits, and their value."""
    stem = plain(name).rstrip("0123456789")
    return stem, int(plain(name)[len(stem) :][:9] or 0)


def found_in(names: Iterable[Any], columns: Columns) -> dict[str, str]:
    """Those of ``columns`` whose name is among a record's."""
    matches = match_fields(names, columns)
    return {
        field: name
        for field, name in columns.items()
        if any(plain(name) in (plain(own), numbered(own)[0]) for own in matches.get(field, []))
    }
