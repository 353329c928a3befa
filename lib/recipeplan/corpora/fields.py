"""From a record in any known layout to a title, ingredient lines and instruction lines."""

import ast
import json
import math
import re
import unicodedata
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from recipeplan.errors import RecipeplanError

MAX_DEPTH = 8

_NAMES = {
    "title": "title name recipename recipetitle recipe",
    "ingredients": "ingredients recipeingredient recipeingredients ingredient ingredientlist "
    "requirements",
    "instructions": "instructions recipeinstructions directions steps method tasks instruction",
    "id": "id recipeid",
    "partition": "partition split",
    "plan": "plan",
}
_PARTITIONS = {"train": "train", "test": "test"}
_PARTITIONS |= dict.fromkeys(["val", "valid", "validation", "dev"], "validation")
_BULLET = re.compile(r"(?:[-*–]\s+|[•·▪●◦]\s*)")
_NUMBERING = re.compile(r"(?:step\s*\d+\s*[.):]?\s+|\d+[.)]\s+|\d+[.)](?=[a-z]))", re.IGNORECASE)
_ADVERTISEMENT = re.compile(r"\s*\bADVERTISEMENT$")


Columns = Mapping[str, str]  # our field names -> a file's unusual ones


class BadRecord(ValueError):
    """What is wrong with one record. The reader adds the place."""

    def __init__(self, problem: str, ends_file: bool = False) -> None:
        super().__init__(problem)
        self.ends_file = ends_file  # the next record cannot be found


def parse_columns(columns: str | Columns) -> Columns:
    """From text such as ``"title=Dish,instructions=How to"``."""
    if isinstance(columns, str):
        pairs = (item.partition("=") for item in columns.split(",") if item.strip())
        columns = {field.strip().lower(): name for field, _, name in pairs}
    for field, name in columns.items():
        if field not in _NAMES or not _plain(name):
            raise RecipeplanError(
                f"cannot map the column {field!r}: use FIELD=NAME, for one of {', '.join(_NAMES)}"
            )
    return columns


def match_fields(names: Iterable[Any], columns: Columns) -> dict[str, Any]:
    """Our field names -> the record's, ignoring case, spaces and punctuation.

    A name in ``columns`` comes before the usual ones, and serves no other field.
    """
    given: dict[str, Any] = {}
    for name in names:
        given.setdefault(_plain(name), name)
    mapped = {field: given.pop(_plain(name), None) for field, name in columns.items()}
    matches = {
        field: mapped.get(field) or next((given[a] for a in aliases.split() if a in given), None)
        for field, aliases in _NAMES.items()
    }
    return {field: name for field, name in matches.items() if name is not None}


def _plain(name: Any) -> str:
    return re.sub(r"[\W_]", "", str(name).lower())


def normalise(record: Any, required: Iterable[str], columns: Columns) -> dict[str, Any]:
    if not isinstance(record, Mapping):
        raise BadRecord(f"a recipe must be an object, not {type(record).__name__}")
    names = match_fields(record, columns)
    for field in required:
        if field not in names:
            found = ", ".join(map(str, list(record)[:12])) or "nothing"
            raise BadRecord(f"no {field} field (found {found})")
    values = {field: record[name] for field, name in names.items()}
    plan = _lines(values.get("plan"), "plan")
    return {
        "id": _scalar(values.get("id"), "id"),
        "title": _scalar(values.get("title"), "title"),
        "ingredients": _lines(values.get("ingredients"), "ingredients"),
        "instructions": _lines(values.get("instructions"), "instructions"),
        "partition": _PARTITIONS.get(_scalar(values.get("partition"), "partition").lower(), ""),
        "plan": [stage.strip() for line in plan for stage in line.split(",") if stage.strip()],
    }


def _scalar(value: Any, field: str) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if not isinstance(value, str | int | float):
        raise BadRecord(f"{field} must be text, not {type(value).__name__}")
    text = str(value).encode(errors="replace").decode()  # JSON can hold half a surrogate pair
    return " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").split())


def _lines(value: Any, field: str, depth: int = 0) -> list[str]:
    if depth > MAX_DEPTH:
        raise BadRecord(f"{field} is nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, str) and not depth:
        value = _cell_items(value, field)
    if isinstance(value, Mapping):  # Recipe1M's {"text": ...}, or schema.org's steps and sections
        keys = [key for key in ("itemListElement", "text", "name") if key in value]
        if not keys:
            raise BadRecord(f"an item of {field} has no text")
        return _lines(next((value[key] for key in keys if value[key]), None), field, depth + 1)
    if isinstance(value, list | tuple):
        return [line for item in value for line in _lines(item, field, depth + 1)]
    text = _ADVERTISEMENT.sub("", _scalar(value, field))
    return [text] if text else []


def _cell_items(cell: str, field: str) -> list[Any]:
    """One string as a list: a JSON or Python list written out, or one item a line."""
    cell = cell.strip()
    if re.match(r"""\[\s*["'{\]]""", cell):
        for parse in (json.loads, ast.literal_eval):  # neither runs code
            try:
                with warnings.catch_warnings(action="ignore"):
                    return list(parse(cell))
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
        raise BadRecord(f"{field} starts like a list but is not a valid one")
    lines = [line.strip() for line in cell.splitlines() if line.strip()]
    unmarked = []
    for line in lines:
        marker = _BULLET.match(line) or _NUMBERING.match(line)
        unmarked.append(line[marker.end() :] if marker else line)
    return unmarked
