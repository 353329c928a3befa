import base64
import io

import matplotlib.pyplot as plt

from recipeplan.report.narrow_figures import NARROW
from recipeplan.report.plots import figure


def test_the_narrow_picture_leaves_the_wide_figure_as_it_was():
    plt.close("all")
    canvas, (left, right) = figure("A source.", columns=2)
    pictures, metadata = canvas._repr_mimebundle_()
    wide, narrow = (
        plt.imread(io.BytesIO(base64.b64decode(text))).shape
        for text in (pictures["image/png"], metadata["image/png"][NARROW])
    )
    assert wide[1] > wide[0] and narrow[1] < narrow[0]
    assert left.get_position().x1 < right.get_position().x0
    assert plt.get_fignums() == [canvas.number]
    plt.close(canvas)
