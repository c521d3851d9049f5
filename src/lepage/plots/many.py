"""The figure of many fits."""

import math
from collections.abc import Sequence

import numpy as np

from lepage.numerics.types import Floats
from lepage.plots.figure import BLUE, Figure, new_figure, plain

NAMED_GROUPS = 40  # with more, their names would not be legible
PANELS_ACROSS = 3


def plot_estimates(
    groups: Sequence[str], names: Sequence[str], estimates: Floats, reach: Floats, meaning: str
) -> Figure:
    """A panel for each column: every group's estimate with its bar, or their histogram.

    ``reach`` holds the lengths of the bars below and above, and ``meaning`` says what they are.
    """
    if not names:
        raise ValueError("no fit gave an estimate to plot")
    named = len(groups) <= NAMED_GROUPS
    across = min(len(names), PANELS_ACROSS)
    height = 0.9 + 0.2 * max(len(groups), 5) if named else 2.4
    figure, axes = new_figure(math.ceil(len(names) / across), across, (3.4, height))
    for ax in axes[len(names) :]:
        ax.remove()
    places = np.arange(len(groups))
    for j, (ax, name) in enumerate(zip(axes, names, strict=False)):
        ax.set_title(plain(name), fontsize="medium")
        ax.locator_params(axis="x", nbins=4)
        values = np.where(np.isfinite(estimates[:, j]), estimates[:, j], np.nan)
        if named:
            ax.errorbar(values, places, xerr=reach[:, :, j], fmt="o", markersize=4, color=BLUE)
            ax.set_yticks(places, ["" if j % across else plain(group) for group in groups])
            ax.set_ylim(len(groups) - 0.5, -0.5)
        else:
            ax.hist(values[~np.isnan(values)], 30, color=BLUE, alpha=0.75)
            ax.set_ylabel("" if j % across else "fits")
    if named and np.isfinite(reach).any():
        figure.supxlabel(meaning, fontsize="medium")
    return figure
