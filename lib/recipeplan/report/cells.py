"""One value of a table, as HTML and as plain text. Every piece of text is escaped on its way in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from recipeplan.metrics.score import Score
from recipeplan.metrics.statistics import Difference, SignTest
from recipeplan.metrics.verdicts import (
    CONTRADICTED,
    INCONCLUSIVE,
    NOT_AT_THIS_SCALE,
    NOT_TESTED,
    REPRODUCED,
    SMALLER,
)
from recipeplan.recipes.schema import Schema

_VERDICTS = {  # a class for its colour, and its symbol
    REPRODUCED: ("held", "✓"),
    SMALLER: ("smaller", "<"),
    CONTRADICTED: ("failed", "✗"),
    INCONCLUSIVE: ("open", "?"),
    NOT_TESTED: ("untested", "–"),
    NOT_AT_THIS_SCALE: ("untested", "–"),
}


@dataclass(frozen=True)
class Cell:
    html: str
    text: str
    interval: tuple[str, str] | None = None


def cell(value: Any, decimals: int = 1) -> Cell:
    if isinstance(value, Cell):
        return value
    if isinstance(value, Score) and not math.isnan(value.value):
        mean, low, high = (f"{x:.{decimals}f}" for x in (value.value, value.low, value.high))
        between = " to " if value.low < 0 else "–"
        return Cell(f"{mean} <small>{low}{between}{high}</small>", mean, (low, high))
    if isinstance(value, Difference):
        gap, low, high = (f"{x:+.{decimals}f}" for x in (value.value, value.low, value.high))
        html = f"{gap} <small>{low} to {high}</small> <small>{escape(_p(value.p_value))}</small>"
        return Cell(html, f"{gap}, {_p(value.p_value)}", (low, high))
    if isinstance(value, SignTest):
        return cell(f"{value.higher} to {value.lower}, {_p(value.p_value)}")
    if isinstance(value, int | float):
        places = 0 if isinstance(value, int) else decimals
        return Cell(f"{value:,.{places}f}", f"{value:.{places}f}")
    if value is None or isinstance(value, Score):
        return Cell("–", "")
    return Cell(escape(str(value)), str(value))


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def reported(value: float | str | None, decimals: int = 1, note: str = "reported") -> Cell | None:
    """A paper's figure, set apart from ours."""
    if value is None:
        return None
    shown = cell(value, decimals)
    return Cell(f"<em>{shown.html}</em> <small>{note}</small>", f"{shown.text} ({note})")


def verdict(kind: str, text: str = "") -> Cell:
    """A verdict with its colour and its symbol, in other words if ``text`` gives some."""
    (style, symbol), text = _VERDICTS[kind], text or kind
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
