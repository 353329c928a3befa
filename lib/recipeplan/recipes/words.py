"""Words' normal forms, and Liu et al.'s text layout."""

import re
import unicodedata
from collections.abc import Sequence
from enum import Enum
from functools import lru_cache

_WORD = re.compile(r"[^\W_]+")
_BRACKETS = re.compile(r"\s*(\([^()]*\)|\[[^\[\]]*\])")
# As in "1.", "(2)" or "Step 3:", but not "1.5 cups". The number is in one of its two groups.
STEP_NUMBER = re.compile(
    r"(?i:step)\s*#?(\d{1,3})(?:\s*[.):](?!\d)\s*|\s*[-–—]\s*(?!\s*\d)|\s+|$)"
    r"|\(?(\d{1,3})(?:\.?\)(?:\s+|$|(?=[^\W\d]))|\.(?:\s+|$|(?=[^\W\d]))|(?::| [-–]) (?=[A-Z])|$)"
)
_IRREGULAR = {
    "leaves": "leaf",
    "loaves": "loaf",
    "halves": "half",
    "knives": "knife",
    "chilies": "chili",
    "chillies": "chili",
    "chilis": "chili",
    "chilli": "chili",
    "chiles": "chili",
    "chile": "chili",
    "cookies": "cookie",
    "brownies": "brownie",
    "smoothies": "smoothie",
    "veggies": "veggie",
    "quiches": "quiche",
    "kiwis": "kiwi",
    "molasses": "molasses",
}
_DOUBTFUL_ENDING = re.compile(r"(?:(?<=[cs]h)|(?<=ss)|(?<=.[oix]))e$|(?<=..u)se$")
_SPELLINGS = {"chilli": "chili", "yoghurt": "yogurt", "filet": "fillet", "gelatine": "gelatin"}


def fold(text: str) -> str:
    """Lower case, without accents."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFD", text.casefold())
    return "".join(char for char in decomposed if not unicodedata.combining(char))


def words(text: str) -> list[str]:
    """The folded words and numbers of a text."""
    return _WORD.findall(fold(text))


@lru_cache(maxsize=1 << 16)
def singular(word: str) -> str:
    """The usual singular of a folded English noun. A change moves titles between splits."""
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if len(word) <= 3 or not word.endswith("s") or word.endswith(("ss", "us", "is")):
        return word
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    if word.endswith(("oes", "ches", "shes", "sses", "xes")):
        return word[:-2]
    return word[:-1]


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    """What a folded noun shares with its plural and its other spellings. It may be no word.

    Spelling cannot tell "brioches" from "peaches", or "salamis" from "couscous", so the endings
    that are in doubt are cut from both forms.
    """
    word = _IRREGULAR.get(word, word)
    if len(word) > 3 and word.endswith("s") and not word.endswith("ss"):
        word = word[:-1]
    word = re.sub(r"(?<=..)(?<![aeou])y$", "i", _DOUBTFUL_ENDING.sub("", word))
    return _SPELLINGS.get(word, word)


def stems(text: str) -> tuple[str, ...]:
    """The words of a text with case, accents and plurals folded."""
    return tuple(map(stem, words(text)))


def inflections(phrase: str) -> set[str]:
    """A phrase as given, and with its last word in the singular and in the plural."""
    start, space, last = " ".join(fold(phrase).split()).rpartition(" ")
    one = singular(last)
    forms = {one, one + "s", one + "es", one.removesuffix("y") + "ies", *_IRREGULAR}
    forms |= {last.removesuffix("s"), re.sub("(?<=us)es$", "", last)}
    return {start + space + form for form in forms if stem(form) == stem(last)} | {
        start + space + last
    }


def without_brackets(text: str) -> str:
    """The text without its bracketed asides, nested ones included."""
    removed = 1
    while removed:
        text, removed = _BRACKETS.subn("", text)
    return text.strip()


class Separator(Enum):
    TITLE_START = "<TITLE_START>"
    TITLE_END = "<TITLE_END>"
    INGR_START = "<INGR_START>"
    INGR_NEXT = "<INGR_NEXT>"
    INGR_END = "<INGR_END>"
    INSTR_START = "<INSTR_START>"
    INSTR_NEXT = "<INSTR_NEXT>"
    INSTR_END = "<INSTR_END>"


# Separators and text stay apart up to the token ids, so no text can pose as a separator.
Piece = Separator | str


def prompt_pieces(title: str, ingredients: Sequence[str]) -> list[Piece]:
    return [
        Separator.TITLE_START,
        f" {title}",
        Separator.TITLE_END,
        Separator.INGR_START,
        *_listed(_plain(ingredients), Separator.INGR_NEXT),
        Separator.INGR_END,
        Separator.INSTR_START,
    ]


def instruction_pieces(instructions: Sequence[str]) -> list[Piece]:
    steps = [step.lower() for step in instructions]
    return [*_listed(steps, Separator.INSTR_NEXT), Separator.INSTR_END]


def planner_source(title: str, ingredients: Sequence[str]) -> str:
    return f"{title}. {', '.join(_plain(ingredients))}."


def _plain(ingredients: Sequence[str]) -> list[str]:
    """Lower case and no brackets, as the published checkpoints read ingredients."""
    return [(without_brackets(line) or line).lower() for line in ingredients]


def _listed(items: Sequence[str], between: Separator) -> list[Piece]:
    pieces: list[Piece] = []
    for item in items:
        pieces += [between, f" {item}"]
    return pieces[1:]
