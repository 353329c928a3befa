"""From a record in any known layout, by its fields' names, to a title, ingredients and steps."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from recipeplan.corpora.lines import (
    AMOUNTS,
    LISTS,
    NAMES,
    QUOTED,
    UNITS,
    BadRecord,
    Items,
    Omissions,
    Repeated,
    blocks,
    cells,
    check_length,
    numbered,
    one_line,
    parse_list,
    plain,
    reply_cell,
    scalar,
    unmarked,
)
from recipeplan.errors import RecipeplanError

Columns = Mapping[str, str]  # our field names -> a file's unusual ones


def parse_columns(columns: str | Columns) -> Columns:
    """From text such as ``"title=Dish,instructions=How to"``."""
    if isinstance(columns, str):
        pairs = (item.partition("=") for item in columns.split(",") if item.strip())
        columns = {field.strip().lower(): name for field, _, name in pairs}
    for field, name in columns.items():
        if field not in NAMES or not plain(name):
            raise RecipeplanError(
                f"cannot map the column {field!r}: use FIELD=NAME, for one of {', '.join(NAMES)}"
            )
    return columns


def match_fields(names: Iterable[str], columns: Columns) -> Mapping[str, list[str]]:
    """Our field names -> the record's, ignoring case, spaces and punctuation.

    A name in ``columns`` takes the place of the usual ones, and serves no other field. A list may
    be spread over numbered names, such as "Step 1" and "Step 2".
    """
    return _matches(tuple(names), tuple(columns.items()))


@lru_cache(maxsize=256)
def _matches(names: tuple[str, ...], columns: tuple[tuple[str, str], ...]) -> dict[str, list[str]]:
    def called(wanted: str, field: str, among: Iterable[str]) -> list[str]:
        found = [
            name
            for name in dict.fromkeys(among)
            if plain(name) == wanted or (field in LISTS and numbered(name)[0] == wanted)
        ]
        return sorted(found, key=lambda name: numbered(name)[1])

    mapped = {field: called(plain(name), field, names) for field, name in columns}
    free = [name for name in names if not any(name in taken for taken in mapped.values())]
    usual = {
        field: next(filter(None, (called(alias, field, free) for alias in aliases.split())), [])
        for field, aliases in NAMES.items()
    }
    return {field: found for field, found in (usual | mapped).items() if found}


Fields = Mapping[str, Any]  # a record as its file has it

_EXPORTED = {"id", "title", "ingredients", "plan", "instructions"}
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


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
            hint = TEXT_HINT if "text" in values and field not in columns else ""
            raise BadRecord(f"no {columns.get(field, field)} field (found {found}){hint}")
    as_written = not columns and _is_exported(record, is_reply)
    if is_reply and "instructions" in values:
        values["instructions"] = Repeated(map(reply_cell, cells(values["instructions"])))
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
        "truncated": _TRUTHS.get(str(record.get("truncated")).strip().lower()),
        "as_written": as_written,
        "omitted": omitted,
    }


def _is_exported(record: Fields, is_reply: bool) -> bool:
    """Our outputs also have ``truncated``, unlike a test row that holds someone else's steps."""
    if not record.keys() >= _EXPORTED or (is_reply and "truncated" not in record):
        return False
    lists = [record[field] for field in LISTS]
    return all(type(own) is list and all(isinstance(x, str) for x in own) for own in lists)


def _values(record: Fields, columns: Columns, omitted: Omissions) -> dict[str, Any]:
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
    found = rearranged(record, names, values, omitted).items()
    return values | {field: own for field, own in found if field in names or field not in columns}


def _lines(values: Fields, field: str, omitted: Omissions) -> list[str]:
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


SECTIONS = ("sections", "parts", "components", "groups")
TEXT_HINT = "; a recipe in one text needs the lines 'Ingredients:' and 'Directions:'"

_HEADING = re.compile(
    r"^[#* \t]*(?:(ingredients)|directions|instructions|steps|method|preparation)"
    r"[* \t]*(?::\**|\r?$)",
    re.IGNORECASE | re.MULTILINE,
)


def rearranged(
    record: Fields, names: Mapping[str, list[str]], values: Fields, omitted: Omissions
) -> dict[str, Any]:
    """The fields to have in place of ``values``, which were read from ``names``."""
    first = names.get("ingredients", [""])[0]
    if plain(first) == "recipeingredientparts":
        return _food_com(record, values, omitted)
    if numbered(first)[0] == "ingredient":
        return {"ingredients": _with_amounts(record, names["ingredients"], omitted)}
    if any(values.get("ingredients", ())):
        return {}
    if "text" in values and "instructions" not in values:
        return _from_text(values, omitted)
    return _from_sections(record, values)


def _from_text(values: Fields, omitted: Omissions) -> dict[str, Any]:
    """A title, and lists under the headings "Ingredients:" and "Directions:"."""
    text = values["text"][0]
    if not isinstance(text, str):
        return {}
    top, *rest = _HEADING.split(text)
    found: dict[str, Any] = {}
    for is_ingredients, body in zip(rest[::2], rest[1::2], strict=True):
        found.setdefault(LISTS[not is_ingredients], Repeated()).append(body)
    if found and not any(values.get("title", ())):
        title, _, top = top.strip().partition("\n")
        found["title"] = re.sub(r"^(#+ |(?i:title):)", "", title)
    if found and top.strip() and top.strip() not in values.get("title", ()):
        omitted["text above the ingredients"] = top.strip()
    return found


def _from_sections(record: Fields, values: Fields) -> dict[str, Any]:
    """Lists that are spread over a recipe's sections, or as in Tandoor over its steps."""
    holders = [*values.get("instructions", ()), *(record.get(name) for name in SECTIONS)]
    parts = [p for own in holders if isinstance(own, list) for p in own if isinstance(p, Mapping)]
    found = {
        field: Repeated(part[n] for part in parts for n in match_fields(part, {}).get(field, []))
        for field in LISTS
        if not any(values.get(field, ()))
    }
    return {field: value for field, value in found.items() if value}


def _food_com(record: Fields, values: Fields, omitted: Omissions) -> dict[str, Any]:
    """Its quantities have a list of their own, which often differs in length from the parts."""
    given = next((record[n] for n in record if plain(n) == "recipeingredientquantities"), None)
    amounts = [scalar(amount, "a quantity") for amount in _vector(given, "quantities")]
    parts = _vector(values["ingredients"][0], "ingredients")
    if len(amounts) == len(parts):
        pairs = zip(amounts, parts, strict=True)
        parts = [f"{amount} {scalar(part, 'a part')}" for amount, part in pairs if part]
    elif any(amounts):
        omitted["quantities that do not pair with the ingredients"] = ", ".join(amounts)
    steps = {f: _vector(values[f][0], f) for f in values.keys() & {"instructions"}}
    return {"ingredients": parts, **steps}


def _vector(cell: Any, field: str) -> list[Any]:
    """R writes a vector of one item as that item, in quotes."""
    if not isinstance(cell, str):
        return cell if isinstance(cell, list) else [cell]
    cell = cell.strip()
    items = parse_list(f"c({cell})" if QUOTED.fullmatch(cell) else cell, field)
    return items if isinstance(items, list) else cell.splitlines()


def _with_amounts(record: Fields, names: list[str], omitted: Omissions) -> Repeated:
    """Cells under "Ingredient", each with the cells under "Quantity" and "Unit" beside it."""
    lines = Repeated()
    for name in names:
        foods = cells(record[name])
        for kinds in (UNITS, AMOUNTS):
            for other in record:
                kind, number = numbered(other)
                if kind not in kinds or number != numbered(name)[1]:
                    continue
                beside = cells(record[other])
                if len(beside) == len(foods) and all(map(_is_one_line, foods)):
                    pairs = zip(beside, foods, strict=True)
                    foods = [f"{scalar(cell, other)} {food}" for cell, food in pairs]
                elif any(beside):
                    omitted[f"the column {other!r}"] = str(beside[0])
        lines += foods
    return lines


def _is_one_line(cell: Any) -> bool:
    return isinstance(cell, str) and "\n" not in cell.strip() and not cell.startswith("[")
