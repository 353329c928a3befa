"""Finding a file's layout by its content, and its records with their places."""

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from recipeplan.corpora.fields import BadRecord, Columns, match_fields
from recipeplan.runtime.text_files import as_text, open_bytes

MAX_RECORD_CHARACTERS = 1 << 20
MAX_DOCUMENT_CHARACTERS = 1 << 29  # for one JSON object; a JSON array streams, at any size
_HEADER_WITHIN = 30  # rows
_SPACE = re.compile(r"\s*")

Located = tuple[str, Any]  # such as "line 3", and a record or the BadRecord that stands for it


def located_records(path: Path, columns: Columns) -> Iterator[Located]:
    with open_bytes(path) as stream:
        is_parquet = stream.read(4) == b"PAR1"
        stream.seek(0)
        if is_parquet:
            yield from _parquet(stream)
            return
        text = as_text(stream, path)
        head = text.read(MAX_RECORD_CHARACTERS + 1)
        text.seek(0)
        if "\0" in head:
            yield _fatal(1, "this is not a text file; save it as CSV or JSON Lines")
        elif re.match(r"\s*\[\s*([{\[\]]|null|$)", head):
            yield from _json_array(text, columns)
        elif head.lstrip().startswith(("{", "null")):
            yield from (_json_lines if _is_json_lines(head) else _json_document)(text, columns)
        elif head.strip():
            yield from _table(text, head, columns)


def _parquet(stream: IO[bytes]) -> Iterator[Located]:
    from pyarrow import parquet

    rows = chain.from_iterable(
        b.to_pylist() for b in parquet.ParquetFile(stream).iter_batches(1024)
    )
    for number, row in enumerate(rows, 1):
        yield f"row {number}", row


def _is_json_lines(head: str) -> bool:
    """In a document, the second line goes on from the first, and so starts no object."""
    lines = [line for line in head.split("\n") if line.strip()]
    continued = lines[0].rstrip().endswith(("{", "[", ",", ":"))
    return len(lines) > 1 and not continued and not lines[1].lstrip().startswith(('"', ",", "}"))


def _json_lines(text: IO[str], columns: Columns) -> Iterator[Located]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_RECORD_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_RECORD_CHARACTERS:
            yield f"line {number}", BadRecord(_too_large())
            while line and not line.endswith("\n"):
                line = text.readline(MAX_RECORD_CHARACTERS)
        elif line.strip():
            try:
                yield from _recipes_in(json.loads(line.strip()), f"line {number}", columns)
            except (ValueError, RecursionError) as error:
                yield f"line {number}", BadRecord(_not_json(error))


def _json_document(text: IO[str], columns: Columns) -> Iterator[Located]:
    content = text.read(MAX_DOCUMENT_CHARACTERS + 1)
    if len(content) > MAX_DOCUMENT_CHARACTERS:
        yield _fatal(1, "this JSON object is too large; save it as JSON Lines")
        return
    try:
        yield from _recipes_in(json.loads(content), "line 1", columns)
    except (ValueError, RecursionError) as error:
        yield _fatal(getattr(error, "lineno", 1), _not_json(error))


def _json_array(text: IO[str], columns: Columns) -> Iterator[Located]:
    """Reads one item at a time: Recipe1M's array is over a gigabyte."""
    decoder, buffer, at, line, expected = json.JSONDecoder(), "", 0, 1, "["
    while True:
        if len(buffer) - at <= MAX_RECORD_CHARACTERS:
            buffer, at = buffer[at:] + text.read(4 * MAX_RECORD_CHARACTERS), 0
        start = _skip_space(buffer, at)
        line += buffer.count("\n", at, start)
        mark, at = buffer[start : start + 1], start + 1
        if mark == "]" and expected != "[":
            if (buffer[at:] + text.read(1024)).strip():
                yield _fatal(line, "there is more text after the JSON array")
            return
        if expected:
            if mark != expected:
                problem = f"expected {expected!r}" if mark else "the file ends too early"
                yield _fatal(line, f"not valid JSON: {problem}")
                return
            expected = ""
            continue
        try:
            item, at = decoder.raw_decode(buffer, start)
        except (ValueError, RecursionError) as error:
            reached = getattr(error, "pos", start)
            ran_on = len(buffer) - start > MAX_RECORD_CHARACTERS and "Unterminated" in str(error)
            too_large = ran_on or reached - start > MAX_RECORD_CHARACTERS
            line += buffer.count("\n", start, reached)
            yield _fatal(line, _too_large() if too_large else _not_json(error))
            return
        if at - start > MAX_RECORD_CHARACTERS:
            yield f"line {line}", BadRecord(_too_large())
        else:
            yield from _recipes_in(item, f"line {line}", columns)
        line, expected = line + buffer.count("\n", start, at), ","


def _skip_space(buffer: str, at: int) -> int:
    match = _SPACE.match(buffer, at)
    return match.end() if match else at


def _recipes_in(value: Any, place: str, columns: Columns) -> Iterator[Located]:
    """A record, or those inside a wrapper: JSON-LD's graph, Recipe Box's keys, {"recipes": []}."""
    if isinstance(value, list):
        for number, item in enumerate(value, 1):
            yield from _recipes_in(item, f"{place}, item {number}", columns)
    elif not isinstance(value, dict):
        if value is not None:
            yield place, value
    elif "@graph" in value:
        yield from _recipes_in(value["@graph"], place, columns)
    elif "@type" in value and "Recipe" not in str(value["@type"]):
        yield from _recipes_in(value.get("mainEntity"), place, columns)
    elif _is_recipe(value, columns) or not (
        inner := [k for k, v in value.items() if _holds_objects(v)]
    ):
        if value:
            yield place, value
    else:
        if with_recipes := [key for key in inner if isinstance(value[key], list)]:
            inner = with_recipes  # the other keys of {"meta": {}, "recipes": []} describe the list
        for key in inner:
            yield from _recipes_in(value[key], f"key {key!r}", columns)


def _is_recipe(record: dict[str, Any], columns: Columns) -> bool:
    return not {"ingredients", "instructions"}.isdisjoint(match_fields(record, columns))


def _holds_objects(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return any(isinstance(item, dict) for item in items)


def _table(text: IO[str], head: str, columns: Columns) -> Iterator[Located]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))
    _, delimiter, header_row = max(_best_header(head, delimiter, columns) for delimiter in ",;\t|")
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        header = list(islice(reader, header_row + 1))[-1]
        known = [header.index(name) for name in match_fields(header, columns).values()]
        if not known:
            problem = f"neither JSON nor a table with a recipe's columns (found {header[:12]})"
            yield _fatal(1, problem[:200])
            return
        line = reader.line_num + 1
        for cells in reader:
            cells += [""] * (len(header) - len(cells))
            if any(cell.strip() for cell in cells[len(header) :]):
                problem = f"{len(cells)} cells under {len(header)} headings; is a quote missing?"
                yield f"line {line}", BadRecord(problem)
            elif any(cells[index].strip("` \t\n") for index in known) and cells != header:
                yield f"line {line}", dict(zip(header, cells, strict=False))
            line = reader.line_num + 1
    except csv.Error as error:
        yield _fatal(line, f"not valid CSV: {error}")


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


def _not_json(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "the JSON is nested too deeply"
    return f"not valid JSON: {getattr(error, 'msg', error)}".removesuffix(" at")


def _too_large() -> str:
    return f"a record may have at most {MAX_RECORD_CHARACTERS:,} characters"


def _fatal(line: int, problem: str) -> Located:
    return f"line {line}", BadRecord(problem, ends_file=True)
