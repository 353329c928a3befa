"""The plots' shared style, and Figure 1."""

import textwrap
from typing import Any

import matplotlib.pyplot as plt
import seaborn as sns
from matplotlib.figure import Figure

from recipeplan.experiments.live import Explained
from recipeplan.recipes import Procedure
from recipeplan.stages import Schema

OURS, OTHER = "#0072B2", "#999999"
_WIDTH = 7.5  # inches


def figure(
    source: str, columns: int = 1, height: float = 3.2, **options: Any
) -> tuple[Figure, Any]:
    """Axes in the book's style, above a line that says which run they show."""
    canvas = _canvas(source, height)
    return canvas, canvas.subplots(1, columns, **options)


def _canvas(source: str, height: float) -> Figure:
    # A dollar sign in a title or a token is text, not mathematics.
    sns.set_theme("paper", "whitegrid", font_scale=1.1, rc={"text.parse_math": False})
    canvas = plt.figure(figsize=(_WIDTH, height), dpi=130, layout="constrained")
    canvas.supxlabel(textwrap.fill(source, 120), x=0.01, ha="left", fontsize=8, color="#555555")
    return canvas


def decoding_step(recipe: Procedure, explained: Explained, schema: Schema, source: str) -> Figure:
    """Above, the input, the plan and the text so far. Below, Equation 3 at one token."""
    choice, canvas = explained.turning_point, _canvas(source, 4.8)
    axes = canvas.subplot_mosaic([["flow"] * 3, ["0", "1", "2"]], height_ratios=[1.1, 1])
    _draw_flow(axes["flow"], recipe, explained, schema)
    panels = {
        "Generator: p(token)": (choice.generator, OURS),
        f"Classifier: p({choice.stage})": (choice.classifier, schema.colours[choice.stage]),
        "Equation 3: the product": (choice.product, "#222222"),
    }
    rows = range(len(choice.candidates))
    for index, (title, (values, colour)) in enumerate(panels.items()):
        panel, best = axes[str(index)], values.index(max(values))
        bars = panel.barh(
            rows, values, color=[colour if row == best else "#CCCCCC" for row in rows]
        )
        panel.bar_label(bars, fmt="%.2f", padding=2, fontsize=9)
        panel.set(title=title, xlim=(0, max(values) * 1.3), xticks=[])
        panel.set_yticks(rows, choice.candidates)
        panel.invert_yaxis()
        panel.grid(False)
    return canvas


def _draw_flow(axes: Any, recipe: Procedure, explained: Explained, schema: Schema) -> None:
    choice, plan = explained.turning_point, explained.plan
    axes.set_axis_off()

    def row(height: float, label: str, text: str = "") -> None:
        axes.text(-0.06, height, label, weight="bold", va="center")
        axes.text(0.1, height, textwrap.fill(text, 78, max_lines=3, placeholder=" …"), va="center")

    row(0.9, "Input", f"{recipe.title}: {'; '.join(recipe.ingredients)}")
    row(0.56, "Planner")
    width = 0.9 / max(len(plan), 6)
    for position, stage in enumerate(plan):
        is_current = position == min(choice.step, len(plan) - 1)
        box = {
            "facecolor": schema.colours[stage] + "66",
            "edgecolor": "black" if is_current else "none",
        }
        label = stage.replace("-", "-\n") if len(plan) <= 8 else stage[:4]
        axes.text(
            0.1 + width * (position + 0.5),
            0.56,
            label,
            ha="center",
            va="center",
            fontsize=8,
            bbox=box,
        )
    so_far = " ".join([*explained.instructions[: choice.step], choice.prefix]).strip()
    row(0.2, "Generator", f"{'… ' * (len(so_far) > 200)}{so_far[-200:]} [next token?]".strip())
    for top in (0.82, 0.48):
        axes.annotate(
            "", (-0.02, top - 0.19), (-0.02, top), arrowprops={"arrowstyle": "->", "color": "black"}
        )
