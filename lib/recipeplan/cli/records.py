"""From the reader's records to what the commands work on."""

from collections.abc import Iterator
from contextlib import contextmanager

from recipeplan.api.generation import procedure as procedure
from recipeplan.corpora.pairing import Record
from recipeplan.errors import RecipeplanError
from recipeplan.recipes.schema import Schema


def plan_of(row: Record, schema: Schema) -> list[str] | None:
    with at(row):
        return schema.named(schema.ids(row["plan"])) or None


@contextmanager
def at(row: Record) -> Iterator[None]:
    """Add a record's file and line to any complaint about it."""
    try:
        yield
    except RecipeplanError as error:
        raise RecipeplanError(f"{row['place']}: {error}") from None
