"""Figures of a regression."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.ticker import FixedLocator, NullLocator

from lepage.numerics.types import Floats
from lepage.plots.figure import BLUE, COLOURS, GREEN, GREY, ORANGE, Figure, new_figure, plain

MAX_POINTS = 20_000
QUARTILES = 0.25, 0.5, 0.75
FAR = 3.0  # points this many band widths outside the band are drawn at the edge
CROWDED = 0.015  # the share of an axis, below which a quarter of the values is a blot
MAX_TICKS = 7
SHORT = 30  # scales, up to which an axis has ticks between the powers of ten


def _scatter(ax: Any, x: Floats, y: Floats, weights: Floats | None = None) -> None:
    """Grey points, whose areas follow any weights."""
    step, area = len(y) // MAX_POINTS + 1, 16.0 if len(y) < 300 else 4.0
    areas = area if weights is None else area * np.clip(weights / weights.mean(), 0.1, 20)[::step]
    ax.scatter(x[::step], y[::step], areas, GREY, alpha=0.5, linewidths=0, rasterized=True)


def _compress(axis: Any, set_scale: Any, width: float = 1.0) -> None:
    """Make an axis logarithmic in both tails, beyond ``width``."""
    set_scale("asinh", linear_width=width)
    ends = np.abs(axis.get_data_interval()) / width
    ticks = np.array([1.0, 2, 5, 10, 20])
    if ends.max() > SHORT:
        decades = np.log10(np.maximum(ends, 1))
        stride = np.ceil(decades.sum() / MAX_TICKS)
        ticks = 10 ** np.arange(stride if stride > 1 else 0, decades.max() + 1, stride)
    axis.set_major_locator(FixedLocator([*-width * ticks[::-1], 0, *width * ticks]))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter("{x:g}")


def _uncrowd(axis: Any, set_scale: Any, values: Any) -> bool:
    """Make an axis logarithmic if a few far values would press the rest together."""
    if values.dtype.kind not in "iuf":
        return False
    if len(values := np.unique(values[np.isfinite(values)])) < 4:
        return False
    least, low, middle, high, most = np.quantile(values, [0, *QUARTILES, 1])
    # Logarithms do not part values that lie close together far from 0.
    narrower = min(middle - low, high - middle)
    if narrower >= CROWDED * (most - least) or max(low, -high) > high - low:
        return False
    if axis.get_data_interval()[0] > 0:
        set_scale("log")
        axis.set_major_formatter("{x:g}")
    else:
        _compress(axis, set_scale, 10 ** np.floor(np.log10(high - low)))
    axis.axes.autoscale_view()  # the margins were those of a linear axis
    return True


def plot_fit(
    points: tuple[Floats, Floats],
    labels: tuple[str, str],
    grid: Floats,
    lines: Mapping[str, Floats],
    band: Floats,
    weights: Floats | None = None,
) -> Figure:
    """The rows, the fitted lines on a grid, and the 95% band for a new value."""
    figure, (ax,) = new_figure(panel=(6.4, 4.4))
    x, y = points
    reach = FAR * np.median(band[1] - band[0])
    low, high = band[0].min() - reach, band[1].max() + reach
    far = (y < low) | (y > high)
    ax.fill_between(grid, *band, color=BLUE, alpha=0.15, linewidth=0, label="95% of new values")
    _scatter(ax, x[~far], y[~far], None if weights is None else weights[~far])
    if far.any():
        edge = np.clip(y[far], low, high)
        ax.plot(x[far], edge, "x", color=GREY, label=f"{far.sum():,} beyond the axis")
    for (name, line), colour in zip(lines.items(), (BLUE, ORANGE, GREEN), strict=False):
        ax.plot(grid, np.where((low < line) & (line < high), line, np.nan), c=colour, label=name)
    if _uncrowd(ax.xaxis, ax.set_xscale, x):
        _uncrowd(ax.yaxis, ax.set_yscale, np.r_[y[~far], lines["fit"]])
    ax.set(xlabel=plain(labels[0]), ylabel=plain(labels[1]))
    ax.legend(frameon=False)
    return figure


def plot_tail(standardised: Floats, law: Any, caveat: str = "") -> Figure:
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
    _compress(ax.xaxis, ax.set_xscale)
    _compress(ax.yaxis, ax.set_yscale)
    ax.set(xlabel="quantile of the fitted law", ylabel="residual, in scales")
    ax.set_title(caveat, fontsize=10)
    ax.legend(frameon=False)
    return figure


def plot_residuals(
    centres: Floats, standardised: Floats, band: tuple[float, float], name: str, caveat: str
) -> Figure:
    """Residuals against the fit, with running quartiles and the noise's 95% band."""
    figure, (ax,) = new_figure(panel=(6.4, 4.4))
    ax.axhspan(*band, color=BLUE, alpha=0.12, linewidth=0, label="95% of the noise")
    _scatter(ax, centres, standardised)
    # Rows with one centre share a bin, or their order in the table would show as a pattern.
    shares = np.linspace(0, 1, int(np.clip(len(centres) // 25, 1, 12)) + 1)[1:-1]
    places = np.searchsorted(np.quantile(centres, shares), centres)
    bins = [places == place for place in np.unique(places)]
    if len(bins) > 1:
        at = [np.median(centres[rows]) for rows in bins]
        low, middle, high = np.transpose([np.quantile(standardised[r], QUARTILES) for r in bins])
        ax.plot(at, middle, color=ORANGE, label="running median and quartiles")
        ax.plot(at, low, at, high, color=ORANGE, linewidth=0.8, linestyle="--")
    _compress(ax.yaxis, ax.set_yscale)
    _uncrowd(ax.xaxis, ax.set_xscale, centres)
    ax.set(xlabel=f"fitted centre of {plain(name)}", ylabel="residual, in scales")
    ax.set_title(caveat, fontsize=10)
    figure.legend(frameon=False, loc="outside lower center", ncols=2)
    return figure


def plot_influence(
    leverage: Floats, standardised: Floats, moves: Floats, names: Mapping[int, str]
) -> Figure:
    """Leverage against residual. A marker's area is how far the row moves the coefficients."""
    figure, (ax,) = new_figure(panel=(6.4, 4.4))
    rows = np.argsort(-moves)[:MAX_POINTS]
    sizes = 6 + 200 * moves[rows] / max(moves.max(), 1)
    ax.scatter(leverage[rows], standardised[rows], sizes, BLUE, alpha=0.4, linewidths=0)
    for (row, name), colour in zip(names.items(), COLOURS[1:], strict=False):
        size, label = sizes[rows == row] + 30, f"{plain(name)}: {moves[row]:.2g}"
        ax.scatter(leverage[row], standardised[row], size, colour, edgecolors="k", label=label)
    figure.legend(frameon=False, loc="outside right center", fontsize=9)
    _compress(ax.yaxis, ax.set_yscale)
    ax.set(xlabel="leverage", ylabel="residual, in scales")
    ax.set_title("Standard errors by which leaving a row out moves the fit", fontsize=10)
    return figure


def plot_curves(panels: Mapping[str, tuple[Any, ...]], response: str, caveat: str) -> Figure:
    """For each regressor: a grid, the centre and its interval, rows, their values, any levels."""
    columns = min(len(panels), 3)
    figure, axes = new_figure(-(-len(panels) // columns), columns, (4.0, 3.1))
    for ax in axes[len(panels) :]:
        ax.remove()
    for ax, (name, (grid, (centre, low, high), x, y, levels)) in zip(
        axes, panels.items(), strict=False
    ):
        if levels is None:
            ax.fill_between(grid, low, high, color=BLUE, alpha=0.25, linewidth=0)
            ax.plot(grid, centre, color=BLUE)
        else:
            x = x + np.random.default_rng(0).uniform(-0.2, 0.2, len(x))
            ax.vlines(grid, low, high, color=BLUE, zorder=3)
            ax.plot(grid, centre, "o", color=BLUE, zorder=3)
            slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
            ax.set_xticks(grid, map(plain, levels), **slant if len("".join(levels)) > 30 else {})
        _scatter(ax, x, y)
        first, last = np.nanquantile(y, [0.01, 0.99])
        bottom, top = min(first, np.nanmin(low)), max(last, np.nanmax(high))
        crowded = levels is None and _uncrowd(ax.xaxis, ax.set_xscale, x)
        if not (crowded and _uncrowd(ax.yaxis, ax.set_yscale, centre)):
            ax.set_ylim(bottom - (top - bottom) / 10, top + (top - bottom) / 10)
        ax.set(xlabel=plain(name), ylabel=plain(response))
    if caveat:
        figure.suptitle(caveat, fontsize=9)
    return figure
