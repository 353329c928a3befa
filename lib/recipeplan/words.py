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
    """A form that a folded English noun shares with its plural."""
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if len(word) <= 3 or not word.endswith("s") or word.endswith(("ss", "us", "is")):
        return word
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    if word.endswith(("oes", "ches", "shes", "sses", "xes")):
        return word[:-2]
    return word[:-1]


def inflections(phrase: str) -> set[str]:
    """A phrase as given, and with its last word in the singular and in the plural."""
    start, space, last = " ".join(fold(phrase).split()).rpartition(" ")
    stem = singular(last)
    forms = {stem + "s", stem + "es", stem.removesuffix("y") + "ies", *_IRREGULAR}
    forms = {last, stem, *(form for form in forms if singular(form) == stem)}
    forms.add(last + "es" if last == stem and last.endswith("s") else last)
    return {start + space + form for form in forms}


def singular_words(text: str) -> tuple[str, ...]:
    """The words of a text with case, accents and plurals folded."""
    return tuple(singular(word) for word in words(text))


def without_brackets(text: str) -> str:
    """The text without its bracketed asides, nested ones included."""
    removed = 1
    while removed:
        text, removed = _BRACKETS.subn("", text)
    return text.strip()
