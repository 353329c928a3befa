"""The one reader of users' recipes."""

import logging
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from recipeplan.corpora.columns import Columns, found_in, parse_columns
from recipeplan.corpora.fields import normalise
from recipeplan.corpora.formats import located_records
from recipeplan.corpora.hub import hub_records, is_hub_id
from recipeplan.corpora.records import BadRecord, Located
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
    names, heads = parse_columns(columns), []
    for source in sources:
        with _reading(source):
            heads.append(_head(raw_records(source, names), names))
    _check_columns(names, list(chain(*heads)), " and ".join(map(str, sources)))
    return [_found(head, names) for head in heads]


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
        head = _head(records, names)
        _check_columns(names, head, source)
        records = chain(head, records)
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


def _head(records: Iterator[Located], columns: Columns) -> list[Located]:
    """The first records, as far as it takes to meet every name in ``columns``."""
    head: list[Located] = []
    lacking = set(columns)
    while lacking and len(head) < SEARCHED_RECORDS and (located := next(records, None)):
        head.append(located)
        lacking -= _found([located], columns).keys()
    return head


def _found(head: list[Located], columns: Columns) -> Columns:
    records = (record for _, record in head if isinstance(record, Mapping))
    return dict(pair for record in records for pair in found_in(record, columns).items())


def _check_columns(columns: Columns, head: list[Located], source: object) -> None:
    """A file with no readable record is left to say what is wrong with it."""
    names = dict.fromkeys(n for _, record in head if isinstance(record, Mapping) for n in record)
    found = _found(head, columns)
    for field, name in columns.items():
        if names and field not in found:
            listed = ", ".join(list(names)[:30])
            raise RecipeplanError(f"{source}: no column {name.strip()!r} (found {listed})")
