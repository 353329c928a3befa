"""A record as a file holds it, before its fields are known."""

from collections.abc import Iterable, Sequence
from typing import Any

MAX_RECIPE_CHARACTERS = 40_000  # some metrics take time and memory by its square

Located = tuple[str, Any]  # such as "line 3", and a record or the BadRecord that stands for it
Omissions = dict[str, str]  # each kind of content that is left out of a record, and an example


class BadRecord(ValueError):
    """What is wrong with one record. The reader adds the place."""

    def __init__(self, problem: str, ends_file: bool = False) -> None:
        super().__init__(problem)
        self.ends_file = ends_file  # the next record cannot be found


class Repeated(list[Any]):
    """The values of a name that a record has more than once."""


def as_record(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """Unlike ``dict``, it loses no value to a later one of the same name."""
    record = dict(pairs)
    if len(record) < len(pairs):
        values: dict[str, Repeated] = {name: Repeated() for name in record}
        for name, value in pairs:
            values[name].append(value)
        record |= {name: found for name, found in values.items() if len(found) > 1}
    return record


def cells(value: Any) -> list[Any]:
    """A name's values, whether it came once or more often."""
    return value if isinstance(value, Repeated) else [value]


def fatal(line: int, problem: str) -> Located:
    return f"line {line}", BadRecord(problem, ends_file=True)


def check_length(texts: Iterable[str]) -> None:
    if sum(map(len, texts)) > MAX_RECIPE_CHARACTERS:
        raise BadRecord(f"a recipe may have at most {MAX_RECIPE_CHARACTERS:,} characters")
