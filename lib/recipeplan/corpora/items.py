"""The lines of a list of ingredients or steps, however its items are nested."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from recipeplan.corpora.columns import NAMES, numbered, plain
from recipeplan.corpora.list_cells import parse_list
from recipeplan.corpora.markers import has_marker
from recipeplan.corpora.markup import blocks, one_line, scalar
from recipeplan.corpora.records import BadRecord, Omissions, cells

MAX_DEPTH = 8
AMOUNTS = ("quantity", "amount", "qty", "measure", "value")
UNITS = ("unit", "units", "unittext")

_MEMBERS = ("itemlistelement", "items", "item", "list", "lines", "parts", "children", "substeps")
_STEP_TEXTS = ("text", "instruction", "direction", "description", "content", "step", "value")
_WHOLE_LINES = ("display", "originaltext", "original", "raw", "rawtext")
_FOODS = ("food", "ingredient", "name", "item", "text", "description")
_NOTES = ("note", "notes", "preparation", "comment")
_LABELS = ("name", "title", "heading", "header", "section", "group", "purpose")
_NO_CONTENT = re.compile(r".*id|type|context|order|position|number|url|image|time|.*edat")
_ADVERTISEMENT = re.compile(r"\s*\bADVERTISEMENT$")


@dataclass
class Items:
    """Reads one field of one record, and notes what it leaves out."""

    field: str
    omitted: Omissions

    def lines(self, value: Any) -> list[str]:
        found = []
        for cell in cells(value):
            if isinstance(cell, str) and (items := parse_list(cell.strip(), self.field)) is None:
                found += [line for block in blocks(cell) for line in block.splitlines()]
                continue
            texts = self._texts(items if isinstance(cell, str) else cell, 0)
            alone = len(texts) == 1 and self.field == "ingredients"
            found += [line for text in texts for line in _item_lines(text, alone)]
        found = [one_line(line) for line in found]
        found = [_ADVERTISEMENT.sub("", x) if x.endswith("ADVERTISEMENT") else x for x in found]
        return [line for line in found if line]

    def _texts(self, value: Any, depth: int) -> list[str]:
        if depth > MAX_DEPTH:
            raise BadRecord(f"{self.field} is nested more than {MAX_DEPTH} levels deep")
        if isinstance(value, str):
            return [value]
        if isinstance(value, list | tuple):
            return [text for item in _in_order(value) for text in self._texts(item, depth + 1)]
        if not isinstance(value, Mapping):
            return [scalar(value, self.field)]
        if len(value) == 1 and "text" in value:  # Recipe1M has twenty million of these
            return self._texts(value["text"], depth + 1)
        return self._object({str(key): item for key, item in value.items()}, depth + 1)

    def _object(self, value: dict[str, Any], depth: int) -> list[str]:
        if all(numbered(key)[0] in ("", "step") and key[-1:].isdigit() for key in value):
            return self._texts([value[key] for key in sorted(value, key=numbered)], depth)
        item = {plain(key): own for key, own in value.items()}
        if item.get("isheader"):
            return []
        groups = [
            key
            for key in (*_MEMBERS, *NAMES[self.field].split())
            if isinstance(item.get(key), list | tuple)
            or (key in item and key in ("itemlistelement", "items"))
            or (isinstance(item.get(key), Mapping) and item.keys().isdisjoint(AMOUNTS))
        ]
        filled = next((key for key in groups if item[key]), "")
        members = self._texts(item.pop(filled) if filled else [], depth)
        if groups or "section" in str(item.get("type")).lower():
            return self._group(item, members)
        known = (*_STEP_TEXTS, *_WHOLE_LINES, *_FOODS, *_NOTES)
        if item.keys().isdisjoint(known):
            if all(isinstance(own, list | tuple) for own in value.values()):  # under their headings
                return self._texts(list(value.values()), depth)
            if "@id" in value:
                raise BadRecord(f"an item of {self.field} refers to {value['@id']}, with no text")
            raise BadRecord(f"an item of {self.field} has no text (found {list(value)[:12]})")
        return self._ingredient(item) if self.field == "ingredients" else self._step(item, depth)

    def _group(self, item: dict[str, Any], members: list[str]) -> list[str]:
        """Its name is a heading, unless it is a sentence with nothing under it."""
        key = next((key for key in _STEP_TEXTS[:3] if isinstance(item.get(key), str)), "")
        text = item.pop(key) if key else ""
        own = [text] if text and text != item.get("name") else []
        if not any(own + members) and str(item.get("name")).endswith("."):
            return [item["name"]]
        self._note_unread(item, "ingredients")
        if own and all(member in own[0] for member in members):
            return own
        return members if " ".join(own) in " ".join(members) else own + members

    def _step(self, item: dict[str, Any], depth: int) -> list[str]:
        for key in _STEP_TEXTS:
            if item.get(key) and not (key == "step" and str(item[key]).isdigit()):
                return self._texts(item[key], depth)
        self._note_unread(item, "ingredients", "step")
        # Tandoor has steps that only hold ingredients, under a name.
        return [] if "ingredients" in item else self._texts(item.get("name"), depth)

    def _ingredient(self, item: dict[str, Any]) -> list[str]:
        def take(keys: tuple[str, ...]) -> str:
            key = next((key for key in keys if item.get(key) and item[key] is not True), "")
            value = item.pop(key, None)
            if isinstance(value, Mapping):
                value = value.get("name") or value.get("@value") or value
            return f"{value:g}" if isinstance(value, float) else scalar(value, key).strip()

        text = str(item.get("text") or "")
        if line := take(_WHOLE_LINES):
            return [line]
        if text and (item.keys().isdisjoint(AMOUNTS) or any(map(str.isnumeric, text))):
            return self._texts(item["text"], MAX_DEPTH - 1)
        amount, unit, food, note = map(take, (AMOUNTS, UNITS, _FOODS, _NOTES))
        # Mealie stores a quantity of 1 beside a line that it has not parsed.
        if (
            item.get("noamount")
            or item.get("disableamount")
            or (amount == "1" and note and not food)
        ):
            amount = unit = ""
        self._note_unread(item)
        name = ", ".join(filter(None, [food, note, "optional" if item.get("optional") else ""]))
        return [" ".join(filter(None, [amount, unit, name]))]

    def _note_unread(self, item: dict[str, Any], *read: str) -> None:
        for key, value in item.items():
            known = key in _LABELS or key in read or _NO_CONTENT.fullmatch(key)
            if value and value is not True and not known:
                self.omitted.setdefault(f"the key {key!r} inside {self.field}", str(value))


def _in_order(items: Any) -> Any:
    """By schema.org's ``position``, if each item has its own."""
    if not (items and isinstance(items[0], Mapping) and "position" in items[0]):
        return items
    given = (str(item.get("position")) if isinstance(item, Mapping) else "" for item in items)
    placed = {int(at): item for at, item in zip(given, items, strict=True) if at.isdecimal()}
    return [placed[at] for at in sorted(placed)] if len(placed) == len(items) else items


def _item_lines(text: str, alone: bool) -> list[str]:
    """A line break inside an item only wraps it, unless the item is itself a list."""
    found = blocks(text)
    if "\n" in text and (alone or any(has_marker(x.strip()) for x in text.splitlines()[1:])):
        return [line for block in found for line in block.splitlines()]
    return found
