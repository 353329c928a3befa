"""HTML for notebooks. Every piece of text is escaped on its way in."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from IPython.display import HTML, display

from recipeplan.metrics.score import Score
from recipeplan.stages import Schema


class Markup(str):
    """HTML that this module made, and that needs no more escaping."""


def say(text: str, kind: str = "finding") -> None:
    """A paragraph whose words or numbers were computed."""
    _show(f'<p class="{kind}">{escape(text)}</p>')


def table(
    rows: Mapping[Any, Mapping[str, Any]], caption: str, source: str, corner: str = ""
) -> None:
    """``source`` says which profile, data and sample made the numbers."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    head = "".join(f'<th scope="col">{escape(name)}</th>' for name in [corner, *columns])
    body = "".join(
        f'<tr><th scope="row">{cell(name)}</th>'
        + "".join(f"<td>{cell(row.get(column))}</td>" for column in columns)
        + "</tr>"
        for name, row in rows.items()
    )
    _show(
        f'<p class="result-caption">{escape(caption)}</p><div class="result-scroll" tabindex="0">'
        f'<table class="result"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'
        f'<p class="result-source">{escape(source)}</p>'
    )


def cell(value: Any) -> str:
    if isinstance(value, Markup):
        return value
    if isinstance(value, Score):
        return f"{value.value:.1f} <small>{value.low:.1f}–{value.high:.1f}</small>"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.1f}"
    return "–" if value is None else escape(str(value))


def printed(value: float | None) -> Markup | None:
    """A paper's figure, set apart from ours."""
    return None if value is None else Markup(f"<em>{value:.1f}</em> <small>printed</small>")


def stage_chips(stages: Sequence[str], schema: Schema) -> Markup:
    return Markup(
        " ".join(
            f'<span class="stage" style="border-color:{escape(schema.colours[stage])}">'
            f"{escape(stage)}</span>"
            for stage in stages
        )
    )


def steps_table(
    steps: Sequence[str],
    stages: Sequence[str],
    plan: Sequence[str],
    schema: Schema,
    caption: str,
    source: str,
) -> None:
    """A recipe, with each step's planned and tagged stage."""
    rows = {
        number + 1: {
            "Instruction": steps[number] if number < len(steps) else None,
            "Planned": stage_chips(plan[number : number + 1], schema),
            "Tagged": stage_chips(stages[number : number + 1], schema),
        }
        for number in range(max(len(steps), len(plan)))
    }
    table(rows, caption, source, "Step")


def _show(html: str) -> None:
    # In JupyterLab, MathJax would otherwise typeset the text between two dollar signs.
    display(HTML(f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'))
