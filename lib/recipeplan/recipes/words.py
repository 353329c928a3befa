"""Word-level normal forms, shared by titles, ingredient names and verbs."""

import re
import unicodedata
from functools import lru_cache

_WORD = re.compile(r"[^\W_]+")
_BRACKETS = re.compile(r"\s*(\([^()]*\)|\[[^\[\]]*\])")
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
