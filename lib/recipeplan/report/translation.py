"""Figure 1 and the tables of Geluykens et al."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from recipeplan.experiments.translating import PROBLEMS, Entry
from recipeplan.metrics.catalogue import METRIC_NAMES, decimals
from recipeplan.metrics.score import Score
from recipeplan.printed import MODEL_NAMES
from recipeplan.report.cells import cell
from recipeplan.report.plots import OURS, diagram, figure

# Colour-blind-safe, and apart from the stages' colours.
_LINES = list(
    zip(["#332288", "#44AA99", "#999933", "#882255", "#222222", "#999999"], "os^Dvx", strict=True)
)


def metric_rows(
    columns: Mapping[str, Mapping[str, Score]], metrics: Sequence[str]
) -> dict[str, dict[str, Any]]:
    """One row for each metric, as the paper lays out Table 4."""
    return {
        METRIC_NAMES[metric.removesuffix("_released")]: {
            name: cell(scores.get(metric), decimals(metric)) for name, scores in columns.items()
        }
        for metric in metrics
    }


def learning_curves(curves: Mapping[Entry, Sequence[Mapping[str, float]]], source: str) -> Figure:
    canvas, panels = figure(source, columns=len(PROBLEMS), sharey=True)
    for entry, curve in curves.items():
        colour, marker = _LINES[list(MODEL_NAMES).index(entry.model)]
        panels[PROBLEMS.index(entry.problem)].plot(
            [100 * point["step"] / curve[-1]["step"] for point in curve],
            [point["validation"] for point in curve],
            color=colour,
            marker=marker,
            label=MODEL_NAMES[entry.model],
        )
    for problem, axes in zip(PROBLEMS, panels, strict=True):
        axes.set(title=problem, xlabel="Training done (%)", xlim=(0, 105))
    panels[0].set(ylabel="Bits a character", ylim=(0, None))
    panels[-1].legend(loc="upper left", bbox_to_anchor=(1, 1))
    return canvas


def system_overview(
    source_tokens: Sequence[str], target_tokens: Sequence[str], source: str
) -> Figure:
    """The source goes up through the encoder, and the decoder is fed its own output."""
    canvas = diagram(source, 3.6)
    axes = canvas.subplots()
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.set_axis_off()

    def box(x: float, y: float, text: str, colour: str, size: int = 9) -> Any:
        style = {"boxstyle": "round,pad=0.35", "fc": colour, "ec": "#555555", "lw": 0.6}
        return axes.text(x, y, text, ha="center", va="center", fontsize=size, bbox=style)

    def arrow(start: tuple[float, float], end: tuple[float, float]) -> None:
        axes.annotate("", end, start, arrowprops={"arrowstyle": "->", "color": "#222222"})

    for y, tokens in [(0.05, source_tokens), (0.95, target_tokens)]:
        widths = [len(token) + 2.2 for token in tokens]
        for index, token in enumerate(tokens):
            x = (sum(widths[:index]) + widths[index] / 2) / sum(widths)
            box(x, y, token, "#DDDDDD" if token.startswith("<") else "white")
    box(0.5, 0.34, "Encoder: reads the whole source at once", OURS + "33", 11)
    box(0.5, 0.66, "Decoder: writes one token at a time", OURS + "33", 11)
    for low, high in [(0.11, 0.27), (0.41, 0.59), (0.73, 0.89)]:
        arrow((0.5, low), (0.5, high))
    arrow((0.86, 0.89), (0.73, 0.68))
    for x, y, text in [
        (0.52, 0.19, "source"),
        (0.52, 0.5, "at every step"),
        (0.52, 0.81, "target"),
        (0.81, 0.74, "tokens so far"),
    ]:
        axes.text(x, y, text, va="center", fontsize=9, color="#555555")
    return canvas
