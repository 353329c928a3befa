"""A table as CSV and as LaTeX. Each carries the line that says which run made it."""

import csv
import io
import re
from collections.abc import Sequence

from recipeplan.report.cells import Cell

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "α": r"$\alpha$",
    "τ": r"$\tau$",
    "\n": " ",
}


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


def as_latex(head: Sequence[str], rows: Sequence[Sequence[Cell]], caption: str, source: str) -> str:
    def line(texts: Sequence[str]) -> str:
        return " & ".join(map(_latex, texts)) + r" \\"

    def text(one: Cell) -> str:
        return f"{one.text} ({', '.join(one.interval)})" if one.interval else one.text

    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        rf"\caption{{{_latex(caption)}. {_latex(source)}}}",
        rf"\begin{{tabular}}{{{'l' * len(head)}}}",
        r"\toprule",
        line(head),
        r"\midrule",
        *(line(list(map(text, row))) for row in rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _latex(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))
