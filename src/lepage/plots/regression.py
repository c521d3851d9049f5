"""Figures of a regression."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.ticker import NullLocator, SymmetricalLogLocator

from lepage.numerics.types import Floats
from lepage.plots.figure import BLUE, GREY, ORANGE, Figure, new_figure, plain

MAX_POINTS = 20_000
FAR = 3.0  # points this many band widths outside the band are drawn at the edge


def plot_fit(
    points: tuple[Floats, Floats],
    labels: tuple[str, str],
    grid: Floats,
    lines: Mapping[str, Floats],
    band: Floats,
) -> Figure:
    """The rows, the fitted lines on a grid, and the 95% band for a new value."""
    figure, (ax,) = new_figure(panel=(6.4, 4.4))
    x, y = points
    reach = FAR * np.median(band[1] - band[0])
    low, high = band[0].min() - reach, band[1].max() + reach
    far, step = (y < low) | (y > high), len(y) // MAX_POINTS + 1
    ax.fill_between(grid, *band, color=BLUE, alpha=0.15, linewidth=0, label="95% of new values")
    style = {"markersize": 4 if len(y) < 300 else 2, "alpha": 0.5, "markeredgewidth": 0}
    ax.plot(x[~far][::step], y[~far][::step], "o", color=GREY, rasterized=True, **style)
    if far.any():
        edge = np.clip(y[far], low, high)
        ax.plot(x[far], edge, "x", color=GREY, label=f"{far.sum():,} beyond the axis")
    for (name, line), colour in zip(lines.items(), (BLUE, ORANGE), strict=False):
        ax.plot(grid, np.where((low < line) & (line < high), line, np.nan), c=colour, label=name)
    ax.set(xlabel=plain(labels[0]), ylabel=plain(labels[1]))
    ax.legend(frameon=False)
    return figure


def plot_tail(standardised: Floats, law: Any) -> Figure:
    """A quantile plot on axes that are logarithmic in both tails, with a pointwise 95% band."""
    from scipy.special import betaincinv

    n = len(standardised)
    half = np.unique(np.r_[1 : min(n, 100), np.geomspace(1, (n + 1) / 2, 300)].astype(int))
    ranks = np.union1d(half, n + 1 - half)
    low, middle, high = law.ppf(betaincinv(ranks, n + 1 - ranks, [[0.025], [0.5], [0.975]]))
    figure, (ax,) = new_figure(panel=(5.4, 4.8))
    ax.fill_between(
        middle, low, high, color=BLUE, alpha=0.15, linewidth=0, label="95% if the law holds"
    )
    ax.plot(middle, middle, color=BLUE, linewidth=1)
    ax.plot(middle, np.sort(standardised)[ranks - 1], "o", color=GREY, markersize=3)
    for axis, set_scale in ((ax.xaxis, ax.set_xscale), (ax.yaxis, ax.set_yscale)):
        set_scale("asinh")
        axis.set_major_locator(SymmetricalLogLocator(base=10, linthresh=1))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter("{x:g}")
    ax.set(xlabel="quantile of the fitted law", ylabel="residual, in scales")
    ax.legend(frameon=False)
    return figure
