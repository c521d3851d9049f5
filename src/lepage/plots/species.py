"""The figures of a species fit, from its tables."""

import pandas as pd
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from lepage.partitions.counts import Counts
from lepage.plots.figure import BLUE, GREY, SKY, Figure, new_figure


def plot_curve(curve: pd.DataFrame, counts: Counts) -> Figure:
    """Species against draws: rarefaction up to the sample, then the forecast, with their band."""
    figure, (ax,) = new_figure()
    ax.fill_between(
        curve.index, curve["low"], curve["high"], color=BLUE, alpha=0.2, lw=0, label="interval"
    )
    ax.plot(curve["species"][curve.index <= counts.n], color=BLUE, label="rarefaction")
    ax.plot(curve["species"][curve.index >= counts.n], "--", color=BLUE, label="forecast")
    ax.plot(counts.n, counts.k, "o", color="black", label="sample")
    ax.set(
        xlabel="draws",
        ylabel="species",
        xlim=(0, None),
        ylim=(0, None),
        title="Species accumulation",
    )
    ax.xaxis.set_major_locator(MaxNLocator(5))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(EngFormatter(sep=""))
    ax.legend(frameon=False, loc="lower right")
    return figure


def plot_frequencies(table: pd.DataFrame) -> Figure:
    """The observed numbers of species seen once, twice, ... beside the fitted ones."""
    figure, (ax,) = new_figure()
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


def plot_backtest(table: pd.DataFrame, level: float) -> Figure:
    """Each model's error and coverage against the share of the sample that it was given."""
    figure, (left, right) = new_figure(1, 2)
    # Hollow markers of different shapes stay visible where models coincide.
    for (model, rows), marker in zip(table.groupby("model", sort=False), "os^x", strict=False):
        for ax, column in ((left, "error"), (right, "coverage")):
            ax.plot(rows["share"], rows[column], marker=marker, fillstyle="none", label=model)
    right.axhline(level, color=GREY, linestyle=":")
    left.set(title="Error of the forecast total", ylim=(0, None))
    right.set(title=f"Coverage of the {100 * level:g}% interval", ylim=(-0.03, 1.03))
    shares = table["share"].unique()
    for ax in (left, right):
        ax.set(xscale="log", xlabel="share of the sample used")
        ax.set_xticks(shares, [f"{100 * share:g}%" for share in shares])
        ax.minorticks_off()
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    left.legend(frameon=False)
    return figure
