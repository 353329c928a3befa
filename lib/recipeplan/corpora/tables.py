"""The records of a CSV, TSV or Markdown table."""

import csv
import io
import logging
import re
from collections.abc import Iterator, Mapping
from itertools import islice, pairwise
from pathlib import Path
from typing import IO

from recipeplan.corpora.columns import LISTS, Columns, match_fields, plain
from recipeplan.corpora.list_cells import is_list
from recipeplan.corpora.records import BadRecord, Located, as_record, fatal

_HEADER_WITHIN = 30  # rows
_CELL_CHARACTERS = 1 << 30  # a cell that is too long is refused as its recipe is
_RULE = re.compile(r"(?=.*\|)[\s|:]*-[\s|:-]*")  # under a Markdown table's header

Row = list[str]

log = logging.getLogger(__name__)


def table_records(text: IO[str], head: str, columns: Columns, path: Path) -> Iterator[Located]:
    csv.field_size_limit(max(csv.field_size_limit(), _CELL_CHARACTERS))
    _, delimiter, above = max(_best_header(head, delimiter, columns) for delimiter in ",;\t|")
    under = "".join(head.split("\n", above + 2)[above + 1 : above + 2])
    rows = _markdown_rows(text) if _RULE.fullmatch(under) else _csv_rows(text, delimiter)
    line, header = list(islice(rows, above + 1))[-1]
    if isinstance(header, BadRecord):
        yield f"line {line}", header
    elif not match_fields(header, columns):
        problem = f"neither JSON nor a table with a recipe's columns (found {header[:12]})"
        yield fatal(1, problem[:200])
    else:
        yield from _Sheet(header, columns).records(rows, path)


def _csv_rows(text: IO[str], delimiter: str) -> Iterator[tuple[int, Row | BadRecord]]:
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        yield line, BadRecord(f"not valid CSV: {error}", ends_file=True)


def _markdown_rows(text: IO[str]) -> Iterator[tuple[int, Row | BadRecord]]:
    for line, row in enumerate(text, 1):
        found = re.split(r"(?<!\\)\|", row.strip().removeprefix("|"))
        is_row = "|" in row and not _RULE.fullmatch(row)
        yield line, [cell.strip().replace(r"\|", "|") for cell in found] if is_row else []


def _best_header(
    head: str, delimiter: str, columns: Columns
) -> tuple[tuple[int, int, int], str, int]:
    """The early row that names the most known fields; a sheet may have a title above it."""
    try:
        rows = list(islice(csv.reader(io.StringIO(head), delimiter=delimiter), _HEADER_WITHIN))
    except csv.Error:
        rows = [[]]
    return max(
        ((len(match_fields(row, columns)), -index, len(row)), delimiter, index)
        for index, row in enumerate(rows)
    )


class _Sheet:
    """The rows under a header. A recipe may take several, one for each ingredient or step."""

    def __init__(self, header: Row, columns: Columns) -> None:
        self.header = header
        self.places: Mapping[str, list[int]] = {
            field: [index for index, name in enumerate(header) if name in names]
            for field, names in match_fields(header, columns).items()
        }
        self.known = [index for own in self.places.values() for index in own]
        self.singular = {
            field
            for field in LISTS
            for index in self.places.get(field, [])
            if plain(header[index]) in ("ingredient", "instruction", "direction", "step")
        }
        self.is_wide = any(len(self.places.get(field, [])) > 1 for field in LISTS)

    def records(self, rows: Iterator[tuple[int, Row | BadRecord]], path: Path) -> Iterator[Located]:
        group: list[Row] = []
        start, warned = 0, False
        for line, given in rows:
            if not (row := self._checked(given)):
                continue
            if group and isinstance(row, list) and self._continues(group, row):
                if not warned:
                    problem = (
                        "a recipe seems to take several rows; such rows are read as one recipe"
                    )
                    log.warning("%s, line %d: %s", path, line, problem)
                group.append(row)
                warned = True
                continue
            if group:
                yield f"line {start}", self._record(group)
            start, group = line, [row] if isinstance(row, list) else []
            if not group:
                yield f"line {line}", row
        if group:
            yield f"line {start}", self._record(group)

    def _checked(self, row: Row | BadRecord) -> Row | BadRecord:
        """As wide as the header. It is empty if it is blank, a note or the header again."""
        if isinstance(row, BadRecord):
            return row
        width = len(self.header)
        if any(cell.strip() for cell in row[width:]):
            return BadRecord(f"{len(row)} cells under {width} headings; is a quote missing?")
        row = (row + [""] * width)[:width]
        is_blank = not any(row[index].strip("` \t\n") for index in self.known)
        is_header = all(
            row[i].strip().lower() == self.header[i].strip().lower() for i in self.known
        )
        return [] if is_blank or is_header else row

    def _cell(self, row: Row, field: str) -> str:
        return next((row[index].strip() for index in self.places.get(field, [])), "")

    def _continues(self, group: list[Row], row: Row) -> bool:
        names = [(self._cell(group[0], f), self._cell(row, f)) for f in ("title", "id")]
        if any(own not in ("", first) for first, own in names) or not any(f for f, _ in names):
            return False
        is_named = any(own for _, own in names)
        if self.is_wide or not (self.singular or self.places.keys() >= set(LISTS)):
            return False
        pairs = [(self._cell(group[0], field), self._cell(row, field)) for field in LISTS]
        new = [(first, own) for first, own in pairs if own not in ("", first)]
        if any("\n" in cell or "<br" in cell or is_list(cell) for pair in new for cell in pair):
            return False
        if len(group) > 1 or not new:
            return len(group) > 1
        if "ingredients" in self.singular:
            return True
        if pairs[0][0] == pairs[0][1]:  # the next step, or another text for the same ingredients
            return bool(self.singular) or not is_named
        # Two whole recipes can share a title, each with its ingredients on one line.
        return not (len(new) == 2 and all(re.search("[,;|]", cell) for cell in pairs[0]))

    def _record(self, group: list[Row]) -> dict[str, object]:
        """A cell that every row repeats is taken once, and so is a step that spans rows."""
        same = {i for i in self.known if all(row[i] == group[0][i] for row in group)}
        steps = self.places.get("instructions", [])
        pairs = list(zip(self.header, group[0], strict=True))
        for above, row in pairwise(group):
            pairs += [
                (name, row[i])
                for i, name in enumerate(self.header)
                if i not in same and not (i in steps and row[i] == above[i])
            ]
        return as_record(pairs)
