"""What a chapter prints: paragraphs, tables, figures and the lines under them. All is escaped."""

import io
import os
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from IPython.display import HTML, display

from recipeplan.book.cells import Cell, anchor, as_csv, as_document, as_latex, cell
from recipeplan.settings import BUILDING, PROFILES, ROOT, SPEED_SETTINGS
from recipeplan.store.results import Results

OURS, OTHER = "#0072B2", "#999999"
SAME, DIFFERENT = "✓ The cell and the library give the same", "≠ The cell and the library now give"
_STYLE = ROOT / "chapters" / "_static" / "book.css"
SITE_ADDRESS = "RECIPEPLAN_SITE"  # the variable that holds the published chapters', on Colab
_WIDTH, _ON_A_PHONE = 7.0, 3.8  # inches
_IN_A_CELL = 8  # points, for text among the data
_SHADES = {"vmin": 0, "vmax": 1, "cmap": "Blues", "cbar": False}
_CHANGES_NAMED = 3


def show(html: str) -> None:
    """For HTML whose text is escaped already."""
    if BUILDING not in os.environ and _STYLE.exists():  # JupyterLab and Colab load no style of ours
        site = os.environ.get(SITE_ADDRESS)
        link = rf'href="{site}\1.html' if site else r'href="\1.md'
        html = re.sub(r'href="([\w-]+)\.html', link, html)
        html += f"<style>{_STYLE.read_text(encoding='utf-8')}</style>"
    # In JupyterLab, MathJax would otherwise typeset the text between two dollar signs.
    display(HTML(f'<div class="shown tex2jax_ignore mathjax_ignore">{html}</div>'))


def say(text: str) -> None:
    """A paragraph whose words or numbers were computed."""
    show(f'<p class="finding">{escape(text)}</p>')


def check(ours: object, library: object, what: str) -> None:
    """It does not raise, since a reader who has changed the cell wants to see the rest."""
    if ours == library:
        said = f"{SAME} {what}."
    else:
        said = f"{DIFFERENT} different {what}. That is to be expected if you have changed the cell."
    show(f'<p class="finding site">{escape(said)}</p>')


def table(
    rows: Mapping[Any, Mapping[str, Any]], caption: str, source: str, corner: str = ""
) -> None:
    """``source`` says what made the numbers. Each kind of cell adds its own note to that."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    cells = [[cell(name), *map(cell, map(row.get, columns))] for name, row in rows.items()]
    names = [corner, *columns]
    head = "".join(f'<th scope="col">{escape(name)}</th>' for name in names)
    body = "".join(_row(names, row) for row in cells)
    html = f'<table class="result"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
    said = " ".join(one.note for row in cells for one in row if one.note)
    notes = dict.fromkeys(filter(None, re.split(r"(?<=\.) ", said)))  # each sentence once
    html = f'<div class="result-scroll" tabindex="0">{html}</div>'
    show_result(html, names, cells, caption, " ".join([source, *notes]))


def _row(names: Sequence[str], cells: Sequence[Cell]) -> str:
    """Each cell carries its column's name, which a phone shows in place of the header."""
    first, *rest = cells
    labelled = zip(map(escape, names[1:]), rest, strict=True)
    values = "".join(f'<td data-column="{name}">{one.html}</td>' for name, one in labelled)
    return f'<tr><th scope="row">{first.html}</th>{values}</tr>'


def show_result(
    html: str, head: Sequence[str], rows: Sequence[Sequence[Cell]], caption: str, source: str
) -> None:
    """With the rows as downloads, less any column that has no text."""
    kept = [n for n in range(len(head)) if not n or any(row[n].text for row in rows)]
    head, rows = [head[n] for n in kept], [[row[n] for n in kept] for row in rows]
    sheet = download(f"{anchor(caption)}.csv", "\ufeff" + as_csv(head, rows, source), "CSV")
    document = as_document(as_latex(head, rows, caption, source))
    latex = download(f"{anchor(caption)}.tex", document, "LaTeX")
    _captioned(html, caption, f"{escape(source)} {sheet.html} {latex.html}")


def download(name: str, text: str, label: str = "") -> Cell:
    """A link that saves a text as a file, and needs no server."""
    address = f"data:application/octet-stream,{quote(text)}"
    return Cell(f'<a download="{escape(name)}" href="{address}">{escape(label or name)}</a>', name)


def _captioned(html: str, caption: str, under: str) -> None:
    name = anchor(caption)
    link = f'<a class="headerlink" href="#{name}" title="Link to this result">#</a>'
    above = f'<p id="{name}" class="result-caption">{escape(caption)}{link}</p>'
    show(f'{above}{html}<p class="result-source">{under}</p>')


@contextmanager
def figure(
    caption: str, source: str, height: float = 3.0, panels: str = "A", **options: Any
) -> Iterator[Any]:
    """Axes in the book's style, which are shown when the block ends.

    Several ``panels``, such as "AB" or "AA;BC", give a list of them.
    """
    import seaborn as sns
    from matplotlib import rcdefaults
    from matplotlib.figure import Figure

    rcdefaults()  # in place of a reader's own style
    # A dollar sign in a title or a token is text, not mathematics.
    sns.set_theme("paper", "whitegrid", font_scale=1.1, rc={"text.parse_math": False})
    canvas = Figure((_WIDTH, height), layout="constrained")
    axes = list(canvas.subplot_mosaic(panels, **options).values())
    yield axes if len(axes) > 1 else axes[0]
    wide = f'<img class="result" alt="{escape(caption)}" src="{_drawn(canvas)}">'
    # Shrunk to a phone, its text could not be read. So it is drawn again, a panel to a row.
    rows = canvas.add_gridspec(len(axes))
    for row, panel in enumerate(axes):
        panel.set_subplotspec(rows[row])
        for text in panel.texts:
            text.set_fontsize(_IN_A_CELL)
    canvas.set_size_inches(_ON_A_PHONE, height * len(axes) / len(panels.split(";")))
    narrow = f'<source media="(max-width: 600px)" srcset="{_drawn(canvas)}">'
    _captioned(f"<picture>{narrow}{wide}</picture>", caption, escape(source))


def _drawn(canvas: Any) -> str:
    canvas.savefig(picture := io.BytesIO(), format="png", dpi=200)
    return f"data:image/png;base64,{b64encode(picture.getvalue()).decode()}"


def stage_grid(axes: Any, values: Any, stages: Sequence[str], columns: Sequence[object]) -> None:
    """Shades each stage's probability, ``values[column][stage]``, and outlines the likeliest."""
    import seaborn as sns
    from matplotlib.patches import Rectangle

    labels = {"xticklabels": list(columns), "yticklabels": list(stages)}
    numbers = {"annot": len(columns) <= 10, "fmt": ".2f", "annot_kws": {"size": _IN_A_CELL}}
    sns.heatmap(list(zip(*values, strict=True)), ax=axes, **labels, **numbers, **_SHADES)
    for column, own in enumerate(values):
        corner = column, own.index(max(own))
        axes.add_patch(Rectangle(corner, 1, 1, fill=False, ec="#D55E00", lw=2, clip_on=False))
    axes.tick_params("y", rotation=0)
    axes.tick_params("x", rotation=45 * any(len(str(name)) > 2 for name in columns))


def source(results: Results, sample: str) -> str:
    """The line under a table or a figure: whose results it shows, and on which recipes."""
    return f"{whose(results, _CHANGES_NAMED)}; {results.about['corpus']['name']}; {sample}."


def whose(results: Results, changes_named: int | None = None) -> str:
    """The study, or a run with its changes to a profile. A path gives only its last part."""
    if results.is_ours:
        return "The study"
    settings, usual = results.settings.flat(), PROFILES[results.settings.profile].flat()
    changes = [
        f"{name}={Path(value).name if name.endswith(('.base', 'schema')) else value}"
        for name, value in settings.items()
        if value != usual[name] and name not in SPEED_SETTINGS
    ]
    if changes_named and (more := changes[changes_named:]):
        changes[changes_named:] = [f"and {len(more)} more"]
    changed = f" with {', '.join(changes)}" if changes else ""
    is_toy = any(value for name, value in settings.items() if name.endswith(".tiny"))
    return f"{'Toy result. ' * is_toy}Your run: profile {results.settings.profile}{changed}"


def departures(results: Results) -> str:
    """How their Table 4 was not made as Liu et al.'s was."""
    s = results.settings
    kinds = {
        "pretrained models learn LoRA adapters": s.generator.lora_rank,
        f"no {s.no_repeat}-gram of words may come twice": s.no_repeat,
        "near-copies of training recipes are not scored": s.deduplicate,
    }
    found = [text for text, applies in kinds.items() if applies]
    return f"Unlike in the paper, {'; '.join(found)}." if found else ""
