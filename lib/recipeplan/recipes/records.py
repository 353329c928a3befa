"""The record type of both papers, after section 3 of Geluykens et al., and its lines' parser."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from recipeplan.errors import RecipeplanError, not_one_string
from recipeplan.recipes.words import singular, without_brackets


@dataclass(frozen=True)
class Requirement:
    """Something that a method needs, such as an ingredient."""

    text: str  # the line as it was written
    object: str
    quantity: str = ""
    optional: bool = False

    @classmethod
    def parse(cls, text: str, units: Sequence[str] = ()) -> "Requirement":
        """``units`` are a schema's own, such as the "M" of "0.5 M EDTA"."""
        return cls(text, *parse_requirement(text, units))


@dataclass(frozen=True)
class Method:
    """One way to a product: what it needs, and its tasks in order."""

    requirements: tuple[Requirement, ...]
    tasks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Procedure:
    """A product and the methods that make it. A recipe is a procedure with one method."""

    title: str
    methods: tuple[Method, ...]
    id: str = ""

    @classmethod
    def from_text(
        cls, title: str, ingredients: Iterable[str], instructions: Iterable[str] = (), id: str = ""
    ) -> "Procedure":
        """A procedure with one method. Blank lines are left out."""
        requirements = tuple(map(Requirement.parse, _lines("ingredients", ingredients)))
        method = Method(requirements, _lines("instructions", instructions))
        return cls(" ".join(title.split()), (method,), id)

    @property
    def requirements(self) -> tuple[Requirement, ...]:
        """The first method's requirements."""
        return self.methods[0].requirements

    @property
    def ingredients(self) -> list[str]:
        """The first method's requirements, as written."""
        return [requirement.text for requirement in self.requirements]

    @property
    def instructions(self) -> list[str]:
        """The first method's tasks."""
        return list(self.methods[0].tasks)

    def check_prompt(self, needs_title: bool = True) -> None:
        """Refuse a procedure that gives a model too little to write its tasks from."""
        if needs_title and not self.title:
            raise RecipeplanError("a recipe needs a title")
        if not self.ingredients:
            raise RecipeplanError(
                f"{self.title[:60] or 'the recipe'!r} has no ingredients; give at least one"
            )


def _lines(name: str, lines: Iterable[str]) -> tuple[str, ...]:
    return tuple(text for line in not_one_string(name, lines) if (text := " ".join(line.split())))


def _any(words: str) -> str:
    """A pattern for any of these words; an underscore stands for a space."""
    return "(?:" + "|".join(sorted(words.split(), key=len, reverse=True)).replace("_", " ") + ")"


_FRACTION = "¼-¾⅐-⅞"
_NUMBER = rf"(?:[\d{_FRACTION}]+(?:[.,/⁄][\d{_FRACTION}]+)*|\.\d+)"
_NUMBER_WORD = _any(
    "a an one two three four five six seven eight nine ten twelve dozen half quarter couple few "
    "several some enough plenty lots lot bit little about around approximately approx roughly "
    "as_much as_many liberal between up_to at_least any additional extra_(?!virgin|firm|lean) more"
)
_UNIT = _any(
    "tablespoon teaspoon tablespoonful teaspoonful dessertspoon spoonful spoon "
    "tbsp tbs tbl tb tsp meter metre feet thumb leaf leaves pod ball crank grind "
    "t c cup cupful fl fluid ounce oz pound lb gram gramme gr g kilogram kilo kg mg milliliter "
    "millilitre ml cl dl cc liter litre l pint pt quart qt gallon gal inch in(?=\\.) cm mm foot "
    "ea each part portion serving recipe batch pinch dash splash drop drizzle sprinkle "
    "squeeze handful fistful knob pat dollop scoop shot jigger glass mug bowl can tin jar bottle "
    "box bag pack packet package pkg pkt pk dsh ctn btl strand thread blade volume "
    " container carton tub tube envelope sachet block bar brick "
    "slab stick sheet roll loaf piece chunk cube slice strip wedge bunch bundle sprig stalk stem "
    "head bulb clove ear rib(?!s?.eye) rasher link length pair amount quantity"
)
_SIZE = _any(
    "small medium large big huge jumbo extra-large x-large med lg lrg lge sm sml good "
    "generous heaped heaping "
    "level rounded scant full thick thin long average standard regular(?=-size) size sized equal"
)
_PREPARED = _any(
    "chopped minced diced sliced grated shredded crushed peeled melted softened beaten sifted "
    "packed cubed mashed pitted seeded deseeded drained rinsed washed cleaned trimmed halved "
    "quartered julienned squeezed cracked crumbled chunked torn cut shelled deveined soaked thawed "
    "cored pared stemmed destemmed de-stemmed hulled stoned skinned boned deboned scrubbed gutted "
    "scaled descaled juiced zested smashed bruised pounded pureed puréed slivered flaked shaved "
    "strained scalded warmed defrosted divided separated shucked snipped whisked blended "
    "prepared fresh ripe warm lukewarm cold chilled cooled boiling room-temperature "
    "room_temperature slightly neatly evenly fully finely coarsely roughly thinly thickly freshly "
    "lightly firmly loosely tightly very well "
    "good-quality high-quality quality your favorite favourite preferred desired optional"
)
_AMOUNT = re.compile(
    rf"[\s~≈]*(?:{_NUMBER}(?![\d.]*%)|[-–—/+×|\"]|x(?=\s*\d)"
    rf"|(?:to|or|plus|minus|less|and)(?=\s+(?:{_NUMBER}|(?:an?|one|two|three|four)\b))"
    rf"|(?:to|or)(?=\s+(?:{_SIZE}|{_UNIT}s?)\s)|per \w+|['’]s worth"
    r"|,?\s*(?:or|plus) (?:more|less|so|fewer|extra)\b(?: (?:to taste|(?:as|if) \w+))?,?"
    # Not the start of a name such as five-spice, long-grain or half and half.
    rf"|(?:{_NUMBER_WORD}|{_SIZE})\b(?!-(?!{_UNIT}\b|{_SIZE}\b|half)| (?:and|&) half)\.?)",
    re.IGNORECASE,
)
_MEASURE = re.compile(rf"\s*{_UNIT}(?:e?s)?\b\.?", re.IGNORECASE)
# What may follow a unit: "8 ounces, weight", "1 cup, 240 ml" and "2 cups, sliced leeks".
_AFTER_MEASURE = re.compile(r"\s*,\s*(?:(?:weight|fluid)\b)?", re.IGNORECASE)
_ALSO_A_FOOD = re.compile(
    r"clove|rib|lea[fv]|roll|loaf|ball|head|ear|pod|stalk|stem|bulb|link|chunk|strip|cube|squeeze"
    r"|grind|sprinkle|drizzle|spoon|glass|bowl|mug|sheet|block|bar|tube|bottle|foot|feet|pat\b"
    r"|gram\b|pound\b|shot|stick|portion|serving|part\b",
    re.IGNORECASE,
)
_PRICE = re.compile(r"\(?\s*[$£€¥₹]\s?\d+(?:[.,]\d+)?\**\s*\)?|\d+[.,]\d\d\s?€")
_OF = re.compile(
    r"\s*(?:(?:kinds?|types?|choice|mix|mixture|assortment)\s+)?of\b(?:\s+(?:the|an?)\b)?",
    re.IGNORECASE,
)
_LEADING_PREPARATION = re.compile(
    rf"(?:(?:{_PREPARED}|{_SIZE})\b(?!-(?:grain|cut|pressed))"
    rf"(?:[-\s,/]+(?:(?:and|or|then|&)\s+(?=(?:{_PREPARED}|ground|\w+ed)\b))?)"
    rf"|\w+ed(?:,|,? and)\s+(?=(?:and )?(?:{_PREPARED}|\w+ed)\s*,?\s\w))+",
    re.IGNORECASE,
)
_KIND = _any(
    "boneless skinless bone-in skin-on whole dried raw cooked firm lean red green white yellow "
    "plain unsweetened hot sweet dry frozen canned tinned soft ground toasted roasted smoked "
    "uncooked unsalted organic fine coarse"
)
_ONLY_MODIFIERS = re.compile(rf"(?:(?:{_PREPARED}|{_SIZE}|{_KIND}|and|or)\b[-\s]*)*", re.IGNORECASE)
_KINDS = re.compile(rf"(?:{_KIND}\s*)+", re.IGNORECASE)
_STATE = re.compile(rf"{_PREPARED}|ground|dried|cooked|steamed|boiled|toasted|roasted|frozen|raw")
_DESCRIPTOR = re.compile(
    rf"{_STATE.pattern}|{_SIZE}|{_KIND}|{_NUMBER}|{_NUMBER_WORD}|(?!clove){_UNIT}s?"
    r"|brown|black|dark|light|sticky|liquid|granulated|powdered|store|bought|other|mixed|assorted"
)
_TAIL = re.compile(
    r"\s+(?:to\s+[a-z]|for\b|as\b|if\b|such as|like\b|preferably|optional|plus\b|per\b|about\b|"
    r"of (?:your |any )?choice|at room|from\b|with\b|in\b|into\b|cut\b|that\b|which\b|made\b|"
    rf"depending|according|either\b|each$|only$|(?:may|can be|should|you)\b|on the side|or$|"
    rf"(?:or|and) (?:more|less|so|other|any|similar|to|as|equivalent|whatever|your)\b|[-–—=]\s"
    rf"|{_PREPARED}(?: and \w+ed)?\s*$"
    rf"|(?:finely|thinly|roughly|coarsely)\s+\w+$|\w+ed (?:with|in|into|to|for)\b"
    rf"|{_NUMBER}\s*{_UNIT}s?\W*$)|[–—]|(?<!\bst)(?<!\bdr)\.\s|\.$",
    re.IGNORECASE,
)
_QUANTITY_AFTER = re.compile(r"\b(to taste|as (?:needed|required|desired|necessary))\b", re.I)
_PART_OF = re.compile(
    r"^(?:the\s+)?(?:\w+\s+){0,2}?(juice|zest|rind|peel)"
    rf"\s+(?:(?:of|from)\s+|(?={_NUMBER}|half\b|one\b))(.+)",
    re.IGNORECASE,
)
_JOIN = re.compile(r"(?:^|\s)(and/or|and|or|&)\s+", re.IGNORECASE)
# After a comma, these say how the thing is prepared, or which part of it is meant.
_NOT_AN_ITEM = re.compile(
    r"^(?:\w+ly|in|at|to|for|if|as|such|like|with|without|about|plus|each|any|either|not?|but|then"
    r"|though|still|also|per|from|e\.g|i\.e|room|put|skins?|bones?|stems?|seeds|heads?|tails?|tips?"
    r"|ends|tops|leaves|flesh|rind|peel|juice|zest|fat|shells?|whites?(?= and| part)|yolks?)\b"
    r"|(?:\w[^\We]ed|\w{3}ly|wise)$|\b(?:smooth|crunchy|mild|sharp|less|more|beaten|broken|frozen|cut|split|slit|torn|ground|only|intact|on|off|out|up"
    r"|thick|thin|long|fine|small|parts?|temperature)$",
    re.IGNORECASE,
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


def parse_requirement(line: str, units: Sequence[str] = ()) -> Parse:
    """``"2 tbsp ground coffee (optional)"`` is ground coffee, 2 tbsp of it, optional."""
    text = " ".join(re.sub("[‐‑‒−]", "-", _PRICE.sub(" ", line)).split() or line.split())
    text = re.sub(rf"^[^\d:,()]+:\s*(?={_NUMBER})", "", text)  # "Sauce: 2 tbsp miso"
    text = re.sub(r"(?i)^(optional )?garnish(es)?( if desired)? ?: ?(?=\w)", "", text)
    text = re.sub(r"^\W*optional(ly)?\s*[:,-]\s*", "", text, flags=re.IGNORECASE)
    measured, text = _take_out_measures(text, tuple(units)) if units else ("", text)
    quantity, rest = _split_quantity(text)
    quantity = f"{quantity} {measured}".strip()
    if not quantity and (after := _QUANTITY_AFTER.search(text)):
        quantity = after[0]
    name = _object(rest) or _object(text) or text
    name = (_restored(name) or line.strip()) if units else name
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
        if match.re is _MEASURE and (comma := _AFTER_MEASURE.match(text, end)):
            end = comma.end()
    quantity = text[:end].strip(" -–,")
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
    if _ALSO_A_FOOD.match(match[0].strip()):
        is_counted = start > 0 or re.match(r"of\b", rest)
        has_ended = _TAIL.match(f" {rest}") and not re.match("cut|each|or more|or so", rest)
        return match if is_counted and re.match(r"[\w/+~|]", rest) and not has_ended else None
    is_letter = len(match[0].strip()) == 1 and not start  # as in "T-bone steak"
    return match if re.search(r"\w", rest) and not is_letter and rest[0] != "-" else None


def _object(text: str) -> str:
    """One name, or a list of them that ends in "and" or "or"."""
    text = without_brackets(text).split("(")[0]
    if prepared := _LEADING_PREPARATION.match(text):
        text = text[prepared.end() :] or text
    heading, _, listed = text.partition(":")
    text = listed if listed.count(",") > 1 else heading  # "Spices: mace, clove, cumin"
    parts = [part.strip() for part in text.split(";")[0].split(",") if part.strip()]
    if not parts:
        return ""
    name, *later = parts
    while later and _ONLY_MODIFIERS.fullmatch(name):  # "boneless, skinless chicken"
        name = f"{name} {later.pop(0)}"
    first, has_ended = _name(name)
    items, join = ([], "") if has_ended else _more_items(later)
    *names, last = first, *items
    return f"{', '.join(names)}{',' if names[1:] else ''} {join} {last}" if items else first


def _more_items(parts: list[str]) -> tuple[list[str], str]:
    """The rest of a list whose first item came before these parts, and the word that joins it."""
    items: list[str] = []
    for part in parts:
        if re.match(r"etc\b|(?:and|or) (?:any )?(?:other|similar)\b", part, re.IGNORECASE):
            return items, "and" if part.startswith("and") else "or"
        join, found = _JOIN.search(part), []
        for piece in filter(None, _JOIN.split(part)[::2]):
            name, has_ended = _name(_split_quantity(piece)[1].strip())
            if name and not _NOT_AN_ITEM.search(name) and not _ONLY_MODIFIERS.fullmatch(name):
                found.append(name)
            elif not (join and (found or _ONLY_MODIFIERS.fullmatch(name))):
                return _unjoined(items)
            if has_ended:
                break
        items += found
        if join and found and (not join.start() or len(found) > 1 or join[1] == "or"):
            return items, "or" if join[1].lower().endswith("or") else "and"
        if join or has_ended:
            break
    return _unjoined(items)


def _unjoined(items: list[str]) -> tuple[list[str], str]:
    """With no "and", one more name is taken for a gloss, as in "rice, basmati"."""
    return (items if len(items) > 1 or items[-1:] in (["pepper"], ["salt"]) else []), "and"


def _name(text: str) -> tuple[str, bool]:
    """The name in a phrase with no comma, and whether a remark followed it."""
    if prepared := _LEADING_PREPARATION.match(text):
        text = text[prepared.end() :]
    if part_of := _PART_OF.match(text):
        fruit = _object(_split_quantity(part_of[2])[1]).lower()
        return f"{singular(fruit)} {part_of[1]}", True
    tails = _TAIL.finditer(f" {text}")  # "frozen cut spinach" has none
    tail = next((t for t in tails if not _KINDS.fullmatch(text[: t.start()])), None)
    text = text[: tail.start()] if tail else text
    # "1 cup milk or ½ cup cream" names two things, each with its own amount.
    first, *rest = re.split(r"\s+(or|and)\s+", text)
    if "half and half" not in text.lower():
        rest[1::2] = (_split_quantity(choice)[1].strip() or choice for choice in rest[1::2])
    return " ".join([first, *rest]).strip(" .*-–\"'"), bool(tail)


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


_DECIMAL = r"(?:\d+(?:[.,/]\d+)*|\.\d+)"
_POWER = r"(?:\s*[x×]\s*10(?:\^?-?\d+|[⁰¹²³⁴-⁹⁻]+)|e-?\d+)"
_VALUE = rf"[~≈<>≥≤]?(?>{_DECIMAL}{_POWER}?)(?:\s*(?:[-–]|to)\s*{_DECIMAL})?"
# "LB broth" has no pounds in it, and "2-propanol", "16S rRNA" and "5' adapter" have no count.
_OPENS_AS_A_NAME = re.compile(
    r"[A-Z]{2}|[A-Z]\. [a-z]|\(\w+\)\w|\d[\d,]*(?:-[^\W\d]|[A-Z'′’]|(?:st|nd|rd|th)\b)"
)
# As in "E. coli", "1,4-dioxane", "phenol:chloroform" and "(NH4)2SO4".
_INSIDE_A_NAME = re.compile(r"\b[A-Z]\.(?= [a-z])|(?<=\w)[:–](?=\w)|,(?=\d+-)|\(\w+\)(?=\w)")
# Private-use characters hide those from the rules for food, until the name has been found.
_MARKS, _STAND_INS, _GUARD = ".,:–()", "\ue000\ue001\ue002\ue003\ue004\ue005", "\ue006"
_HIDE, _SHOW = str.maketrans(_MARKS, _STAND_INS), str.maketrans(_STAND_INS, _MARKS, _GUARD)


def _take_out_measures(line: str, units: tuple[str, ...]) -> tuple[str, str]:
    """A line's measures, wherever they stand, and the rest. Pass its name to `_restored`."""
    pattern = _measures_pattern(units)
    rest = " ".join(re.sub("[“”]", "", pattern.sub(" ", line)).split())
    rest = re.sub(r"^(?:[\s,;:\"]|of\b|\([\s,;]*\))+", "", rest)
    if not re.search(r"\w", rest):
        return "", _GUARD + line
    guard = _GUARD if _OPENS_AS_A_NAME.match(rest) else ""
    hidden = _INSIDE_A_NAME.sub(lambda match: match[0].translate(_HIDE), rest)
    return " ".join(pattern.findall(line)), guard + hidden


def _restored(name: str) -> str:
    return name.translate(_SHOW)


@cache
def _measures_pattern(units: tuple[str, ...]) -> re.Pattern[str]:
    """As "5-10 mg/ml", "70% (v/v)", "2 x 10^6" or "1:500". In "pH #", the number is at the "#"."""
    escaped = [re.escape(one).replace(r"\ ", r"\s*") for one in sorted(units, key=len)[::-1]]
    unit = f"(?:{'|'.join(one for one in escaped if '#' not in one) or '(?!)'})"
    forms = [
        *(one.replace(r"\#", _VALUE) for one in escaped if "#" in one),
        rf"{_VALUE}\s*{unit}(?:\s*/\s*{unit}|\s*\([vw]/[vw]\)|\s*[vw]/[vw])*",
        rf"{_DECIMAL}(?:{_POWER}|(?::{_DECIMAL})+)",
    ]
    return re.compile(rf"(?<![\w.-])(?:{'|'.join(forms)})(?:(?<=\W)|(?![\w-]))", re.IGNORECASE)


@dataclass(frozen=True)
class StepFilter:
    """Which steps are trained on and scored. The defaults are from section 4 of Liu et al."""

    min_words: int = 3
    max_steps: int = 15

    def kept(self, steps: Sequence[str]) -> list[str]:
        return [step for step in steps if len(step.split()) >= self.min_words][: self.max_steps]


LIU_FILTER = StepFilter()
