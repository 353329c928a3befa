"""Finding a file's layout by its content, and its records with their places."""

import csv
import io
import json
import logging
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from typing import IO, Any

from recipeplan.corpora.fields import SECTIONS, Columns, match_fields
from recipeplan.corpora.lines import (
    LISTS,
    MAX_DEPTH,
    BadRecord,
    Located,
    as_record,
    fatal,
    is_list,
    plain,
)
from recipeplan.errors import RecipeplanError, first_line
from recipeplan.runtime.files import as_text, open_bytes

MAX_DOCUMENT_CHARACTERS = 1 << 29  # for one JSON object; a JSON array streams, at any size
_WHOLE_ARRAY_CHARACTERS = 1 << 26  # a longer array is read an item at a time
_HEAD_CHARACTERS = 1 << 20  # which tell a file's layout
_PREFACED_JSON = re.compile(r'\s*(?:(?:```|//|#).*\n\s*)+[\[\s]*\{\s*"')
_PAGE = re.compile(
    r"\s*<(!doctype|!--|\?xml|html|head|body|meta|script|div|article)", re.IGNORECASE
)
_JSON = json.JSONDecoder(object_pairs_hook=as_record)

log = logging.getLogger(__name__)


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

    batches = parquet.ParquetFile(stream).iter_batches(1024)
    for number, row in enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1):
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
    """Recipe1M's is over a gigabyte, and so is streamed, by a parser that cannot read NaN."""
    import ijson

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
        problem = _not_json(first_line(error))
        if re.search(r"[:,\[]\s*(NaN|-?Infinity)\b", str(error)):  # it quotes the text there
            problem = "an array this large must have null in place of NaN; or save it as JSON Lines"
        yield f"item {number + 1}", BadRecord(problem, ends_file=True)


def _not_json(error: Exception | str) -> str:
    if isinstance(error, RecursionError):
        return "the JSON is nested too deeply"
    return f"not valid JSON: {getattr(error, 'msg', error)}".removesuffix(" at")


MAX_FILE_BYTES = 1 << 29
RECIPE_FILE = re.compile(r"\.(json|jsonl|ndjson|jsonld|csv|tsv|parquet|html?)$", re.IGNORECASE)
_TAR = re.compile(r"\.(tar(\.\w+)?|tgz)$", re.IGNORECASE)
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError)


def is_collection(path: Path) -> bool:
    is_named = bool(_TAR.search(path.name)) or path.suffix.lower() == ".zip"
    return path.is_dir() or is_named or tarfile.is_tarfile(path)


def recipe_files(path: Path) -> Iterator[tuple[str, bytes]]:
    """The name and the content of each file that may hold recipes. Nothing is unpacked to disk."""
    try:
        for name, size, read in _members(path):
            parts = PurePosixPath(name).parts
            if not RECIPE_FILE.search(name) or any(part.startswith(".") for part in parts):
                continue
            if size > MAX_FILE_BYTES:
                raise RecipeplanError(f"{path}: {name} is too large to read there; name it alone")
            yield name, read()
    except _DAMAGE as error:
        cause = first_line(error).rstrip(":")
        raise RecipeplanError(f"{path} is damaged, or is no archive: {cause}") from error


def _members(path: Path) -> Iterator[tuple[str, int, Callable[[], bytes]]]:
    if path.is_dir():
        for file in filter(Path.is_file, sorted(path.rglob("*"))):
            yield file.relative_to(path).as_posix(), file.stat().st_size, file.read_bytes
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as zipped:
            for entry in zipped.infolist():
                yield entry.filename, entry.file_size, partial(zipped.read, entry)
    else:
        with tarfile.open(path) as tar:
            for member in tar:
                if member.isfile() and (stream := tar.extractfile(member)):
                    yield member.name, member.size, stream.read


_RECIPE = re.compile(r""""@type"\s*:\s*\[?\s*"Recipe"|schema\.org/Recipe["']""", re.IGNORECASE)


def page_records(page: str, path: Path) -> Iterator[Located]:
    """recipe-scrapers finds it, in JSON-LD or microdata, and fetches nothing.

    Its own lines are not used: they have headings as steps, and lose text between < and >.
    """
    from recipe_scrapers import NoSchemaFoundInWildMode, scrape_html

    try:  # a name that is no site's chooses the general scraper
        recipe = scrape_html(page, org_url="page", supported_only=False).schema.data
    except (NoSchemaFoundInWildMode, AttributeError, TypeError):  # the last two for odd markup
        yield fatal(1, "no schema.org recipe could be read from this page")
        return
    if (count := len(_RECIPE.findall(page))) > 1:
        log.warning("%s: the page marks up %d recipes, and only the first is read", path, count)
    yield "recipe 1", recipe


Nodes = dict[str, dict[str, Any]]  # JSON-LD's, by their @id


def recipes_in(value: Any, place: str, columns: Columns) -> Iterator[Located]:
    """A record, or those inside JSON-LD, a data frame, Recipe Box's keys or {"recipes": []}."""
    if isinstance(value, list) and any(map(_is_referred_to, value)):
        yield from _json_ld({"@graph": value}, place, columns)
    elif isinstance(value, list):
        for number, item in enumerate(value, 1):
            yield from recipes_in(item, f"{place}, item {number}", columns)
    elif not isinstance(value, dict):
        if value is not None:
            yield place, value
    elif "@graph" in value or "@type" in value:
        yield from _json_ld(value, place, columns)
    elif rows := _frame_rows(value, columns):
        yield from recipes_in(rows, place, columns)
    elif _is_recipe(value, columns) or not (
        inner := [k for k, v in value.items() if _holds_objects(v)]
    ):
        if value:
            yield place, value
    else:
        if with_recipes := [key for key in inner if type(value[key]) is list]:  # no `Repeated`
            inner = with_recipes  # the other keys of {"meta": {}, "recipes": []} describe the list
        for key in inner:
            yield from recipes_in(value[key], f"key {key!r}", columns)


def _is_referred_to(node: Any) -> bool:
    """A JSON-LD array may have steps as items of their own, which its recipe refers to."""
    kind = str(node.get("@type")) if isinstance(node, dict) and "@id" in node else ""
    return bool(re.search("HowToS|ItemList|PropertyValue", kind, re.IGNORECASE))


def _is_recipe(record: dict[str, Any], columns: Columns) -> bool:
    fields = match_fields(record, columns)
    if "title" in fields and any(
        _is_section(part) for n in SECTIONS for part in _all(record.get(n))
    ):
        return True
    return not fields.keys().isdisjoint(LISTS)


def _is_section(part: Any) -> bool:
    return isinstance(part, dict) and not match_fields(part, {}).keys().isdisjoint(LISTS)


def _all(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _holds_objects(value: Any) -> bool:
    return any(isinstance(item, dict) for item in _all(value))


def _frame_rows(value: dict[str, Any], columns: Columns) -> list[dict[str, Any]]:
    """The rows of what pandas saves by column, or with ``orient="split"``."""
    names, data = value.get("columns"), value.get("data")
    if isinstance(names, list) and isinstance(data, list) and all(type(r) is list for r in data):
        return [dict(zip(map(str, names), row, strict=False)) for row in data]
    titles = match_fields(value, columns).get("title")
    if not (titles and isinstance(index := value[titles[0]], dict)):
        return []
    if not all(isinstance(own, dict) and own.keys() == index.keys() for own in value.values()):
        return []
    return [{name: own[row] for name, own in value.items()} for row in index]


def _json_ld(document: dict[str, Any], place: str, columns: Columns) -> Iterator[Located]:
    """Its recipes at any depth, with the nodes that their lists refer to put in place."""
    found = list(_nodes(document, place))
    nodes: Nodes = {}
    for _, node in found:
        if isinstance(id_ := node.get("@id"), str):
            nodes[id_] = node | nodes.get(id_, {})
    typed = [(where, node) for where, node in found if _is_recipe_node(node, columns)]
    # A page also names recipes that it only links to or rates.
    for where, node in [pair for pair in typed if _is_recipe(pair[1], columns)] or typed[:1]:
        fields = match_fields(node, columns)
        lists = [name for field in LISTS for name in fields.get(field, [])]
        yield where, node | {name: _resolved(node[name], nodes, ()) for name in lists}


def _is_recipe_node(node: dict[str, Any], columns: Columns) -> bool:
    kinds = str(node.get("@type", "")).lower()
    fields = match_fields(node, columns).keys()
    if "recipe" in kinds or not kinds:
        return bool(kinds) or ("title" in fields and _is_recipe(node, columns))
    return fields >= {"title", *LISTS}


def _nodes(value: Any, place: str) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(value, list):
        for number, item in enumerate(value, 1):
            yield from _nodes(item, f"{place}, item {number}")
    elif isinstance(value, dict):
        yield place, value
        lists = [name for field in LISTS for name in match_fields(value, {}).get(field, [])]
        for name, inner in value.items():
            if name not in lists and name not in SECTIONS and name != "@context":
                yield from _nodes(inner, place)


def _resolved(value: Any, nodes: Nodes, above: tuple[str, ...]) -> Any:
    if isinstance(value, list):
        return type(value)(_resolved(item, nodes, above) for item in value)
    if not isinstance(value, Mapping):
        return value
    id_ = str(value.get("@id"))
    is_reference = value.keys() <= {"@id", "@type", "position"}
    if is_reference and id_ in nodes and id_ not in above and len(above) < MAX_DEPTH:
        value, above = {**nodes[id_], **value}, (*above, id_)
    return {name: _resolved(inner, nodes, above) for name, inner in value.items()}


_HEADER_WITHIN = 30  # rows
_CELL_CHARACTERS = 1 << 30  # a cell that is too long is refused as its recipe is
_RULE = re.compile(r"(?=.*\|)[\s|:]*-[\s|:-]*")  # under a Markdown table's header

Cells = list[str]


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


def _csv_rows(text: IO[str], delimiter: str) -> Iterator[tuple[int, Cells | BadRecord]]:
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        yield line, BadRecord(f"not valid CSV: {error}", ends_file=True)


def _markdown_rows(text: IO[str]) -> Iterator[tuple[int, Cells | BadRecord]]:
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

    def __init__(self, header: Cells, columns: Columns) -> None:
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

    def records(
        self, rows: Iterator[tuple[int, Cells | BadRecord]], path: Path
    ) -> Iterator[Located]:
        group: list[Cells] = []
        start, warned = 0, False
        for line, given in rows:
            if not (row := self._checked(given)):
                continue
            if group and isinstance(row, list) and self._continues(group, row):
                if not warned:
                    problem = "a recipe seems to take several rows, which are read as one recipe"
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

    def _checked(self, row: Cells | BadRecord) -> Cells | BadRecord:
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

    def _cell(self, row: Cells, field: str) -> str:
        return next((row[index].strip() for index in self.places.get(field, [])), "")

    def _continues(self, group: list[Cells], row: Cells) -> bool:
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

    def _record(self, group: list[Cells]) -> dict[str, object]:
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
