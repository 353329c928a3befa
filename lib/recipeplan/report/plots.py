"""The plots' shared style, and the plots of the guided decoders."""

import textwrap
from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from recipeplan.experiments.live import Explained
from recipeplan.metrics.score import Score
from recipeplan.recipes import Procedure
from recipeplan.report.phones import TwoWidthFigure
from recipeplan.stages import Schema

OURS, OTHER = "#0072B2", "#999999"
_WIDTH = 7.5  # inches


def figure(
    source: str, columns: int = 1, height: float = 3.2, **options: Any
) -> tuple[Figure, Any]:
    """Axes in the book's style, above a line that says which run they show."""
    canvas = _canvas(source, height, TwoWidthFigure)
    return canvas, canvas.subplots(1, columns, **options)


def diagram(source: str, height: float) -> Figure:
    """A drawing that cannot be laid out again, and so scrolls on a phone."""
    return _canvas(source, height, Figure)


def _canvas(source: str, height: float, kind: type[Figure]) -> Figure:
    # A dollar sign in a title or a token is text, not mathematics.
    sns.set_theme("paper", "whitegrid", font_scale=1.1, rc={"text.parse_math": False})
    canvas = plt.figure(figsize=(_WIDTH, height), dpi=130, layout="constrained", FigureClass=kind)
    canvas.supxlabel(textwrap.fill(source, 120), x=0.01, ha="left", fontsize=8, color="#555555")
    return canvas


def control_and_fluency(
    systems: Mapping[str, Mapping[str, Score]], ours: str, source: str
) -> Figure:
    canvas, axes = figure(source, height=3.6)
    for name, scores in systems.items():
        x, y, colour = (
            scores["perplexity"],
            scores["plan_match"],
            OURS if name == ours else "#555555",
        )
        axes.plot(
            [x.low, x.high], [y.value] * 2, [x.value] * 2, [y.low, y.high], color=colour, lw=1
        )
        axes.plot(x.value, y.value, "o", color=colour)
        axes.annotate(name, (x.value, y.value), (6, 5), textcoords="offset points", color=colour)
    axes.set(xlabel="Perplexity under the judge", ylabel="Plan match (%)", ylim=(0, 108))
    axes.margins(x=0.15)
    return canvas


def decoding_step(recipe: Procedure, explained: Explained, schema: Schema, source: str) -> Figure:
    """Above, the input, the plan and the text so far. Below, Equation 3 at one token."""
    choice, canvas = explained.turning_point, diagram(source, 4.4)
    grid = canvas.add_gridspec(2, 1)
    above, below = (canvas.add_subfigure(grid[row]) for row in range(2))
    _draw_flow(above.subplots(), recipe, explained, schema)
    panels = {
        "Generator: p(token)": (choice.generator, OURS),
        f"Classifier: p({choice.stage})": (choice.classifier, schema.colours[choice.stage]),
        "Equation 3: the product": (choice.product, "#222222"),
    }
    rows, axes = range(len(choice.candidates)), below.subplots(1, 3, sharey=True)
    for panel, (title, (values, colour)) in zip(axes, panels.items(), strict=True):
        colours = [colour if row == values.index(max(values)) else "#CCCCCC" for row in rows]
        panel.bar_label(panel.barh(rows, values, color=colours), fmt="%.3f", padding=2, fontsize=9)
        panel.set(title=title, xlim=(0, max(values) * 1.3), xticks=[])
        panel.grid(False)
    axes[0].set_yticks(rows, choice.candidates)
    axes[0].invert_yaxis()
    return canvas


def _draw_flow(axes: Any, recipe: Procedure, explained: Explained, schema: Schema) -> None:
    choice, plan, indent = explained.turning_point, explained.plan, 0.14
    axes.set_axis_off()
    so_far = " ".join([*explained.instructions[: choice.step], choice.prefix]).strip()
    for height, label, text in [
        (0.85, "Input", f"{recipe.title}: {'; '.join(recipe.ingredients)}"),
        (0.52, "Plan", ""),
        (0.19, "Text so far", f"{'… ' * (len(so_far) > 200)}{so_far[-200:]} [next token?]"),
    ]:
        axes.text(0, height, label, weight="bold", va="center")
        wrapped = textwrap.fill(text.strip(), 84, max_lines=3, placeholder=" …")
        axes.text(indent, height, wrapped, va="center")
    width = (1 - indent) / max(len(plan), 6)
    for position, stage in enumerate(plan):
        left = indent + width * position
        outline = "black" if position == min(choice.step, len(plan) - 1) else "none"
        colour = schema.colours[stage] + "66"
        axes.add_patch(Rectangle((left, 0.42), 0.94 * width, 0.2, fc=colour, ec=outline, lw=1.5))
        label = stage.replace("-", "-\n") if len(plan) <= 8 else stage.split("-")[0][:5]
        axes.text(left + 0.47 * width, 0.52, label, ha="center", va="center", fontsize=8)
