"""For the chapters that a reader runs and changes: checks against the library, and grids."""

from collections.abc import Sequence
from typing import Any

import seaborn as sns
from matplotlib.patches import Rectangle

from recipeplan.report.cells import Cell
from recipeplan.report.display import download_link, say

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
