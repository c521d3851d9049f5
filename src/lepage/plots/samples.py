"""Figures of a sample, with or without weights, against a fitted law."""

import math

import numpy as np
import pandas as pd
from matplotlib.ticker import LogLocator

from lepage.numerics.law import ContinuousLaw
from lepage.numerics.types import Floats
from lepage.plots.figure import BLUE, GREY, ORANGE, Figure, new_figure, plain

POINTS = 500
REACH = 4.0  # interquartile ranges beyond the quartiles that the histogram covers
BAND = {"color": BLUE, "alpha": 0.15, "linewidth": 0, "label": "95% if the law holds"}


def _sorted(values: pd.Series, weights: Floats | None) -> tuple[Floats, Floats]:
    order = np.argsort(values.to_numpy())
    return values.to_numpy()[order], np.ones(len(order)) if weights is None else weights[order]


def plot_density(values: pd.Series, weights: Floats | None, law: ContinuousLaw) -> Figure:
    """A histogram of the sample's body, under the fitted density and the normal of like moments."""
    x, mass = _sorted(values, weights)
    first, third = law.interval(0.5)
    low, high = (
        max(x[0], first - REACH * (third - first)),
        min(x[-1], third + REACH * (third - first)),
    )
    bins = int(np.clip(4 * mass.sum() ** (1 / 3), 8, 120))
    heights, edges = np.histogram(x, bins, (low, high), weights=mass / mass.sum())
    figure, (ax,) = new_figure(panel=(6.4, 4.2))
    outside = np.count_nonzero((x < low) | (x > high))
    label = f"sample ({outside:,} beyond the axis)" if outside else "sample"
    ax.stairs(heights / np.diff(edges), edges, fill=True, color=GREY, alpha=0.35, label=label)
    grid = np.union1d(np.linspace(low, high, POINTS), law.ppf(np.linspace(0.1, 0.9, POINTS // 5)))
    grid = grid[(low <= grid) & (grid <= high)]
    ax.plot(grid, law.pdf(grid), color=BLUE, label="stable")
    mean = np.average(x, weights=mass)
    sd = np.hypot.reduce((x - mean) * np.sqrt(mass / mass.sum()))
    normal = np.exp(-0.5 * ((grid - mean) / sd) ** 2) / (sd * math.sqrt(2 * math.pi))
    ax.plot(grid, normal, "--", color=ORANGE, linewidth=1, label="normal")
    ax.set(xlabel=plain(values.name), ylabel="density")
    ax.legend(frameon=False)
    return figure


def plot_pp(values: pd.Series, weights: Floats | None, law: ContinuousLaw) -> Figure:
    """The sample's cumulative probability against the law's, and beside it their difference."""
    x, mass = _sorted(values, weights)
    shown = np.unique(np.linspace(0, len(x) - 1, 4 * POINTS).astype(int))
    fitted, seen = law.cdf(x[shown]), ((np.cumsum(mass) - mass / 2) / mass.sum())[shown]
    grid = np.linspace(0, 1, POINTS)
    reach = 1.96 * np.sqrt(grid * (1 - grid) / mass.sum())
    figure, axes = new_figure(1, 2, (4.6, 4.0))
    for ax, slope, label in zip(axes, (1, 0), ("sample", "sample less law"), strict=True):
        ax.fill_between(grid, slope * grid - reach, slope * grid + reach, **BAND)
        ax.plot(grid, slope * grid, color=BLUE, linewidth=1)
        ax.plot(fitted, seen - (1 - slope) * fitted, ".", color=GREY, markersize=3)
        ax.set(xlabel=f"fitted probability below {plain(values.name)}", ylabel=label)
    axes[0].legend(frameon=False)
    return figure


def plot_tails(values: pd.Series, weights: Floats | None, law: ContinuousLaw) -> Figure:
    """Each tail's probability on logarithmic axes, where a power law is a straight line."""
    from scipy.special import betaincinv

    x, mass = _sorted(values, weights)
    centre, size = float(law.median()), mass.sum()
    nearest = np.diff(law.interval(0.5))[0] / 20
    figure, axes = new_figure(1, 2, (4.6, 4.0))
    for ax, sign, side in zip(axes, (-1, 1), ("below", "above"), strict=True):
        distances, counts = sign * (x[::-sign] - centre), np.cumsum(mass[::-sign])
        ranks = np.unique(np.geomspace(1, len(x), 2 * POINTS).astype(int)) - 1
        ranks = ranks[(distances[ranks] > nearest) & (counts[ranks] < size)]
        ax.set(xscale="log", yscale="log", ylabel="probability beyond")
        ax.xaxis.set_minor_locator(LogLocator(subs=(2, 5)))  # a short tail labels these too
        ax.set_xlabel(f"{plain(values.name)}: distance {side} the median")
        if not len(ranks):
            continue
        counts = counts[ranks]
        shares = betaincinv(counts, size + 1 - counts, [[0.025], [0.5], [0.975]])
        far, middle, near = sign * ((law.isf if sign > 0 else law.ppf)(shares) - centre)
        ax.fill_betweenx(shares[1], np.maximum(near, nearest), np.maximum(far, nearest), **BAND)
        ax.plot(np.where(middle > nearest, middle, np.nan), shares[1], color=BLUE, label="stable")
        ax.plot(distances[ranks], shares[1], ".", color=GREY, markersize=4, label="sample")
    max(axes, key=lambda ax: len(ax.lines)).legend(frameon=False)
    return figure
