"""The figures of a species fit, from its tables."""

from typing import Any

import pandas as pd
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from lepage.partitions.counts import Counts
from lepage.plots.figure import BLUE, GREY, SKY, Figure, figure_on


def count_ticks(*axes: Any) -> None:
    """Mark these axes with a few short numbers, such as 20k."""
    for axis in axes:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(EngFormatter(sep=""))


def plot_curve(curve: pd.DataFrame, counts: Counts, ax: Any = None) -> Figure:
    """Species against draws: rarefaction up to the sample, then the forecast, with their band."""
    figure, (ax,) = figure_on(ax)
    label = "band for this sample"
    ax.fill_between(
        curve.index, curve["low"], curve["high"], color=BLUE, alpha=0.2, lw=0, label=label
    )
    ax.plot(curve["species"][curve.index <= counts.n], color=BLUE, label="rarefaction")
    ax.plot(curve["species"][curve.index >= counts.n], "--", color=BLUE, label="forecast")
    ax.plot(counts.n, counts.k, "o", color="black", label="sample")
    ax.set(
        xlabel="draws" if counts.units is None else "units",
        ylabel="species",
        xlim=(0, None),
        ylim=(0, None),
        title="Species accumulation",
    )
    count_ticks(ax.xaxis, ax.yaxis)
    ax.legend(frameon=False, loc="lower right")
    return figure


def plot_frequencies(table: pd.DataFrame, ax: Any = None) -> Figure:
    """The observed numbers of species seen once, twice, ... beside the fitted ones."""
    figure, (ax,) = figure_on(ax)
    ax.bar(table.index, table["observed"], color=SKY, label="observed")
    ax.errorbar(
        table.index,
        table["fitted"],
        2 * table["fitted"] ** 0.5,
        fmt="o",
        ms=4,
        color="black",
        label="fitted ± 2 sd",
    )
    ax.set(xlabel="times seen", ylabel="species", ylim=(0, None), title="Frequency counts")
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True))
    ax.legend(frameon=False)
    return figure


def plot_backtest(table: pd.DataFrame, level: float, ax: Any = None) -> Figure:
    """Each model's error and coverage against the share of the sample that it was given."""
    figure, (left, right) = figure_on(ax, 2)
    panels = [(left, "error")] if left is right else [(left, "error"), (right, "coverage")]
    shares = table["share"].unique()
    for axis, column in panels:
        # Hollow markers of different shapes stay visible where models coincide.
        for (model, rows), marker in zip(table.groupby("model", sort=False), "os^x", strict=False):
            axis.plot(rows["share"], rows[column], marker=marker, fillstyle="none", label=model)
        axis.set(xscale="log", xlabel="share of the sample used")
        axis.set_xticks(shares, [f"{100 * share:g}%" for share in shares])
        axis.minorticks_off()
        axis.yaxis.set_major_formatter(PercentFormatter(1))
    left.set(title="Error of the forecast total", ylim=(0, None))
    if right is not left:
        right.axhline(level, color=GREY, linestyle=":")
        right.set(title=f"Coverage of the {100 * level:g}% interval", ylim=(-0.03, 1.03))
    left.legend(frameon=False)
    return figure
