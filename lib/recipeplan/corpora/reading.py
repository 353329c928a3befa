"""The one reader of users' recipes."""

import logging
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from recipeplan.corpora.fields import BadRecord, Columns, normalise, parse_columns
from recipeplan.corpora.formats import Located, located_records
from recipeplan.corpora.hub import hub_records, is_hub_id
from recipeplan.errors import RecipeplanError, first_line
from recipeplan.runtime.parallel import map_items
from recipeplan.runtime.text_files import existing_file

WHOLE_RECIPE = ("title", "ingredients", "instructions")
_NAMED_SKIPS = 10

log = logging.getLogger(__name__)


def raw_records(source: str | Path, columns: Columns) -> Iterator[Located]:
    if is_hub_id(source):
        return hub_records(str(source))
    return located_records(existing_file(source), columns)


def read_records(
    source: str | Path,
    required: Sequence[str] = WHOLE_RECIPE,
    columns: str | Columns = "",
    skip_bad: bool = False,
    on_all_cores: bool = False,
) -> Iterator[dict[str, Any]]:
    """Each recipe's fields, the ``place`` that it was read from, and its ``number`` there.

    Nothing is filtered. With ``skip_bad``, a broken record is counted and passed over, unless the
    rest of the file cannot be read past it.
    """
    names, count, skipped = parse_columns(columns), 0, 0

    def checked(located: Located) -> Located:
        where, record = located
        if isinstance(record, BadRecord):
            return located
        try:
            return where, normalise(record, required, names)
        except BadRecord as problem:
            return where, problem

    try:
        records = raw_records(source, names)
        for where, fields in map_items(checked, records) if on_all_cores else map(checked, records):
            place = f"{source}, {where}"
            if isinstance(fields, BadRecord):
                if not skip_bad or fields.ends_file:
                    raise RecipeplanError(f"{place}: {fields}")
                skipped += 1
                if skipped <= _NAMED_SKIPS:
                    log.warning("%s: skipped: %s", place, fields)
                continue
            if required == WHOLE_RECIPE and not (fields["ingredients"] or fields["instructions"]):
                log.warning("%s: no ingredients and no instructions; is it a recipe?", place)
            count += 1
            yield {**fields, "place": place, "number": count + skipped}
    except RecipeplanError:
        raise
    except (OSError, EOFError, ValueError, zlib.error) as error:  # also a cut gzip or Parquet file
        raise RecipeplanError(f"{source}: cannot be read: {first_line(error)}") from error
    if skipped:
        log.warning("%s: skipped %d of %d records", source, skipped, count + skipped)
    if not count:
        raise RecipeplanError(f"{source}: no recipes found")
