"""The one reader of users' recipes."""

import logging
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

from recipeplan.corpora.fields import normalise
from recipeplan.corpora.formats import located_records
from recipeplan.corpora.hub import hub_records, is_hub_id
from recipeplan.corpora.lines import BadRecord, Columns, Located, found_in, parse_columns
from recipeplan.errors import RecipeplanError, first_line
from recipeplan.runtime.parallel import map_items
from recipeplan.runtime.text_files import existing_corpus

WHOLE_RECIPE = ("title", "ingredients", "instructions")
SEARCHED_RECORDS = 1000  # for a name in ``columns``
_NAMED_SKIPS = 10

log = logging.getLogger(__name__)


def raw_records(source: str | Path, columns: Columns) -> Iterator[Located]:
    if is_hub_id(source):
        return hub_records(str(source))
    return located_records(existing_corpus(source), columns)


def share_columns(columns: str | Columns, sources: Sequence[str | Path]) -> list[Columns]:
    """For each source, those of ``columns`` that it has. Each must be in at least one source."""
    wanted = parse_columns(columns)
    names = [_column_names(source, wanted) if wanted else [] for source in sources]
    every = list(dict.fromkeys(chain(*names)))
    for field, name in wanted.items():
        # A file with no readable record is left to say what is wrong with it.
        if every and field not in found_in(every, wanted):
            place, listed = " and ".join(map(str, sources)), ", ".join(every[:30])
            raise RecipeplanError(f"{place}: no column {name.strip()!r} (found {listed})")
    return [found_in(own, wanted) for own in names]


def _column_names(source: str | Path, columns: Columns) -> list[str]:
    with _reading(source):
        head = islice(raw_records(source, columns), SEARCHED_RECORDS)
        return list(dict.fromkeys(n for _, row in head if isinstance(row, Mapping) for n in row))


def read_records(
    source: str | Path,
    required: Sequence[str] = WHOLE_RECIPE,
    columns: str | Columns = "",
    skip_bad: bool = False,
    on_all_cores: bool = False,
    replies: bool = False,
) -> Iterator[dict[str, Any]]:
    """Each recipe's fields, the ``place`` that it was read from, and its ``number`` there.

    Nothing is filtered. With ``skip_bad``, a broken record is counted and passed over, unless the
    rest of the file cannot be read past it. The source must have every name in ``columns``.
    With ``replies``, steps in one text are read as a chat model's reply.
    """
    names, count, skipped = parse_columns(columns), 0, 0
    share_columns(names, [source])
    omissions: Counter[str] = Counter()
    examples: dict[str, str] = {}

    def checked(located: Located) -> Located:
        where, record = located
        if isinstance(record, BadRecord):
            return located
        try:
            return where, normalise(record, required, names, replies)
        except BadRecord as problem:
            return where, problem

    with _reading(source):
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
            for kind, example in fields.pop("omitted").items():
                omissions[kind] += 1
                examples.setdefault(kind, f"{example[:60]!r} ({where})")
            count += 1
            yield {**fields, "place": place, "number": count + skipped}
    for kind, times in omissions.items():
        message = "%s: left out %s in %d of %d recipes, such as %s"
        log.warning(message, source, kind, times, count, examples[kind])
    if skipped:
        log.warning("%s: skipped %d of %d records", source, skipped, count + skipped)
    if not count:
        raise RecipeplanError(f"{source}: no recipes found")


@contextmanager
def _reading(source: str | Path) -> Iterator[None]:
    try:
        yield
    except RecipeplanError:
        raise
    except (OSError, EOFError, ValueError, RecursionError, zlib.error) as error:
        raise RecipeplanError(f"{source}: cannot be read: {first_line(error)}") from error
