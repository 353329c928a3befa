"""Plain text from a value that may hold HTML."""

import html
import math
import re
import unicodedata
from html.entities import html5
from typing import Any

from recipeplan.corpora.records import BadRecord, check_length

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
_HEADING = re.compile(rf"<h[1-6]{_REST}(.{{0,200}}?)</h[1-6]>", re.IGNORECASE | re.DOTALL)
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
    text = _HEADING.sub(r"<br>## \1<br>", _APART.sub(" ", _HIDDEN.sub("", text)))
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
