"""The one reader of users' recipe files."""

import logging
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from recipeplan.corpora.fields import BadRecord, normalise
from recipeplan.corpora.layouts import located_records
from recipeplan.errors import RecipeplanError, first_line

WHOLE_RECIPE = ("title", "ingredients", "instructions")

log = logging.getLogger(__name__)


def existing_file(source: str | Path) -> Path:
    path = Path(source).expanduser()
    if not path.is_file():
        raise RecipeplanError(f"{source}: {'not a file' if path.exists() else 'no such file'}")
    return path


def read_records(
    source: str | Path, required: Sequence[str] = WHOLE_RECIPE
) -> Iterator[dict[str, Any]]:
    """Each recipe's fields, and the ``place`` that it was read from. Nothing is filtered."""
    path, count = existing_file(source), 0
    try:
        for where, record in located_records(path):
            place = f"{source}, {where}"
            try:
                if isinstance(record, BadRecord):
                    raise record
                fields = normalise(record, required)
            except BadRecord as problem:
                raise RecipeplanError(f"{place}: {problem}") from None
            if required == WHOLE_RECIPE and not (fields["ingredients"] or fields["instructions"]):
                log.warning("%s: no ingredients and no instructions; is it a recipe?", place)
            yield {**fields, "place": place}
            count += 1
    except RecipeplanError:
        raise
    except (OSError, EOFError, ValueError, zlib.error) as error:  # also a cut gzip or Parquet file
        raise RecipeplanError(f"{source}: cannot be read: {first_line(error)}") from error
    if not count:
        raise RecipeplanError(f"{source}: no recipes found")
