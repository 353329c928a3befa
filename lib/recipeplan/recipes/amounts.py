"""The amounts that a text states, as in "1½ cups of cold water"."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from recipeplan.recipes.words import stem

_FRACTION = re.compile("[¼-¾⅐-⅞]")
_AMOUNT = re.compile(
    r"(?<![\w.,/:])(?:(?P<whole>\d+(?:\.\d+)?) ?)??(?:(?P<above>\d+)/(?P<below>[1-9]\d*))?"
    r"(?<=\d) ?(?P<unit>[^\W\d]+)"
)
_PHRASE = re.compile(r"\.?(?: \([^()]*\))? (?:of )?(?:the )?([^\d,.;()]*)")
_PHRASE_END = re.compile(r" (?:and|or|in|into|to|with|for|over|on|until|per)\b")


class Amount(NamedTuple):
    value: float
    unit: str  # the stem of the word after the number
    of: str  # the phrase after that


def amounts(text: str) -> Iterator[Amount]:
    """A range counts as its upper end."""
    text = _FRACTION.sub(lambda sign: " " + unicodedata.normalize("NFKC", sign[0]), text.lower())
    text = " ".join(text.replace("⁄", "/").split())
    for found in _AMOUNT.finditer(text):
        value = float(found["whole"] or 0) + int(found["above"] or 0) / int(found["below"] or 1)
        phrase = _PHRASE.match(text, found.end())
        yield Amount(value, stem(found["unit"]), _PHRASE_END.split(phrase[1])[0] if phrase else "")
