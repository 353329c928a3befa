"""A list that JSON, Python, NumPy or R wrote into one cell."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from recipeplan.corpora.records import BadRecord

QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""", re.DOTALL)
_MISSING = ("None", "null", "nan", "NaN", "NA", "<NA>")
_EMPTY = {*_MISSING, "character(0)"}
_SURELY = re.compile(
    rf"""(?:(?:array\(|list\()?\[|c\()\s*(?:u?["']|[{{\[\])]|np\.|(?:{"|".join(_MISSING)})\b)"""
    r"|\[[^\[\]]*,[^\[\]]*\]$"
)
_PERHAPS = re.compile(r"""[({]\s*["']""")  # prose can start so too
_TOKEN = re.compile(rf"u?(?:{QUOTED.pattern})|dtype=[^)]*|<NA>|[\w.]+|\S", re.DOTALL)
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
    tokens = _TOKEN.findall(cell)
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
