"""Finding a file's layout by its content, and its records with their places."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO

from recipeplan.corpora.archives import is_collection, recipe_files
from recipeplan.corpora.columns import Columns
from recipeplan.corpora.pages import page_records
from recipeplan.corpora.records import MAX_RECORD_CHARACTERS, BadRecord, Located, as_record, fatal
from recipeplan.corpora.tables import table_records
from recipeplan.corpora.wrappers import recipes_in
from recipeplan.runtime.text_files import as_text, open_bytes

MAX_DOCUMENT_CHARACTERS = 1 << 29  # for one JSON object; a JSON array streams, at any size
_SPACE = re.compile(r"\s*")
_NEXT_IN_LINE = re.compile(r" *, *\S")
_PREFACED_JSON = re.compile(r'\s*(?:(?:```|//|#).*\n\s*)+[\[\s]*\{\s*"')
_PAGE = re.compile(
    r"\s*<(!doctype|!--|\?xml|html|head|body|meta|script|div|article)", re.IGNORECASE
)
_JSON = json.JSONDecoder(object_pairs_hook=as_record)


def located_records(path: Path, columns: Columns) -> Iterator[Located]:
    if not is_collection(path):
        with open_bytes(path) as stream:
            yield from _file_records(stream, path, columns)
        return
    for name, content in recipe_files(path):
        for place, record in _file_records(io.BytesIO(content), path / name, columns):
            if isinstance(record, BadRecord):
                record.ends_file = False  # the next file can still be read
            yield f"{name}, {place}", record


def _file_records(stream: IO[bytes], path: Path, columns: Columns) -> Iterator[Located]:
    is_parquet = stream.read(4) == b"PAR1"
    stream.seek(0)
    if is_parquet:
        yield from _parquet(stream)
        return
    text = as_text(stream, path)
    head = text.read(MAX_RECORD_CHARACTERS + 1)
    text.seek(0)
    if "\0" in head:
        yield fatal(1, "this is not a text file; save it as CSV or JSON Lines")
    elif nodes := _flat_graph(head):
        yield from recipes_in({"@graph": nodes}, "line 1", columns)
    elif re.match(r"\s*\[\s*([{\[\]]|null|$)", head):
        yield from _json_array(text, columns)
    elif head.lstrip().startswith(("{", "null")):
        yield from (_json_lines if _is_json_lines(text) else _json_document)(text, columns)
    elif _PREFACED_JSON.match(head):
        yield fatal(1, "a code fence or a comment stands before the JSON; take it out")
    elif _PAGE.match(head):
        yield from page_records(text.read(MAX_DOCUMENT_CHARACTERS), path)
    elif head.strip():
        yield from table_records(text, head, columns, path)


def _parquet(stream: IO[bytes]) -> Iterator[Located]:
    from pyarrow import parquet

    rows = chain.from_iterable(
        b.to_pylist() for b in parquet.ParquetFile(stream).iter_batches(1024)
    )
    for number, row in enumerate(rows, 1):
        yield f"row {number}", row


def _flat_graph(head: str) -> list[object]:
    """A short JSON-LD array whose steps are items of their own, which a recipe refers to."""
    with suppress(ValueError, RecursionError):
        nodes = _JSON.decode(head) if '"@id"' in head and head.lstrip().startswith("[") else []
        kinds = (str(n.get("@type")) for n in nodes if isinstance(n, dict) and "@id" in n)
        if any(re.search("HowToS|ItemList|PropertyValue", kind, re.IGNORECASE) for kind in kinds):
            return nodes
    return []


def _lines(text: IO[str]) -> Iterator[str]:
    """A line that is too long stays so, but loses its middle."""
    while line := text.readline(MAX_RECORD_CHARACTERS + 1):
        piece, end = line, ""
        while piece and not piece.endswith("\n"):
            piece = text.readline(MAX_RECORD_CHARACTERS)
            end = (end + piece)[-80:]
        yield line + end


def _is_json_lines(text: IO[str]) -> bool:
    """In a document, the second line goes on from the first, and so starts no object."""
    lines = list(islice(filter(None, map(str.strip, _lines(text))), 2))
    text.seek(0)
    continued = lines[0].endswith(("{", "[", ",", ":"))
    return len(lines) > 1 and not continued and not lines[1].startswith(('"', ",", "}", "]"))


def _json_lines(text: IO[str], columns: Columns) -> Iterator[Located]:
    for number, line in enumerate(_lines(text), 1):
        if len(line) > MAX_RECORD_CHARACTERS:
            yield f"line {number}", BadRecord(_too_large())
        elif line.strip():
            try:
                yield from recipes_in(_JSON.decode(line.strip()), f"line {number}", columns)
            except (ValueError, RecursionError) as error:
                yield f"line {number}", BadRecord(_not_json(error))


def _json_document(text: IO[str], columns: Columns) -> Iterator[Located]:
    content = text.read(MAX_DOCUMENT_CHARACTERS + 1)
    if len(content) > MAX_DOCUMENT_CHARACTERS:
        yield fatal(1, "this JSON object is too large; save it as JSON Lines")
        return
    try:
        yield from recipes_in(_JSON.decode(content), "line 1", columns)
    except (ValueError, RecursionError) as error:
        column = f", at column {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
        yield fatal(getattr(error, "lineno", 1), _not_json(error) + column)


def _json_array(text: IO[str], columns: Columns) -> Iterator[Located]:
    """Reads one item at a time: Recipe1M's array is over a gigabyte."""
    buffer, at, line, expected = "", 0, 1, "["
    number = 0
    while True:
        if len(buffer) - at <= MAX_RECORD_CHARACTERS:
            buffer, at = buffer[at:] + text.read(4 * MAX_RECORD_CHARACTERS), 0
        start = _skip_space(buffer, at)
        line += (breaks := buffer.count("\n", at, start))
        mark, at = buffer[start : start + 1], start + 1
        if mark == "]" and expected != "[":
            if (buffer[at:] + text.read(1024)).strip():
                yield fatal(line, "there is more text after the JSON array")
            return
        if expected:
            if mark != expected:
                problem = f"expected {expected!r}" if mark else "the file ends too early"
                yield fatal(line, f"not valid JSON: {problem} after item {number}")
                return
            expected = ""
            continue
        number += 1
        which = f", item {number}" if number > 1 and not breaks else ""  # if it shares its line
        try:
            item, at = _JSON.raw_decode(buffer, start)
        except (ValueError, RecursionError) as error:
            reached = getattr(error, "pos", start)
            ran_on = len(buffer) - start > MAX_RECORD_CHARACTERS and "Unterminated" in str(error)
            too_large = ran_on or reached - start > MAX_RECORD_CHARACTERS
            line += buffer.count("\n", start, reached)
            problem = _too_large() if too_large else _not_json(error)
            yield f"line {line}{which}", BadRecord(problem, ends_file=True)
            return
        if number == 1 and _NEXT_IN_LINE.match(buffer, at):
            which = ", item 1"
        if at - start > MAX_RECORD_CHARACTERS:
            yield f"line {line}{which}", BadRecord(_too_large())
        else:
            yield from recipes_in(item, f"line {line}{which}", columns)
        line, expected = line + buffer.count("\n", start, at), ","


def _skip_space(buffer: str, at: int) -> int:
    match = _SPACE.match(buffer, at)
    return match.end() if match else at


def _not_json(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "the JSON is nested too deeply"
    return f"not valid JSON: {getattr(error, 'msg', error)}".removesuffix(" at")


def _too_large() -> str:
    return f"a record may have at most {MAX_RECORD_CHARACTERS:,} characters"
