"""A table as LaTeX that pdfLaTeX compiles, and that fits a page."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence

from recipeplan.report.cells import Cell

_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[*"},  # a row's end would take them
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\N{NO-BREAK SPACE}": "~",
    "\N{FRACTION SLASH}": "/",
    "α": r"$\alpha$",
    "τ": r"$\tau$",
    "μ": r"$\mu$",
    "−": "$-$",
    "×": r"$\times$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "→": r"$\to$",
    "✓": r"$\surd$",
}
_KNOWN = re.compile(r"[ -~§°±·¼½¾À-ÏÑ-Ýß-ïñ-ýÿ–—‘’“”…]")  # to LaTeX's default fonts
_LINE = 100  # characters in a line of the file
_ROW = 84  # characters across a page, with two between columns
_EMS_A_CHARACTER = 0.52


def as_latex(head: Sequence[str], rows: Sequence[Sequence[Cell]], caption: str, source: str) -> str:
    """Long cells wrap. A table that is still too wide or too tall is scaled down."""
    texts = [list(head), *([_with_interval(one) for one in row] for row in rows)]
    first, *rest = (" & ".join(map(_escaped, row)) + r" \\" for row in texts)
    lines = [
        r"% Needs \usepackage{array, booktabs, graphicx}",
        r"\begin{table}",
        r"\centering\small\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{_escaped(_caption(caption, source))}}}",
        r"\resizebox*{!}{\ifdim\totalheight>.75\textheight .75\textheight\else\totalheight\fi}{%",
        r"\resizebox{\ifdim\width>\linewidth \linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{' '.join(_columns(texts))}}}",
        r"\toprule",
        first,
        r"\midrule",
        *rest,
        r"\bottomrule",
        r"\end{tabular}}}",
        r"\end{table}",
    ]
    wrapper = textwrap.TextWrapper(
        _LINE, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(map(wrapper.fill, lines)) + "\n"


def _with_interval(one: Cell) -> str:
    if not one.interval:
        return one.text
    return "{} ({},\N{NO-BREAK SPACE}{})".format(one.text, *one.interval)


def _caption(caption: str, source: str) -> str:
    """LaTeX numbers the table itself, and the file has brackets where the page has small type."""
    caption = caption.rstrip(".")
    if found := re.fullmatch(r"(Table \d+)[.,:] (.+)", caption):
        caption = f"{found[2][0].upper()}{found[2][1:]} (the paper’s {found[1]})"
    elif re.match(r"Tables? \d", caption):
        caption = f"The paper’s {caption}"
    stop = "" if caption.endswith("?") else "."
    return f"{caption}{stop} {source.replace('Small figures', 'Figures in brackets')}"


def _columns(texts: Sequence[Sequence[str]]) -> list[str]:
    """The widest columns wrap, at the greatest width that lets a row fit."""
    columns = list(zip(*texts, strict=True))
    whole = [max(map(len, column)) for column in columns]
    least = [max(map(len, " ".join(column).split(" "))) for column in columns]
    for cap in range(_ROW, 0, -1):
        widths = [max(word, min(cap, line)) for word, line in zip(least, whole, strict=True)]
        if sum(widths) + 2 * len(widths) <= _ROW:
            break
    wrapped = r">{{\raggedright\arraybackslash}}p{{{:.1f}em}}"
    return [
        "l" if width == line else wrapped.format((width + 1) * _EMS_A_CHARACTER)
        for width, line in zip(widths, whole, strict=True)
    ]


def _escaped(text: str) -> str:
    return "".join(map(_character, unicodedata.normalize("NFC", text)))


def _character(character: str) -> str:
    """One that LaTeX lacks loses its accents, or else is named by its code point."""
    if character in _ESCAPES or _KNOWN.match(character):
        return _ESCAPES.get(character, character)
    if character.isspace():
        return " "
    parts = unicodedata.normalize("NFKD", character)
    if parts == character:
        return f"(U+{ord(character):04X})"
    return "".join(_character(part) for part in parts if not unicodedata.combining(part))
