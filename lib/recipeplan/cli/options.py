"""What the commands share: their common flags, and a record's plan and place."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from recipeplan.errors import RecipeplanError
from recipeplan.recipes.schema import Schema
from recipeplan.runtime.files import Row


def subcommand(group: Any, command: Any, summary: str) -> Any:
    """Gives the function that adds its arguments."""
    name = command.__name__.rstrip("_")
    sub = group.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    sub.set_defaults(command=command)
    return sub.add_argument


def count(default: int, meaning: str) -> dict[str, Any]:
    return {
        "type": int,
        "default": default,
        "metavar": "N",
        "help": f"{meaning} (default: {default})",
    }


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def add_schema(add: Any) -> None:
    add("--schema", metavar="FILE", help="other stages and verbs (default: the seven of cooking)")


def add_reading(add: Any) -> None:
    meaning = "unusual names, as in title=Dish,instructions=How"
    add("--columns", default="", metavar="MAP", help=meaning)
    add("--skip-bad", action="store_true", help="go on past a broken record, and count them")


def print_json(value: dict[str, Any]) -> None:
    print(json.dumps(value, ensure_ascii=False))


def plan_of(row: Row, schema: Schema) -> list[str] | None:
    with at(row):
        return schema.named(schema.ids(row["plan"])) or None


@contextmanager
def at(row: Row) -> Iterator[None]:
    """Add a record's file and line to any complaint about it."""
    try:
        yield
    except RecipeplanError as error:
        raise RecipeplanError(f"{row['place']}: {error}") from None
