"""How a record's lines, or a model's reply, lose their markup, nesting and numbers."""

import ast
import html
import json
import math
import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from html.entities import html5
from typing import Any

from markdown_it import MarkdownIt

from recipeplan.recipes.schema import cooking_schema
from recipeplan.recipes.words import STEP_NUMBER, words

MAX_RECIPE_CHARACTERS = 40_000  # some metrics take time and memory by its square

Located = tuple[str, Any]  # such as "line 3", and a record or the BadRecord that stands for it
Omissions = dict[str, str]  # each kind of content that is left out of a record, and an example


class BadRecord(ValueError):
    """What is wrong with one record. The reader adds the place."""

    def __init__(self, problem: str, ends_file: bool = False) -> None:
        super().__init__(problem)
        self.ends_file = ends_file  # the next record cannot be found


class Repeated(list[Any]):
    """The values of a name that a record has more than once."""


def as_record(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """Unlike ``dict``, it loses no value to a later one of the same name."""
    record = dict(pairs)
    if len(record) < len(pairs):
        values: dict[str, Repeated] = {name: Repeated() for name in record}
        for name, value in pairs:
            values[name].append(value)
        record |= {name: found for name, found in values.items() if len(found) > 1}
    return record


def cells(value: Any) -> list[Any]:
    """A name's values, whether it came once or more often."""
    return value if isinstance(value, Repeated) else [value]


def fatal(line: int, problem: str) -> Located:
    return f"line {line}", BadRecord(problem, ends_file=True)


def check_length(texts: Iterable[str]) -> None:
    if sum(map(len, texts)) > MAX_RECIPE_CHARACTERS:
        raise BadRecord(f"a recipe may have at most {MAX_RECIPE_CHARACTERS:,} characters")


LISTS = ("ingredients", "instructions")
NAMES = {
    "title": "title name recipename recipetitle recipe goal",
    "ingredients": "ingredients recipeingredient recipeingredients ingredient ingredientlist "
    "requirements recipeingredientparts resources ingredientgroups",
    "instructions": "instructions recipeinstructions directions steps method tasks instruction "
    "direction step",
    "id": "id recipeid",
    "partition": "partition split",
    "plan": "plan",
    "text": "input text",  # a whole recipe
}


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


@lru_cache(maxsize=1024)
def numbered(name: str) -> tuple[str, int]:
    """A plain name without its last digits, and their value."""
    stem = plain(name).rstrip("0123456789")
    return stem, int(plain(name)[len(stem) :][:9] or 0)


# Tags are known by name, since an HTML parser would also take "<your sauce>" or "<a cup" for one.
_BLOCKS = "p|br|hr|div|li|ul|ol|dl|dt|dd|table|tbody|thead|tr|section|blockquote|figure|figcaption"
_INLINE = (
    "a|b|i|u|s|em|strong|span|font|img|sup|sub|small|big|mark|abbr|time|label|input|code|center"
    r"|td|th|ins|del|cite|meta|link|picture|source|video|iframe|noscript|wbr|o:p|h\d"
)
_REST = r"(?:\s[^<>=]*=[^<>]*|\s*/?)>"
_HIDDEN = re.compile(  # each search ends at the next opening, so that it takes linear time
    r"<!--(?:(?!<!--).)*?-->|<(script|style)\b[^<>]*>(?:(?!<\1).)*?</\1>", re.IGNORECASE | re.DOTALL
)
_HEADING_TAG = re.compile(rf"<h[1-6]{_REST}(.{{0,200}}?)</h[1-6]>", re.IGNORECASE | re.DOTALL)
_PARAGRAPH = re.compile(r"</(?:p|li)>", re.IGNORECASE)
_BLOCK = re.compile(rf"</?(?:{_BLOCKS}){_REST}", re.IGNORECASE)
_TAG = re.compile(rf"</?(?:{_INLINE}){_REST}", re.IGNORECASE)
_APART = re.compile(r"(?<=\d)(?=<sup>\d+</sup>\s*[/⁄])|(?<=</t[dh]>)")  # 1 1/2, and table cells
_ENTITY = re.compile(r"&(#\d{1,7};|#[xX][\da-fA-F]{1,6};|\w+;)")


def blocks(text: str) -> list[str]:
    """Its paragraphs, list items and broken lines, without tags. A heading starts with ``##``."""
    check_length([text])
    if "&" in text:
        text = _ENTITY.sub(_character, _ENTITY.sub(_character, text))  # sites often escape twice
    if "<" not in text:
        return [text]
    if _PARAGRAPH.search(text):
        text = " ".join(text.split())
    text = _HEADING_TAG.sub(r"<br>## \1<br>", _APART.sub(" ", _HIDDEN.sub("", text)))
    return _BLOCK.split(_TAG.sub("", text))


def _character(entity: re.Match[str]) -> str:
    return html.unescape(entity[0]) if entity[1][0] == "#" else html5.get(entity[1], entity[0])


def scalar(value: Any, field: str) -> str:
    """Text or a number as it was written. A missing value is empty."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if not isinstance(value, str | int | float):
        raise BadRecord(f"{field} must be text, not {type(value).__name__}")
    return str(value)


def one_line(text: str) -> str:
    if not text.isascii():
        text = text.encode(errors="replace").decode()  # JSON can hold half a surrogate pair
        text = unicodedata.normalize("NFC", text).replace("\u200b", "")
    return " ".join(text.split())


QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""", re.DOTALL)
_MISSING = ("None", "null", "nan", "NaN", "NA", "<NA>")
_EMPTY = {*_MISSING, "character(0)"}
_SURELY = re.compile(
    rf"""(?:(?:array\(|list\()?\[|c\()\s*(?:u?["']|[{{\[\])]|np\.|(?:{"|".join(_MISSING)})\b)"""
    r"|\[[^\[\]]*,[^\[\]]*\]$"
)
_PERHAPS = re.compile(r"""[({]\s*["']""")  # prose can start so too
_CELL_TOKEN = re.compile(rf"u?(?:{QUOTED.pattern})|dtype=[^)]*|<NA>|[\w.]+|\S", re.DOTALL)
_CALLS = {"array", "list", "np.str_"}


def is_list(cell: str) -> bool:
    return bool(_SURELY.match(cell))


def parse_list(cell: str, field: str) -> Any:
    """The cell's items, or None if it is ordinary text. No code is run."""
    if cell in _EMPTY:
        return []
    if not (is_list(cell) or _PERHAPS.match(cell)):
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    tokens = _CELL_TOKEN.findall(cell)
    if is_list(cell) and "..." in tokens:
        raise BadRecord(f"{field} is a list that was shortened with '...' when it was saved")
    with (
        suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        return ast.literal_eval(_as_python(tokens))
    if is_list(cell):
        raise BadRecord(f"{field} starts like a list but is not a valid one")
    return None


def _as_python(tokens: list[str]) -> str:
    """With the commas that NumPy leaves out, without which Python joins the strings."""
    if tokens[0] == "c" or (tokens[0] == "{" and ":" not in tokens):  # a set would lose its order
        inner = tokens[2 if tokens[0] == "c" else 1 :]
        tokens = ["[", *inner[:-1], "]" if inner[-1] in ")}" else "["]
    source, after_value = [], False
    for token in tokens:
        if token in _CALLS or token.startswith("dtype="):
            continue
        is_value = token in _MISSING or (len(token) > 1 and token[-1] in "'\"")
        if after_value and (is_value or token in "[{("):
            source.append(",")
        source.append("None" if token in _MISSING else token.replace("\n", r"\n").replace("\r", ""))
        after_value = is_value or token in "]})"
    return " ".join(source)


_BULLET = re.compile(r"[-*–](?:\s+|$)|[•·▪●◦▢☐]\s*")
_OUTLINE = re.compile(r"(?i:step )?(\d{1,2}(?:\.\d{1,2})+)([.):]?)(?:\s+|$)")  # as in "1.2. Stir."
_BOLD_NUMBER = re.compile(r"^\*\*((?i:step )?\d+[.):]?)\*\*")
_STEP_LABEL = re.compile(r"(?i:step)\s*#?\d+\s*(?:[:.)](?!\d)|$)")
_MARKED = (
    r"#{1,6} [^\d\s].{0,60}(?<![.!])|[-=]{2,} ?[^\W\d].{0,60}[-=]{2,}"
    r"|(?i:for the)(?: [^\W\d]+){1,3}|\[[^\W\d][^\[\]]{0,60}(?<![.!])\]"
)
_PURPOSE = "for|make the|to (?:make|prepare|cook|bake|assemble|finish|serve)"
_HEADINGS = {
    # "2 cups of either:" is an ingredient, and "Add:" or "Whisk these together:" is a step.
    "ingredients": re.compile(rf"{_MARKED}|[*_]*[^\W\d¼-¾⅐-⅞][^:]{{0,60}}:[*_]*"),
    "instructions": re.compile(
        rf"{_MARKED}|[*_]*(?i:(?:{_PURPOSE})(?: [\w&'’-]+){{0,5}}"
        r"|(?!(?:add|mix|combine|stir|beat|blend|cream|sift|whisk|melt|then|repeat):)[^\W\d]+)"
        r":[*_]*"
    ),
}
_ASIDES = {  # lines that are no item of their list, and what a message calls them
    "ingredients": (
        "equipment and serving notes",
        re.compile(
            r"(?i)\W*(?:(?:special )?equipment|glassware|accompaniments?|serving suggestions?"
            r"|ingredient info|notes?|test-kitchen tip)(?: if desired| needed)? ?:"
        ),
    ),
    "instructions": (
        "credits",
        re.compile(
            r"\W*(?:(?i:photo(?:graph)?s?|photography|styling|(?:this )?recipe)"
            r"(?i: is made available as a)? (?i:by|courtesy|copyright)\b"
            r"|(?i:(?:recipe )?(?:adapted|reprinted|excerpted) (?:from|by|with))\b"
            r"|(?i:copyright)\b|by [A-Z].*\d{4}\)\.?$)|©"
        ),
    ),
}


def is_numbered(line: str) -> bool:
    return bool(STEP_NUMBER.match(line)) or _is_outlined(line)


def unmarked(lines: list[str], field: str, omitted: Omissions) -> list[str]:
    lines = [_BOLD_NUMBER.sub(r"\1", line) if line[:2] == "**" else line for line in lines]
    lines = [item for line in lines for item in _without_bullets(line) if item]
    lines = _without_headings(_without_asides(lines, field, omitted), field, omitted)
    if field == "instructions":
        if len(lines) > 1 and all(map(str.isdecimal, lines)):
            raise BadRecord("the instructions are only numbers; name their column with --columns")
        lines = [step for line in lines for step in _run_on_steps(line)]
        lines = _without_outline(lines)
    marks = [STEP_NUMBER.match(line) for line in lines]
    if field == "ingredients":
        marks = [mark if mark and mark.end() < len(mark.string) else None for mark in marks]
    if not (numbers := [int(mark[1] or mark[2]) for mark in marks if mark]):
        return lines
    # A number that counts nothing is content, as in "1. cup flour" or "Step 2 can wait."
    counts = numbers[0] <= 1 or len(numbers) > 1
    counts &= field == "instructions" or 2 * len(numbers) > len(lines)
    for index, mark in enumerate(marks):
        if mark and (_STEP_LABEL.match(mark.string) or (counts and int(mark[1] or mark[2]) < 100)):
            lines[index] = mark.string[mark.end() :]
    return _without_headings([line for line in lines if line], field, omitted)


def _without_bullets(line: str) -> list[str]:
    """The items of a line such as "- Boil." or "- Boil. - Drain."."""
    if not (mark := _BULLET.match(line)):
        return [line]
    return re.split(rf"(?<=[.!?]) {re.escape(line[0])} (?=[A-Z])", line[mark.end() :])


def _without_headings(lines: list[str], field: str, omitted: Omissions) -> list[str]:
    is_heading = _HEADINGS.get(field, _HEADINGS["instructions"]).fullmatch
    kept = [line for line in lines if not is_heading(line)]
    if 0 < len(kept) < len(lines):
        omitted.setdefault("headings", next(filter(is_heading, lines)))
    return kept or lines


def _without_asides(lines: list[str], field: str, omitted: Omissions) -> list[str]:
    if field not in _ASIDES:
        return lines
    kind, aside = _ASIDES[field]
    if example := next(filter(aside.match, lines), None):
        omitted.setdefault(kind, example)
    return [line for line in lines if not aside.match(line)]


def _is_outlined(line: str) -> bool:
    return bool((mark := _OUTLINE.match(line)) and mark[2])


def _without_outline(lines: list[str]) -> list[str]:
    """With no full stop after it, "1.2" is an amount unless such numbers count up from ".1"."""
    marks = [_OUTLINE.match(line) for line in lines]
    numbers = [tuple(map(int, mark[1].split("."))) for mark in marks if mark]
    counts = len(numbers) > 1 and numbers == sorted(set(numbers))
    counts &= all(last == 1 or (*rest, last - 1) in numbers for *rest, last in numbers)
    pairs = zip(lines, marks, strict=True)
    lines = [line[mark.end() :] if mark and (counts or mark[2]) else line for line, mark in pairs]
    return [line for line in lines if line]


def _run_on_steps(line: str) -> list[str]:
    """The steps of a line such as "1. Boil. 2. Drain."."""
    if _is_outlined(line):
        return re.split(r"(?<=\D[.!?]) (?=\d{1,2}(?:\.\d{1,2})+[.):] )", line)
    steps: list[str] = []
    if mark := STEP_NUMBER.match(line):
        start, second = mark.end(), int(mark[1] or mark[2]) + 1
        while cut := re.search(
            rf"(?<=[.!?]) ?(?<!\d\.)(?=(?i:step )?\(?{second + len(steps)}[.):] )", line[start:]
        ):
            steps.append(line[: start + cut.start()])
            line, start = line[start + cut.end() :], 1
    return [*steps, line]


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
    later = map(str.strip, text.splitlines()[1:])
    if "\n" in text and (alone or any(_BULLET.match(x) or is_numbered(x) for x in later)):
        return [line for block in found for line in block.splitlines()]
    return found


_END = re.compile(r"""[.!?]+["'”’)]*(?:\s+|(?<=[a-z]{3}\.)(?=[A-Z][a-z]))""")
_NEVER_LAST = re.compile(r"\b(e\.g|i\.e|approx|vs|no|st|dr|mrs?|ca)\.$", re.IGNORECASE)
_MEASURE = re.compile(r"\b(tbsp?|tbs|tsp|oz|lbs?|pkg|qt|pt)\.$", re.IGNORECASE)
_OTHER_UNIT = re.compile(r"\b(mins?|hrs?|secs?|in|etc|deg|ea|[cfgt])\.$", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"(?:^|: )\d{1,2}\.$")
_LEADING_NUMBER = re.compile(r"^\d{1,2}\.(?:\s+|$)")
_OPENERS = "a after as at before do for if in it meanwhile next now on once the then this when with"


def cut_steps(steps: Iterable[str]) -> list[str]:
    """One sentence for each step."""
    return [sentence for step in steps for sentence in split_sentences(step)]


def split_sentences(text: str) -> list[str]:
    """Sentences in order, without the numbers of a list that runs through them."""
    sentences, start = [], 0
    for end in _END.finditer(text):
        sentence = text[start : end.end()].strip()
        if _is_whole(sentence, text[end.end() :]):
            sentences.append(sentence)
            start = end.end()
    sentences.append(text[start:].strip())
    return list(filter(None, (_LEADING_NUMBER.sub("", sentence) for sentence in sentences)))


def _is_whole(sentence: str, rest: str) -> bool:
    """Abbreviations, a list's numbers and full stops inside brackets do not end a sentence."""
    if sentence.count("(") > sentence.count(")") and ")" in rest:
        return False
    if _NEVER_LAST.search(sentence) or _LIST_NUMBER.search(sentence):
        return False
    if _MEASURE.search(sentence):  # a capital is not enough: "2 Tbsp. Parmesan"
        return rest[:1].isupper() and words(rest[:30])[0] in _opening_words()
    return rest[:1].isupper() or not _OTHER_UNIT.search(sentence)


@cache
def _opening_words() -> set[str]:
    schema = cooking_schema()
    verbs = (verb.split()[0] for verb in (*schema.verbs, *schema.light_verbs))
    return {*verbs, *_OPENERS.split()}


_MARKDOWN = MarkdownIt("zero").enable(["list", "heading", "lheading", "hr", "blockquote"])
_EMPHASIS = MarkdownIt("zero").enable(["emphasis", "backticks", "escape"])
# As Qwen and DeepSeek, Magistral, and gpt-oss with and without its special tokens write them.
_THOUGHTS = re.compile(
    r"\A.*(?:</think(?:ing)?>|\[/THINK\]|<\|channel\|>final<\|message\|>)|\Aanalysis.*assistantfinal"
    r"|(?:<think(?:ing)?>|\[THINK\]|<\|channel\|>analysis).*",
    re.DOTALL,
)
_END_TOKEN = re.compile(
    r"<\|(?:im_end|end|end_?of_?text|eo[tm]_id|return)\|>"
    r"|<(?:/s|eos|end_of_turn|｜end▁of▁sentence｜)>"
)
_NO_TEXT = re.compile(r"<\|\w+\|>|<(?:s|bos|pad)>|^```.*", re.MULTILINE)  # other tokens; fences
_OTHER_PART = re.compile(
    r"(?i)(?:[\w'’]+ ){0,2}(?:ingredients?|equipment|notes?|tips?|variations?|nutrition\w*"
    r"|suggestions?|you(?: will|['’]ll)? need)\b[^.]{0,30}"
)
_STEPS_PART = re.compile(r"(?i)\b(?:instructions|directions|method|steps?|preparation|how to)\b")


def steps_of_reply(text: str) -> list[str]:
    """Its list of steps if it has one, and else its lines. Neither has numbers or emphasis.

    Thoughts, headings, remarks around the list, and ingredients and notes are left out.
    """
    lines = list(_kinds_of_line(_answer(text)))
    for wanted in ("numbered", "bullet", "numbered, after another part", "prose"):
        if places := [place for place, (kind, _) in enumerate(lines) if kind == wanted]:
            span = lines[places[0] : places[-1] + 1]
            steps = [line for kind, line in span if kind == wanted or "another" not in kind]
            with suppress(BadRecord):  # twice, since a model may number a numbered step
                steps = unmarked(unmarked(steps, "instructions", {}), "instructions", {})
            return steps
    return []


def _answer(reply: str) -> str:
    """What follows the thoughts, up to the first end token after some text."""
    parts = (_NO_TEXT.sub("", part) for part in _END_TOKEN.split(_THOUGHTS.sub("", reply)))
    return next(filter(str.strip, parts), "")


def without_emphasis(text: str) -> str:
    """The star of "9*13" stays."""
    (parsed,) = _EMPHASIS.parseInline(re.sub(r"(?<=\d)\*(?=\d)", r"\\*", text))
    return "".join(token.content for token in parsed.children or ())


def _kinds_of_line(text: str) -> Iterator[tuple[str, str]]:
    """Each line that is no heading, and its kind. An item of a list is one line."""
    part, kind, number = "", "prose", ""
    tokens = _MARKDOWN.parse(text)
    for token, before in zip(tokens[1:], tokens, strict=False):
        if token.type == "list_item_open" and token.level == 1:
            kind = "numbered" if token.info else "bullet"
            number = token.info and f"{token.info}{token.markup} "
        elif token.type.endswith("list_close") and token.level == 0:
            kind, part = "prose", part and ", after another part"
        elif token.type == "inline":
            content = token.content if kind == "prose" else token.content.replace("\n", " ")
            for written in content.splitlines():
                line = without_emphasis(written.strip())
                is_bold = re.fullmatch(r"\*\*[^*]+(?<![.!])\*\*", written.strip())
                is_heading = before.type == "heading_open" or is_bold or line.endswith(":")
                if is_heading and _OTHER_PART.fullmatch(line):
                    part = ", in another part"
                elif is_heading and kind == "prose":
                    part = "" if _STEPS_PART.search(line) else part
                elif kind == "prose" and is_numbered(line):
                    yield f"numbered{part}", line
                elif kind == "prose" and part != ", in another part":
                    yield kind, line
                else:
                    yield kind + part, number + line
                number = ""


def reply_cell(cell: Any) -> Any:
    """The steps of a cell that is one text."""
    text = cell[0] if isinstance(cell, list) and len(cell) == 1 else cell
    if isinstance(text, list) and text and isinstance(text[-1], str):
        return [*text[:-1], _END_TOKEN.split(text[-1])[0]]
    if not isinstance(text, str):
        return cell
    if not _THOUGHTS.match(text) and parse_list(text.strip(), "instructions") is not None:
        return cell
    check_length([_answer(text)])
    return "\n".join(steps_of_reply(text))


def as_sentences(steps: Sequence[str], is_reply: bool = False) -> list[str]:
    """Steps as a file's would be read, and then cut as the corpus is."""
    with suppress(BadRecord):  # what a model wrote is scored, however poor
        cell = reply_cell(list(steps)) if is_reply else list(steps)
        steps = unmarked(Items("instructions", {}).lines(cell), "instructions", {})
    return cut_steps(steps)
