"""The names by which a link reaches a table, a figure or a dish."""

import re
from collections.abc import Container
from itertools import count

_NUMBERED = re.compile(r"^(?:The paper['’]s )?((?:Table|Figure)s? \d+)")
_WORDS_KEPT = 8


def paper_number(caption: str) -> str:
    """Such as "Table 4", if the caption starts with one."""
    return found[1] if (found := _NUMBERED.match(caption)) else ""


def anchor(caption: str, prefix: str = "tab") -> str:
    """``tab-4-fine-tuned-gpt-2`` for "Table 4. Fine-tuned GPT-2". No heading has such a name."""
    return slug(f"{prefix} {_NUMBERED.sub(lambda found: found[1].split()[1], caption)}")


def slug(text: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", re.sub("['’]", "", text.lower()))[:_WORDS_KEPT])


def unused(name: str, taken: Container[str]) -> str:
    names = (f"{name}-{n}" if n > 1 else name for n in count(1))
    return next(one for one in names if one not in taken)
