"""Amounts in a schema's own units, and the technical names that come with them."""

import re
from functools import cache

_NUMBER = r"(?:\d+(?:[.,/]\d+)*|\.\d+)"
_POWER = r"(?:\s*[x×]\s*10(?:\^?-?\d+|[⁰¹²³⁴-⁹⁻]+)|e-?\d+)"
_AMOUNT = rf"[~≈<>≥≤]?(?>{_NUMBER}{_POWER}?)(?:\s*(?:[-–]|to)\s*{_NUMBER})?"
# "LB broth" has no pounds in it, and "2-propanol", "16S rRNA" and "5' adapter" have no count.
_OPENS_AS_A_NAME = re.compile(
    r"[A-Z]{2}|[A-Z]\. [a-z]|\(\w+\)\w|\d[\d,]*(?:-[^\W\d]|[A-Z'′’]|(?:st|nd|rd|th)\b)"
)
# As in "E. coli", "1,4-dioxane", "phenol:chloroform" and "(NH4)2SO4".
_INSIDE_A_NAME = re.compile(r"\b[A-Z]\.(?= [a-z])|(?<=\w)[:–](?=\w)|,(?=\d+-)|\(\w+\)(?=\w)")
# Private-use characters hide those from the rules for food, until the name has been found.
_MARKS, _STAND_INS, _GUARD = ".,:–()", "\ue000\ue001\ue002\ue003\ue004\ue005", "\ue006"
_HIDE, _SHOW = str.maketrans(_MARKS, _STAND_INS), str.maketrans(_STAND_INS, _MARKS, _GUARD)


def take_out(line: str, units: tuple[str, ...]) -> tuple[str, str]:
    """A line's measures, wherever they stand, and the rest. Pass its name to `restored`."""
    pattern = _pattern(units)
    rest = " ".join(re.sub("[“”]", "", pattern.sub(" ", line)).split())
    rest = re.sub(r"^(?:[\s,;:\"]|of\b|\([\s,;]*\))+", "", rest)
    if not re.search(r"\w", rest):
        return "", _GUARD + line
    guard = _GUARD if _OPENS_AS_A_NAME.match(rest) else ""
    hidden = _INSIDE_A_NAME.sub(lambda match: match[0].translate(_HIDE), rest)
    return " ".join(pattern.findall(line)), guard + hidden


def restored(name: str) -> str:
    return name.translate(_SHOW)


@cache
def _pattern(units: tuple[str, ...]) -> re.Pattern[str]:
    """As "5-10 mg/ml", "70% (v/v)", "2 x 10^6" or "1:500". In "pH #", the number is at the "#"."""
    escaped = [re.escape(one).replace(r"\ ", r"\s*") for one in sorted(units, key=len)[::-1]]
    unit = f"(?:{'|'.join(one for one in escaped if '#' not in one) or '(?!)'})"
    forms = [
        *(one.replace(r"\#", _AMOUNT) for one in escaped if "#" in one),
        rf"{_AMOUNT}\s*{unit}(?:\s*/\s*{unit}|\s*\([vw]/[vw]\)|\s*[vw]/[vw])*",
        rf"{_NUMBER}(?:{_POWER}|(?::{_NUMBER})+)",
    ]
    return re.compile(rf"(?<![\w.-])(?:{'|'.join(forms)})(?:(?<=\W)|(?![\w-]))", re.IGNORECASE)
