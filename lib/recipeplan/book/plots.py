"""The book's figures, and the pieces that the method's pages share."""

import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from recipeplan.book.cells import Cell
from recipeplan.book.display import download_link, say

OURS, OTHER = "#0072B2", "#999999"
_WIDTH = 7.5  # inches


def figure(
    source: str, columns: int = 1, height: float = 3.2, **options: Any
) -> tuple[Figure, Any]:
    """Axes in the book's style, above a line that says which run they show."""
    canvas = diagram(source, height)
    return canvas, canvas.subplots(ncols=columns, **options)


def diagram(source: str, height: float) -> Figure:
    """An empty figure, above a line that says which run it shows."""
    # A dollar sign in a title or a token is text, not mathematics.
    sns.set_theme("paper", "whitegrid", font_scale=1.1, rc={"text.parse_math": False})
    canvas = plt.figure(figsize=(_WIDTH, height), dpi=130, layout="constrained")
    canvas.supxlabel(textwrap.fill(source, 120), x=0.01, ha="left", fontsize=8, color="#555555")
    return canvas


SAME, DIFFERENT = "✓ The cell and the library give the same", "≠ The cell and the library now give"
_SHADES = {"vmin": 0, "vmax": 1, "cmap": "Blues", "cbar": False}


def check(ours: object, library: object, what: str) -> None:
    """It does not raise, since a reader who has changed the cell wants to see the rest."""
    if ours == library:
        say(f"{SAME} {what}.")
    else:
        say(f"{DIFFERENT} different {what}. That is to be expected if you have changed the cell.")


def download(name: str, text: str) -> Cell:
    """A link that saves a text as a file, and needs no server."""
    return Cell(download_link(name, name, text), name)


def stage_grid(
    axes: Any, values: Any, rows: Sequence[str], columns: Sequence[object], chosen: Sequence[int]
) -> None:
    """Shades ``values[row][column]``, from 0 to 1, and outlines each column's chosen row."""
    labels = {"xticklabels": list(columns), "yticklabels": list(rows)}
    numbers = {"annot": len(columns) <= 8, "fmt": ".2f", "annot_kws": {"size": 8}}
    sns.heatmap(values, ax=axes, **labels, **numbers, **_SHADES)
    for column, row in enumerate(chosen):
        axes.add_patch(
            Rectangle((column, row), 1, 1, fill=False, ec="#D55E00", lw=2, clip_on=False)
        )
    axes.tick_params("y", rotation=0)


def confusion_grid(axes: Any, counts: Any, names: Sequence[str]) -> None:
    """Of a `pandas.crosstab` of stage names. The shade is the share of the row."""
    counts = counts.reindex(index=names, columns=names, fill_value=0)
    shares = counts.div(counts.sum(axis=1).clip(lower=1), axis=0)
    labels = {"xticklabels": [name.replace("-", "-\n") for name in names], "yticklabels": names}
    sns.heatmap(shares, annot=counts, fmt="d", ax=axes, **labels, **_SHADES)
    axes.tick_params(rotation=0)
