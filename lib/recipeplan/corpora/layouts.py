"""Layouts in which a field is not simply the value of one name."""

import re
from collections.abc import Mapping
from typing import Any

from recipeplan.corpora.columns import LISTS, match_fields, numbered, plain
from recipeplan.corpora.items import AMOUNTS, UNITS
from recipeplan.corpora.list_cells import QUOTED, parse_list
from recipeplan.corpora.markup import scalar
from recipeplan.corpora.records import Omissions, Repeated, cells

SECTIONS = ("sections", "parts", "components", "groups")
TEXT_HINT = "; a recipe in one text needs the lines 'Ingredients:' and 'Directions:'"

_HEADING = re.compile(
    r"^[#* \t]*(?:(ingredients)|directions|instructions|steps|method|preparation)"
    r"[* \t]*(?::\**|\r?$)",
    re.IGNORECASE | re.MULTILINE,
)

Record = Mapping[str, Any]


def rearranged(
    record: Record, names: Mapping[str, list[str]], values: Record, omitted: Omissions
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


def _from_text(values: Record, omitted: Omissions) -> dict[str, Any]:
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


def _from_sections(record: Record, values: Record) -> dict[str, Any]:
    """Lists that are spread over a recipe's sections, or as in Tandoor over its steps."""
    holders = [*values.get("instructions", ()), *(record.get(name) for name in SECTIONS)]
    parts = [p for own in holders if isinstance(own, list) for p in own if isinstance(p, Mapping)]
    found = {
        field: Repeated(part[n] for part in parts for n in match_fields(part, {}).get(field, []))
        for field in LISTS
        if not any(values.get(field, ()))
    }
    return {field: value for field, value in found.items() if value}


def _food_com(record: Record, values: Record, omitted: Omissions) -> dict[str, Any]:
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


def _with_amounts(record: Record, names: list[str], omitted: Omissions) -> Repeated:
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
