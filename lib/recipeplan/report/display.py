"""Paragraphs and tables for notebooks. Every piece of text is escaped on its way in."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any
from urllib.parse import quote

from IPython.display import HTML, display

from recipeplan.recipes.schema import Schema
from recipeplan.recipes.words import words
from recipeplan.report.cells import Cell, as_csv, as_latex, cell, stage_chips


def say(text: str, kind: str = "finding") -> None:
    """A paragraph whose words or numbers were computed."""
    show(f'<p class="{kind}">{escape(text)}</p>')


def table(
    rows: Mapping[Any, Mapping[str, Any]], caption: str, source: str, corner: str = ""
) -> None:
    """``source`` says which profile, data and sample made the numbers."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    cells = [[cell(name), *map(cell, map(row.get, columns))] for name, row in rows.items()]
    names = [corner, *columns]
    head = "".join(f'<th scope="col">{escape(name)}</th>' for name in names)
    body = "".join(_row(names, row) for row in cells)
    html = f'<table class="result"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
    html = f'<div class="result-scroll" tabindex="0">{html}</div>'
    show_result(html, names, cells, caption, source)


def show_result(
    html: str, head: Sequence[str], rows: Sequence[Sequence[Cell]], caption: str, source: str
) -> None:
    """Between its caption and its source, with the same rows as downloads."""
    name = "-".join(words(caption)[:8])
    downloads = [
        download_link("CSV", f"{name}.csv", "\ufeff" + as_csv(head, rows, source)),
        download_link("LaTeX", f"{name}.tex", as_latex(head, rows, caption, source)),
    ]
    show(
        f'<p class="result-caption">{escape(caption)}</p>{html}'
        f'<p class="result-source">{escape(source)} {" · ".join(downloads)}</p>'
    )


def _row(names: Sequence[str], cells: Sequence[Cell]) -> str:
    """Each cell carries its column's name, which a phone shows in place of the header."""
    first, *rest = cells
    labelled = zip(map(escape, names[1:]), rest, strict=True)
    values = "".join(f'<td data-column="{name}">{one.html}</td>' for name, one in labelled)
    return f'<tr><th scope="row">{first.html}</th>{values}</tr>'


def download_link(label: str, name: str, text: str) -> str:
    address = f"data:application/octet-stream,{quote(text)}"
    return f'<a download="{escape(name)}" href="{address}">{label}</a>'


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


def show(html: str) -> None:
    """For HTML whose text is escaped already."""
    # In JupyterLab, MathJax would otherwise typeset the text between two dollar signs.
    display(HTML(f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'))
