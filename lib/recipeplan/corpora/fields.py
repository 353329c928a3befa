"""From a record in any known layout to a title, ingredient lines and instruction lines."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from recipeplan.corpora import layouts
from recipeplan.corpora.columns import LISTS, Columns, found_in, match_fields, plain
from recipeplan.corpora.items import Items
from recipeplan.corpora.list_cells import parse_list
from recipeplan.corpora.markers import unmarked
from recipeplan.corpora.markup import blocks, one_line, scalar
from recipeplan.corpora.records import BadRecord, Omissions, Repeated, cells, check_length
from recipeplan.corpora.replies import steps_of_reply
from recipeplan.corpora.sentences import cut_steps

_EXPORTED = {"id", "title", "ingredients", "plan", "instructions"}


def normalise(
    record: Any, required: Iterable[str], columns: Columns, is_reply: bool = False
) -> dict[str, Any]:
    """The record's fields, and under ``omitted`` what was left out of them.

    ``is_reply`` says that a model wrote the steps. ``as_written`` marks a row of our own, whose
    lines are clean and cut already.
    """
    if is_reply and isinstance(record, str):
        record = {"instructions": record}
    if not isinstance(record, Mapping):
        raise BadRecord(f"a recipe must be an object, not {type(record).__name__}")
    omitted: Omissions = {}
    values = _values(record, columns, omitted)
    for field in required:
        if field not in values:
            found = ", ".join(map(str, list(record)[:12])) or "nothing"
            hint = layouts.TEXT_HINT if "text" in values and field not in columns else ""
            raise BadRecord(f"no {columns.get(field, field)} field (found {found}){hint}")
    as_written = not columns and _is_exported(record, is_reply)
    if is_reply and "instructions" in values:
        values["instructions"] = Repeated(map(_reply, cells(values["instructions"])))
    lists = {f: record[f] if as_written else _lines(values, f, omitted) for f in LISTS}
    check_length([*lists["ingredients"], *lists["instructions"]])
    # Stages that were read off a prediction's own steps are no plan to measure it against.
    plan = [] if record.get("planned") is False else _lines(values, "plan", omitted)
    stages = [stage.strip() for line in plan for stage in line.split(",")]
    return {
        "id": _single(values.get("id"), "id"),
        "title": _title(values.get("title"), "@type" in record),
        **lists,
        "partition": _single(values.get("partition"), "partition"),
        "plan": [stage for stage in stages if stage],
        "as_written": as_written,
        "omitted": omitted,
    }


def _is_exported(record: Mapping[str, Any], is_reply: bool) -> bool:
    """Our outputs also have ``truncated``, unlike a test row that holds someone else's steps."""
    if not record.keys() >= _EXPORTED or (is_reply and "truncated" not in record):
        return False
    lists = [record[field] for field in LISTS]
    return all(type(own) is list and all(isinstance(x, str) for x in own) for own in lists)


def _reply(cell: Any) -> Any:
    """The steps of a cell that is one text."""
    text = cell[0] if isinstance(cell, list) and len(cell) == 1 else cell
    if not isinstance(text, str) or parse_list(text.strip(), "instructions") is not None:
        return cell
    check_length([text.rpartition("</think>")[2]])
    return "\n".join(steps_of_reply(text))


def as_sentences(steps: Sequence[str], is_reply: bool = False) -> list[str]:
    """Steps as a file's would be read, and then cut as the corpus is."""
    with suppress(BadRecord):  # what a model wrote is scored, however poor
        cell = _reply(list(steps)) if is_reply else list(steps)
        steps = _lines({"instructions": cell}, "instructions", {})
    return cut_steps(steps)


def _values(record: Mapping[str, Any], columns: Columns, omitted: Omissions) -> dict[str, Any]:
    names = dict(match_fields(record, columns))
    for field in LISTS:
        if field in names and field not in columns and not any(record[n] for n in names[field]):
            # Another name may hold the list, though "method" could be how it was generated.
            filled = [name for name in record if record[name] and plain(name) != "method"]
            names[field] = match_fields(filled, columns).get(field, names[field])
    values = {
        field: Repeated(cell for name in own for cell in cells(record[name]))
        for field, own in names.items()
    }
    values |= layouts.rearranged(record, names, values, omitted)
    # A usual name never stands in for one that the user gave.
    lacking = columns.keys() - found_in(record, columns).keys() if columns else ()
    return {field: value for field, value in values.items() if field not in lacking}


def _lines(values: Mapping[str, Any], field: str, omitted: Omissions) -> list[str]:
    if field not in values:
        return []
    return unmarked(Items(field, omitted).lines(values[field]), field, omitted)


def _title(value: Any, is_json_ld: bool) -> str:
    titles = Repeated()
    for cell in cells(value):
        given = cell if isinstance(cell, list) else [cell]
        for title in given[:1] if is_json_ld else given:  # its other names, or translations
            title = title.get("@value", title) if isinstance(title, Mapping) else title
            titles.append(" ".join(blocks(scalar(title, "title"))).strip().removeprefix("## "))
    return _single(titles, "title")


def _single(value: Any, field: str) -> str:
    texts = [*dict.fromkeys(filter(None, (one_line(scalar(x, field)) for x in cells(value))))]
    if len(texts) > 1:
        raise BadRecord(f"more than one {field}: {texts[0][:60]!r} and {texts[1][:60]!r}")
    return texts[0] if texts else ""
