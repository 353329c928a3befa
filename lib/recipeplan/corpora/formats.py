"""Finding a file's layout by its content, and its records with their places."""

import io
import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from types import SimpleNamespace
from typing import IO

import ijson

from recipeplan.corpora.archives import is_collection, recipe_files
from recipeplan.corpora.columns import Columns
from recipeplan.corpora.pages import page_records
from recipeplan.corpora.records import BadRecord, Located, as_record, fatal
from recipeplan.corpora.tables import table_records
from recipeplan.corpora.wrappers import recipes_in
from recipeplan.errors import first_line
from recipeplan.runtime.text_files import as_text, open_bytes

MAX_DOCUMENT_CHARACTERS = 1 << 29  # for one JSON object; a JSON array streams, at any size
_WHOLE_ARRAY_CHARACTERS = 1 << 26  # a longer array is read an item at a time
_HEAD_CHARACTERS = 1 << 20  # which tell a file's layout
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
    head = text.read(_HEAD_CHARACTERS)
    text.seek(0)
    if "\0" in head:
        yield fatal(1, "this is not a text file; save it as CSV or JSON Lines")
    elif re.match(r"\s*\[\s*([{\[\]\"]|null|$)", head):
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


def _is_json_lines(text: IO[str]) -> bool:
    """In a document, the second line goes on from the first, and so starts no object."""
    lines = list(islice(filter(None, map(str.strip, text)), 2))
    text.seek(0)
    continued = lines[0].endswith(("{", "[", ",", ":"))
    return len(lines) > 1 and not continued and not lines[1].startswith(('"', ",", "}", "]"))


def _json_lines(text: IO[str], columns: Columns) -> Iterator[Located]:
    for number, line in enumerate(text, 1):
        if line.strip():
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
        for place, record in recipes_in(_JSON.decode(content), "", columns):
            yield place.removeprefix(", ") or "line 1", record
    except (ValueError, RecursionError) as error:
        column = f", at column {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
        yield fatal(getattr(error, "lineno", 1), _not_json(error) + column)


def _json_array(text: IO[str], columns: Columns) -> Iterator[Located]:
    """Recipe1M's is over a gigabyte, and so is streamed. ijson cannot read pandas' NaN."""
    is_short = len(text.read(_WHOLE_ARRAY_CHARACTERS)) < _WHOLE_ARRAY_CHARACTERS
    text.seek(0)
    if is_short:
        yield from _json_document(text, columns)
        return
    as_utf_8 = SimpleNamespace(read=lambda size: text.read(size).encode())
    number = 0
    try:
        for number, item in enumerate(ijson.items(as_utf_8, "item", use_float=True), 1):
            yield from recipes_in(item, f"item {number}", columns)
    except ijson.JSONError as error:
        yield f"item {number + 1}", BadRecord(_not_json(first_line(error)), ends_file=True)


def _not_json(error: Exception | str) -> str:
    if isinstance(error, RecursionError):
        return "the JSON is nested too deeply"
    return f"not valid JSON: {getattr(error, 'msg', error)}".removesuffix(" at")
