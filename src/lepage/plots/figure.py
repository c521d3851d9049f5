"""What all figures share. Figures are made without pyplot, so they hold no global state."""

import io
import re
from typing import Any

import numpy as np
from matplotlib.figure import Figure as _Figure

# Okabe and Ito's colours, which stay distinct under colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = COLOURS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
)
GREY = "#666666"
PANEL = (5.2, 3.7)  # inches
_NOT_XML = re.compile(r"[\0-\t\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")  # or without a glyph


class Figure(_Figure):
    """A Matplotlib figure that shows itself in a notebook, and in a window on ``show()``."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()

    def show(self, warn: bool = True) -> None:
        from matplotlib import pyplot

        pyplot.figure(self)
        pyplot.show()


def new_figure(
    rows: int = 1, columns: int = 1, panel: tuple[float, float] = PANEL
) -> tuple[Figure, list[Any]]:
    """A figure and its axes, row by row."""
    figure = Figure(figsize=(panel[0] * columns, panel[1] * rows), dpi=120, layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False).flat)
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.set_prop_cycle(color=COLOURS)
    return figure, axes


def figure_on(
    ax: Any, columns: int = 1, panel: tuple[float, float] = PANEL
) -> tuple[Figure, list[Any]]:
    """A new row of panels, or the user's axes: one for each panel, or one for them all."""
    if ax is None:
        return new_figure(1, columns, panel)
    axes = list(np.ravel(ax))
    if len(axes) not in (1, columns):
        raise ValueError(f"ax must be one Axes, or one for each of {columns} panels")
    return axes[0].figure, axes * (columns // len(axes))


def plain(text: object) -> str:
    """A user's text as a label: dollar signs would start mathematics, and controls break SVG."""
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], str(text)).replace("$", r"\$")
