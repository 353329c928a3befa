"""The plots' shared style."""

import textwrap
from typing import Any

import matplotlib.pyplot as plt
import seaborn as sns
from matplotlib.figure import Figure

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
