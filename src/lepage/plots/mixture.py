"""Figures of a mixture: its density, its clusters, their number, and co-clustering."""

import math
from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from lepage.numerics.types import Floats, Ints
from lepage.plots.figure import BLUE, COLOURS, GREY, ORANGE, PANEL, RED, Figure, new_figure, plain

MAX_COLUMNS = 4  # shown unless the user chooses
MAX_POINTS = 5000  # in a scatter plot
MARKERS = "o^sDvPX*<>"  # with the colours, they tell 60 clusters apart
LEGEND = 12  # clusters in a column of the legend
SMALL_PANEL = (3.8, 3.0)


def grid(values: Floats) -> Floats:
    """Where to draw a density: evenly over the data's range, and more closely where they crowd."""
    margin = 0.12 * (np.ptp(values) or max(abs(values[0]), 1.0) * 20)
    even = np.linspace(values.min() - margin, values.max() + margin, 300)
    return np.union1d(even, np.quantile(values, np.linspace(0, 1, 200)))


def plot_density(panels: Mapping[Hashable, tuple[Floats, Floats]], level: float) -> Figure:
    """For each column, its values' histogram and the curves (grid, density, low, high)."""
    across = min(len(panels), 2)
    figure, axes = new_figure(math.ceil(len(panels) / across), across)
    for ax, (name, (values, (x, density, low, high))) in zip(axes, panels.items(), strict=False):
        # Bins finer than the data's rounding would make a comb.
        bins = int(np.clip(min(4 * math.sqrt(len(values)), len(np.unique(values)) / 2), 10, 120))
        ax.hist(values, bins, range=x[[0, -1]], density=True, color=GREY, alpha=0.25, label="data")
        ax.fill_between(x, low, high, color=BLUE, alpha=0.25, lw=0, label=f"{100 * level:g}% band")
        ax.plot(x, density, color=BLUE, label="predictive density")
        ax.set(xlabel=plain(name), ylabel="density")
    for ax in axes[len(panels) :]:
        ax.remove()
    axes[0].legend(frameon=False, fontsize="small")
    return figure


def plot_clusters(
    points: Floats, names: Sequence[Hashable], labels: Ints, certainty: Floats
) -> Figure:
    """Each pair of columns, or one against the certainty. Doubtful points are pale.

    Once colours repeat, each cluster also has its number written on it.
    """
    if len(names) == 1:
        points, names = np.column_stack([points, certainty]), [*names, "certainty"]
    pairs = list(combinations(range(len(names)), 2))
    across = min(len(pairs), 3)
    panel = PANEL if len(pairs) == 1 else SMALL_PANEL
    figure, axes = new_figure(math.ceil(len(pairs) / across), across, panel)
    sizes = np.bincount(labels)
    # Thin the large clusters only, so that no small one vanishes.
    share = np.maximum(MAX_POINTS / len(labels), 20 / sizes[labels])
    shown = np.random.default_rng(0).random(len(labels)) < share
    colours = to_rgba_array(COLOURS)[labels % len(COLOURS)]
    colours[:, 3] = 0.15 + 0.75 * certainty**2
    shapes = labels // len(COLOURS) % len(MARKERS)
    area = np.clip(6000 / shown.sum(), 4, 24)
    middles = pd.DataFrame(points).groupby(labels).median()
    for ax, (a, b) in zip(axes, pairs, strict=False):
        for shape in np.unique(shapes):
            rows = shown & (shapes == shape)
            x, y = points[rows, a], points[rows, b]
            ax.scatter(x, y, s=area, c=colours[rows], marker=MARKERS[shape], lw=0)
        if len(sizes) > len(COLOURS):
            outline = [withStroke(linewidth=2, foreground="white")]
            for j, x, y in middles[[a, b]].dropna().itertuples():
                ax.text(x, y, j, ha="center", va="center", size="x-small", path_effects=outline)
        ax.set(xlabel=plain(names[a]), ylabel=plain(names[b]))
    for ax in axes[len(pairs) :]:
        ax.remove()
    listed = sizes[: len(COLOURS) * len(MARKERS)]
    keys = [
        Line2D([], [], color=COLOURS[j % len(COLOURS)], marker=MARKERS[j // len(COLOURS)], lw=0)
        for j in range(len(listed))
    ]
    texts = [f"{j} ({size:,})" for j, size in enumerate(listed)]
    title = "cluster (rows)" + (f", of {len(sizes):,}" if len(sizes) > len(listed) else "")
    across = math.ceil(len(listed) / (LEGEND * math.ceil(len(pairs) / across)))
    figure.set_figwidth(figure.get_figwidth() + 1.2 * across)
    figure.legend(keys, texts, title=title, loc="outside right center", frameon=False, ncols=across)
    return figure


def flag_unconverged(figure: Figure) -> Figure:
    """The figure, under a warning."""
    figure.suptitle("NOT CONVERGED: another seed may give other clusters", color=RED, size="medium")
    return figure


def plot_counts(probabilities: pd.Series, chosen: int) -> Figure:
    """The posterior of the number of clusters, and the number in the point estimate."""
    figure, (ax,) = new_figure()
    ax.bar(probabilities.index, probabilities, color=BLUE, label="in the draws")
    ax.axvline(chosen, color=ORANGE, linestyle="--", label="in the clustering")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="number of clusters", ylabel="posterior probability")
    ax.legend(frameon=False, fontsize="small")
    return figure


def plot_coclustering(together: Floats, labels: Ints, n: int) -> Figure:
    """The probabilities for some of n rows, which are sorted by their ``labels``."""
    figure, (ax,) = new_figure(panel=(5.2, 4.4))
    image = ax.imshow(together, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    figure.colorbar(image, label="probability of sharing a cluster")
    names, starts, sizes = np.unique(labels, return_index=True, return_counts=True)
    wide = sizes > len(labels) / 40
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks((starts + (sizes - 1) / 2)[wide], names[wide])
    rows = "rows" if len(labels) == n else f"{len(labels)} of {n:,} rows"
    ax.set_xlabel(f"{rows}, by cluster")
    return figure
