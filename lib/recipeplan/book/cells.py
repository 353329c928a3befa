"""The cells of the book's tables: scores, differences, verdicts, stages and links."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

from recipeplan.metrics import statistics
from recipeplan.metrics.statistics import Claim, Contrast, Difference, Score, SignTest
from recipeplan.recipes.schema import Schema

_NUMBERED = re.compile(r"^(?:Table|Figure)s? (?=\d)")
_WORDS_KEPT = 8


def anchor(caption: str) -> str:
    """``tab-4-fine-tuned-gpt-2`` for "Table 4. Fine-tuned GPT-2". No heading has such a name."""
    prefix = "fig" if caption.startswith("Figure") else "tab"
    return slug(f"{prefix} {_NUMBERED.sub('', caption)}")


def slug(text: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", re.sub("['’]", "", text.lower()))[:_WORDS_KEPT])


_VERDICTS = {  # a class for its colour, and its symbol
    statistics.REPRODUCED: ("held", "✓"),
    statistics.SMALLER: ("smaller", "<"),
    statistics.CONTRADICTED: ("failed", "✗"),
    statistics.RULED_OUT: ("failed", "≠"),
    statistics.INCONCLUSIVE: ("open", "?"),
    statistics.NOT_TESTED: ("untested", "–"),
    statistics.NOT_AT_THIS_SCALE: ("untested", "–"),
}

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[*"}  # a row's end would take them
    | {character: f"${character}$" for character in "<>|"}
    | {"\\": r"$\backslash$", "~": r"$\sim$", "^": r"\^{}", "−": "$-$", "⁄": "/", "✓": r"$\surd$"}
    | {"α": r"$\alpha$", "τ": r"$\tau$", "μ": r"$\mu$", "≤": r"$\leq$", "≥": r"$\geq$"}
    | {"✗": r"$\times$", "≠": r"$\neq$", "●": r"$\bullet$", "◆": r"$\diamond$", "◇": r"$\circ$"}
)
_NOT_IN_LATEX = re.compile(
    r"[^ -~§°±·×¼½¾À-ÏÑ-Ýß-ïñ-ýÿ–—‘’“”…→†−⁄✓✗ατμ≤≥≠●◆◇]"
)  # its default fonts
_COLUMN, _PAGE = 40, 70  # characters across
_LINES = 30  # in a table that leaves room on its page for a long caption
_PACKAGES = r"\usepackage{array, booktabs, longtable}"
INTERVALS = "Small figures are 95% intervals."
BRACKETED = "Figures in brackets are 95% intervals."  # on paper
_PAIRED = "Tests are paired, and intervals and p are {} for the number of comparisons."
_REPORTED = "Figures marked “reported” are the paper’s, on its own corpus."
_OTHER = " † Another definition may have made that figure, so its size is not tested."


@dataclass(frozen=True)
class Cell:
    html: str
    text: str
    parts: Mapping[str, str] = field(default_factory=dict, hash=False)  # a CSV column each
    note: str = ""  # what the line under its table must say of it

    @property
    def with_interval(self) -> str:
        if "low" not in self.parts:
            return self.text
        return f"{self.text} ({self.parts['low']}, {self.parts['high']})"


def cell(value: Any, decimals: int = 1) -> Cell:
    if isinstance(value, Cell):
        return value
    if isinstance(value, Score) and not math.isnan(value.value):
        mean, low, high = (f"{x:z.{decimals}f}" for x in (value.value, value.low, value.high))
        between = " to " if value.low < 0 else "–"
        html = f"{mean} <small>{low}{between}{high}</small>"
        return Cell(html, mean, {"": mean, "low": low, "high": high}, INTERVALS)
    if isinstance(value, Difference):
        gap, low, high = (f"{x:+z.{decimals}f}" for x in (value.value, value.low, value.high))
        html = f"{gap} <small>{low} to {high}</small> <small>{escape(_p(value.p_value))}</small>"
        parts = {"": gap, "low": low, "high": high, "p": f"{value.p_value:.3g}"}
        note = _PAIRED.format("corrected" if value.tests > 1 else "not corrected")
        return Cell(html, f"{gap}, {_p(value.p_value)}", parts, note)
    if isinstance(value, SignTest):
        counts, p = f"{value.higher} to {value.lower}", _p(value.p_value)
        parts = {"": str(value.higher), "against": str(value.lower), "p": f"{value.p_value:.3g}"}
        return Cell(f"{counts} <small>{escape(p)}</small>", f"{counts}, {p}", parts)
    if isinstance(value, int | float):
        places = 0 if isinstance(value, int) else decimals
        return Cell(f"{value:z,.{places}f}", f"{value:z.{places}f}")
    if value is None or isinstance(value, Score):
        return Cell("–", "")
    return Cell(escape(str(value)), str(value))


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def reported(value: float | str | None, decimals: int = 1, comparable: bool = True) -> Cell | None:
    """A paper's figure, set apart from ours."""
    if value is None:
        return None
    shown, note = cell(value, decimals), "reported" if comparable else "reported†"
    html = f"<em>{shown.html}</em> <small>{note}</small>"
    return Cell(
        html,
        f"{shown.text} ({note})",
        {"": shown.text, "note": note},
        _REPORTED + _OTHER * (not comparable),
    )


def verdict(text: str) -> Cell:
    """With its colour and its symbol."""
    style, symbol = _VERDICTS[text]
    mark = f'<span aria-hidden="true">{escape(symbol)}</span>'
    return Cell(f'<span class="verdict {style}">{mark} {escape(text)}</span>', text)


def link(text: str, target: str) -> Cell:
    return Cell(f'<a href="{escape(target)}">{escape(text)}</a>', text)


def stage_chips(stages: Sequence[str], schema: Schema) -> Cell:
    chips = (
        f'<span class="stage" style="border-color:{escape(schema.colours[stage])}">'
        f"{escape(stage)}</span>"
        for stage in stages
    )
    return Cell(" ".join(chips), ", ".join(stages))


def as_csv(head: Sequence[str], rows: Sequence[Sequence[Cell]], source: str) -> str:
    """One number in a cell: the ends of an interval, and p, get columns of their own."""
    columns = []
    for name, *cells in zip(head, *rows, strict=True):
        values = [one.parts or {"": one.text} for one in cells]
        for part in dict.fromkeys(part for value in values for part in value):
            heading = f"{name}, {part}" if part else name
            columns.append([heading, *(value.get(part, "") for value in values)])
    stream = io.StringIO()
    lines = zip(*columns, ["Source", *[source] * len(rows)], strict=True)
    csv.writer(stream).writerows(map(_not_a_formula, line) for line in lines)
    return stream.getvalue()


def _not_a_formula(text: str) -> str:
    if re.fullmatch(r"[-+][\d.]+", text):
        return text.removeprefix("+")
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) else text


def as_latex(head: Sequence[str], rows: Sequence[Sequence[Cell]], caption: str, source: str) -> str:
    """With a label. A wide table spans both columns and wraps, and a long one runs over pages."""
    import pandas as pd

    texts = [[one.with_interval for one in row] for row in rows]
    columns = list(zip(head, *texts, strict=True))
    width = sum(max(map(len, column)) + 2 for column in columns)
    is_long = sum(1 + sum(map(len, row)) // _COLUMN * (width > _PAGE) for row in texts) > _LINES
    style = pd.DataFrame(texts, columns=list(head)).style.hide()
    style.format(_latex).format_index(_latex, axis="columns")
    style.set_table_styles([{"selector": "small", "props": ":"}] * (not is_long))
    # LaTeX numbers the table itself, and the file has brackets where the page has small type.
    title = re.sub(r"^(?=Tables? \d)", "The paper’s ", re.sub(r"(?<![.?])$", ".", caption))
    table = style.to_latex(
        environment="longtable" if is_long else "table*" if width > _COLUMN else "table",
        column_format=_wrapping(columns) if width > _PAGE else "l" * len(columns),
        caption=_latex(f"{title} {source.replace(INTERVALS, BRACKETED)}"),
        label=anchor(caption).encode("ascii", "ignore").decode(),
        position_float=None if is_long else "centering",
        hrules=True,
    )
    return f"% Needs {_PACKAGES}\n{table}"


def as_document(table: str) -> str:
    """A table of `as_latex`, in a file that compiles as it is."""
    start = rf"\documentclass{{article}}{_PACKAGES}\begin{{document}}\small"
    return f"{start}\n\n{table}\n\\end{{document}}\n"


def _wrapping(columns: Sequence[Sequence[str]]) -> str:
    """Each column has room for its longest word, and more if its cells are long."""
    needs = []
    for column in columns:
        word = max(map(len, " ".join(column).split(" ")))
        needs.append(word + 3 + min(max(map(len, column)), _PAGE) / 6)
    wrapped = r">{{\raggedright\arraybackslash}}p{{\dimexpr {:.3f}\linewidth-2\tabcolsep}}"
    return "".join(wrapped.format(0.99 * need / sum(needs)) for need in needs)


def _latex(text: str) -> str:
    """A character that LaTeX lacks loses its accents, or else is named by its code point."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    text = _NOT_IN_LATEX.sub(lambda found: unicodedata.normalize("NFKD", found[0]), text)
    text = "".join(character for character in text if not unicodedata.combining(character))
    return _NOT_IN_LATEX.sub(lambda found: f"(U+{ord(found[0]):04X})", text).translate(_LATEX)


def comparison(one: Contrast) -> dict[str, Any]:
    """Our difference beside the paper's."""
    found: dict[str, Any] = {"Ours": cell(one.difference, one.decimals)}
    if one.reported is not None:
        found["The paper's"] = reported(f"{one.reported:+z.{one.decimals}f}", 0, one.comparable)
    return found


def marked(one: Contrast) -> Cell:
    """Our difference, after its verdict's symbol."""
    found, (style, symbol) = cell(one.difference, one.decimals), _VERDICTS[one.verdict]
    mark = f'<span class="verdict {style}" title="{one.verdict}">{escape(symbol)}</span>'
    parts = {"": "", **found.parts, "verdict": one.verdict}
    legend = f"{symbol} is “{one.verdict.lower()}”."
    text = f"{symbol} {one.verdict}: {found.text}".removesuffix(": ")
    return Cell(f"{mark} {found.html}", text, parts, f"{found.note} {legend}".strip())


def claim_row(claim: Claim) -> dict[str, Any]:
    """Its verdict, and the comparison that decided it."""
    one = claim.deciding
    found = {"Verdict": verdict(claim.verdict), "Decided by": one.name if one else claim.lacks}
    return found | comparison(one) if one else found


def picture(one: Contrast | None) -> Cell:
    """Our difference with its interval, and the paper's. Right of the line is for the claim."""
    if not (one and (gap := one.difference)):
        return Cell("", "")
    sign = -1 if one.lower else 1
    ends = sorted([sign * gap.low, sign * gap.high])
    values = [0, sign * gap.value, *ends, sign * (one.reported or 0)]
    scale = 120 / (max(values) - min(values))
    zero, ours, low, high, paper = (round(10 + scale * (v - min(values)), 1) for v in values)
    marks = f'<path class="zero" d="M{zero} 0v32"/><path class="ours" d="M{low} 10H{high}"/>'
    marks += f'<circle class="ours" cx="{ours}" cy="10" r="3.5"/>'
    if one.reported is not None:
        fill = "" if one.comparable else ' fill="none"'
        marks += f'<path class="paper"{fill} d="M{paper} 18l5 5-5 5-5-5z"/>'
    return Cell(f'<svg class="picture" viewBox="0 0 140 32" aria-hidden="true">{marks}</svg>', "")
