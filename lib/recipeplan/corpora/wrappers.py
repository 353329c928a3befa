"""Finding the recipes inside a JSON value."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from recipeplan.corpora.columns import LISTS, Columns, match_fields
from recipeplan.corpora.items import MAX_DEPTH
from recipeplan.corpora.layouts import SECTIONS
from recipeplan.corpora.records import Located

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
        if with_recipes := [key for key in inner if _lists_recipes(value[key])]:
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


def _lists_recipes(value: Any) -> bool:
    return type(value) is list  # and not the values of a repeated key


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
