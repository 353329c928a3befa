"""Parsing a requirement line into its object, its quantity and its optional flag."""

import re
from typing import NamedTuple

from recipeplan.words import without_brackets


def _any(words: str) -> str:
    """A pattern for any of these words; an underscore stands for a space."""
    return "(?:" + "|".join(sorted(words.split(), key=len, reverse=True)).replace("_", " ") + ")"


_FRACTION = "¼-¾⅐-⅞"
_NUMBER = rf"(?:[\d{_FRACTION}]+(?:[.,/⁄][\d{_FRACTION}]+)*|\.\d+)"
_NUMBER_WORD = _any(
    "a an one two three four five six seven eight nine ten twelve dozen half quarter couple few "
    "several some enough plenty lots lot bit little about around approximately approx roughly "
    "up_to at_least any additional extra_(?!virgin|firm|lean) more"
)
_UNIT = _any(
    "tablespoon teaspoon tablespoonful teaspoonful dessertspoon spoonful spoon "
    "tbsp tbs tbl tb tsp meter metre feet thumb leaf leaves pod ball crank grind "
    "t c cup cupful fl fluid ounce oz pound lb gram gramme gr g kilogram kilo kg mg milliliter "
    "millilitre ml cl dl cc liter litre l pint pt quart qt gallon gal inch in(?=\\.) cm mm foot "
    "ea each part portion serving recipe batch pinch dash splash drop drizzle sprinkle "
    "squeeze handful fistful knob pat dollop scoop shot jigger glass mug bowl can tin jar bottle "
    "box bag pack packet package pkg container carton tub tube envelope sachet block bar brick "
    "slab stick sheet roll loaf piece chunk cube slice strip wedge bunch bundle sprig stalk stem "
    "head bulb clove ear rib(?!s?.eye) rasher link length pair amount quantity"
)
_SIZE = _any(
    "small medium large big huge jumbo extra-large x-large med lg good generous heaped heaping "
    "level rounded scant full thick thin long average standard regular(?=-size) size sized equal"
)
_PREPARED = _any(
    "chopped minced diced sliced grated shredded crushed peeled melted softened beaten sifted "
    "packed cubed mashed pitted seeded deseeded drained rinsed washed cleaned trimmed halved "
    "quartered julienned squeezed cracked crumbled chunked torn cut shelled deveined soaked thawed "
    "fresh ripe warm lukewarm cold chilled cooled boiling room-temperature room_temperature "
    "finely coarsely roughly thinly thickly freshly lightly firmly loosely tightly very well "
    "good-quality high-quality quality your favorite favourite preferred desired optional"
)
_AMOUNT = re.compile(
    rf"[\s~≈]*(?:{_NUMBER}(?![\d.]*%)|[-–—/+×\"]|(?:to|or|plus)(?=\s+{_NUMBER})|x(?=\s*\d)"
    # Not the start of a name such as five-spice, long-grain or half and half.
    rf"|(?:{_NUMBER_WORD}|{_SIZE})\b(?!-(?!{_UNIT}\b|{_SIZE}\b|half)| and half)\.?)",
    re.IGNORECASE,
)
_MEASURE = re.compile(rf"\s*{_UNIT}(?:e?s)?\b\.?", re.IGNORECASE)
_OF = re.compile(r"\s*of\b(?:\s+(?:the|an?)\b)?", re.IGNORECASE)
_LEADING_PREPARATION = re.compile(
    rf"(?:(?:{_PREPARED}|{_SIZE})\b(?!-(?:grain|cut|pressed))"
    rf"(?:[-\s,/]+(?:(?:and|or)\s+(?={_PREPARED}\b))?))+",
    re.IGNORECASE,
)
_KIND = _any(
    "boneless skinless bone-in skin-on whole dried raw cooked firm lean red green white yellow "
    "plain unsweetened hot sweet dry"
)
_ONLY_MODIFIERS = re.compile(rf"(?:(?:{_PREPARED}|{_SIZE}|{_KIND}|and|or)\b[-\s]*)*", re.IGNORECASE)
_STATE = re.compile(rf"{_PREPARED}|ground|dried|cooked|steamed|boiled|toasted|roasted|frozen|raw")
_DESCRIPTOR = re.compile(
    rf"{_STATE.pattern}|{_SIZE}|{_KIND}|{_NUMBER}|{_NUMBER_WORD}|(?!clove){_UNIT}s?"
    r"|brown|black|dark|light|soft|sticky|liquid"
)
_TAIL = re.compile(
    r"\s+(?:to\s+[a-z]|for\b|as\b|if\b|such as|like\b|preferably|optional|plus\b|per\b|about\b|"
    r"of (?:your |any )?choice|at room|from\b|with\b|in\b|into\b|cut\b|that\b|which\b|made\b|"
    rf"depending|according|(?:or|and) (?:more|less|so|other|any|similar|to)\b|[-–—=]\s"
    rf"|{_PREPARED}\s*$"
    rf"|(?:finely|thinly|roughly|coarsely)\s+\w+$|\w+ed (?:with|in|into|to|for)\b"
    rf"|{_NUMBER}\s*{_UNIT}s?\W*$)|[–—]|\.\s|\.$",
    re.IGNORECASE,
)
_QUANTITY_AFTER = re.compile(r"\b(to taste|as (?:needed|required|desired|necessary))\b", re.I)
_PART_OF = re.compile(
    r"^(?:the\s+)?(?:\w+\s+)?(juice|zest|rind|peel)\s+(?:of|from)\s+(.+)", re.IGNORECASE
)

_CUE = re.compile(
    r"\boptionn?al\b|^\W*optionally\b|\boptionally\W*$|\bopt\b|\(or omit\)"
    r"|\b(?:can|may) (?:be )?(?:omit|skip|left out|leave (?:it |this )?out)"
    r"|\bnot (?:essential|required|necessary)\b",
    re.IGNORECASE,
)
_NOT_THE_WHOLE = re.compile(r"\b(?:not|more|extra|plus)\b[^(),;]*$", re.IGNORECASE)
# Only a condition that is a clause of its own: in "seeded if you like" the choice is the seeding.
_CONDITION = re.compile(
    r"\b(?:only )?if (?:so )?(?:desired|using|wanted|liked|preferred|available"
    r"|you (?:like|want|wish|prefer|have)(?: it| any| some| them| to)?)(?=\s*(?:[(),;.]|$))",
    re.IGNORECASE,
)
_OTHER_CHOICE = re.compile(
    r"\b(?:more|less|extra|plus|use|substitut\w+|replace\w*|instead|can|leave)\b|^\W*or\b"
    r"|ed\s*$|^\(.*ed,\s*$",
    re.IGNORECASE,
)


class Parse(NamedTuple):
    object: str
    quantity: str
    optional: bool


def parse_requirement(line: str) -> Parse:
    """``"2 tbsp ground coffee (optional)"`` is ground coffee, 2 tbsp of it, optional."""
    text = " ".join(line.split())
    text = re.sub(r"^\W*optional(ly)?\s*[:,-]\s*", "", text, flags=re.IGNORECASE)
    quantity, rest = _split_quantity(text)
    if not quantity and (after := _QUANTITY_AFTER.search(text)):
        quantity = after[0]
    name = _object(rest) or _object(text) or text
    return Parse(name.lower(), quantity, _is_optional(line))


def is_descriptor(word: str) -> bool:
    """Whether a word gives a measure, a size, a colour or a state, and so names nothing."""
    return bool(_DESCRIPTOR.fullmatch(word))


def is_state(word: str) -> bool:
    """Whether a word tells what was done to a thing, as in "melted butter"."""
    return bool(_STATE.fullmatch(word))


def _split_quantity(text: str) -> tuple[str, str]:
    """The leading run of numbers, sizes, units and bracketed equivalents, and the rest."""
    end = 0
    while match := (
        _AMOUNT.match(text, end)
        or re.compile(r"\s*\([^()]*\)").match(text, end)
        or _measure(text, end)
    ):
        end = match.end()
    quantity = text[:end].strip(" -–")
    if of := _OF.match(text, end):
        more, rest = _split_quantity(text[of.end() :])
        return f"{quantity} of {more}".strip() if more else quantity, rest
    return quantity, text[end:]


def _measure(text: str, start: int) -> re.Match[str] | None:
    """A unit, unless it is the object itself, as in "4 cloves" or "Rib eye steak"."""
    match = _MEASURE.match(text, start)
    if not match:
        return None
    rest = without_brackets(text[match.end() :])
    if not re.match(r"[\w/+~]", rest) or (_TAIL.match(f" {rest}") and not rest.startswith("cut")):
        return None
    is_counted = start > 0 or re.match(r"of\b", rest) or re.match("pinch|dash|handful", text, re.I)
    return match if is_counted else None


def _object(text: str) -> str:
    text = without_brackets(text).split("(")[0]
    parts = [part.strip() for part in re.split(r"[,;:]", text) if part.strip()]
    if not parts:
        return ""
    name, *later = parts
    while later and _ONLY_MODIFIERS.fullmatch(name):  # "boneless, skinless chicken"
        name = f"{name} {later.pop(0)}"
    alternatives = next((i for i, part in enumerate(later) if part.startswith("or ")), 0)
    listed = later[: alternatives + 1]
    if alternatives and not any(
        _LEADING_PREPARATION.match(f"{p} ") or _TAIL.search(f" {p}") for p in listed
    ):
        name = ", ".join([name, *listed])  # "beef, lamb, or goat"
    if prepared := _LEADING_PREPARATION.match(name):
        name = name[prepared.end() :]
    if part_of := _PART_OF.match(name):
        return f"{_object(_split_quantity(part_of[2])[1])} {part_of[1]}"
    if tail := _TAIL.search(name):
        name = name[: tail.start()]
    # "1 cup milk or ½ cup cream" names two things, each with its own amount.
    choices = re.split(r"\s+or\s+", name)
    name = " or ".join([choices[0], *(_split_quantity(c)[1].strip() or c for c in choices[1:])])
    return name.strip(" .*-–\"'")


def _is_optional(line: str) -> bool:
    if any(not _NOT_THE_WHOLE.search(line[: cue.start()]) for cue in _CUE.finditer(line)):
        return True
    for condition in _CONDITION.finditer(line):
        before = line[: condition.start()]
        if before.rfind("(") > before.rfind(")"):
            aside = before[before.rfind("(") :]
        else:
            aside = without_brackets(before).partition(",")[2]
        if not _OTHER_CHOICE.search(aside):
            return True
    return False
