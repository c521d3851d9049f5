"""The figure of a law."""

import numpy as np

from lepage.numerics.law import DiscreteLaw, Law
from lepage.plots.figure import BLUE, Figure, new_figure

POINTS = 400


def plot_law(law: Law) -> Figure:
    """The density or probabilities, or for other laws the cdf, over the central 98%."""
    low, high = law.interval(0.98)
    if np.ndim(low):
        raise ValueError("only a law with scalar parameters can be plotted")
    first, third = law.interval(0.5)
    if (reach := 6 * (third - first)) > 0:  # a heavy tail would squeeze the body to a line
        low, high = max(low, first - reach), min(high, third + reach)
    x = np.linspace(low, high, POINTS)
    figure, (ax,) = new_figure()
    if isinstance(law, DiscreteLaw):
        x = np.unique(np.round(x))
        ax.vlines(x, 0, law.pmf(x), color=BLUE)
        ax.set_ylabel("probability")
    elif hasattr(law, "pdf"):
        ax.plot(x, law.pdf(x))
        ax.set_ylabel("density")
    else:
        ax.plot(x, law.cdf(x))
        ax.set_ylabel("cumulative probability")
    ax.set_ylim(bottom=0)
    ax.set_title(type(law).__name__)
    return figure
