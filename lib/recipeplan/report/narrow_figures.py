"""A figure that brings a second picture of itself, laid out for a phone."""

import io
import textwrap
from base64 import b64encode
from copy import deepcopy
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

NARROW = "narrow"  # the picture's name in an output's metadata
_WIDTH, _DPI, _PANEL_HEIGHT = 3.7, 190, 2.3  # inches, and dots in one
_LETTERS = 58  # in a line of the source


class TwoWidthFigure(Figure):
    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        """Lays out a copy, since IPython may draw this figure again."""
        wide, narrow = self._png(self.dpi), deepcopy(self)
        plt.close(narrow)
        narrow._stack()
        return {"image/png": wide}, {"image/png": {NARROW: narrow._png(_DPI)}}

    def _stack(self) -> None:
        """Panels go one under another, and a legend that stood beside them goes above."""
        panels = self.axes
        grid = self.add_gridspec(len(panels), 1)
        for row, axes in enumerate(panels):
            axes.set_subplotspec(grid[row])
            axes.tick_params(labelleft=True)
            labels = axes.get_xticklabels()
            if any(len(label.get_text()) > 6 for label in labels):
                axes.set_xticks(axes.get_xticks(), [x.get_text().replace("\n", "") for x in labels])
                axes.tick_params("x", rotation=90)
            elif len(labels) > 12:
                axes.tick_params("x", labelsize=7)
            axes.set_xlabel(textwrap.fill(axes.get_xlabel(), 34))
            if (legend := axes.get_legend()) and legend.get_window_extent().x0 > axes.bbox.x1:
                legend.remove()
                self.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
        for text in self.texts:
            text.set_text(textwrap.fill(" ".join(text.get_text().split()), _LETTERS))
        height = self.get_figheight() if len(panels) == 1 else _PANEL_HEIGHT * len(panels)
        self.set_size_inches(_WIDTH, height + 0.3)

    def _png(self, dpi: float) -> str:
        content = io.BytesIO()
        self.savefig(content, format="png", dpi=dpi)
        return b64encode(content.getvalue()).decode()
