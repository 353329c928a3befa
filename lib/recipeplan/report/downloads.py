"""A table as CSV, with the line that says which run made it."""

import csv
import io
import re
from collections.abc import Sequence

from recipeplan.report.cells import Cell


def as_csv(head: Sequence[str], rows: Sequence[Sequence[Cell]], source: str) -> str:
    """An interval gets columns of its own."""
    columns: list[list[str]] = []
    for name, *cells in zip(head, *rows, strict=True):
        columns.append([name, *(one.text for one in cells)])
        if any(one.interval for one in cells):
            ends = [(f"{name}, low", f"{name}, high"), *(one.interval or ("", "") for one in cells)]
            columns += map(list, zip(*ends, strict=True))
    stream = io.StringIO()
    lines = zip(*columns, ["Source", *[source] * len(rows)], strict=True)
    csv.writer(stream).writerows(map(_not_a_formula, line) for line in lines)
    return stream.getvalue()


def _not_a_formula(text: str) -> str:
    is_risky = text.lstrip().startswith(tuple("=+-@")) and not re.fullmatch(r"-[\d.]+", text)
    return f"'{text}" if is_risky else text
