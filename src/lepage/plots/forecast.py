"""The fan chart of a forecast, the volatility of a series, and the parts of a portfolio's risk."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from lepage.plots.figure import BLUE, GREY, RED, Figure, new_figure, plain

WIDE = (8.0, 3.7)  # inches
MOST_HOLDINGS = 30
NEUTRAL = 0.3  # net weight over gross, below which shares of the net would mean little
LEAST_SHOWN, PAST_PER_STEP = 60, 4  # how much of the history is drawn


def time_axis(ax: Any, index: pd.Index) -> Any:
    """Label the x axis for this index, and give its places: dates, numbers or positions."""
    if index.name is not None:
        ax.set_xlabel(plain(index.name))
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if isinstance(index, pd.DatetimeIndex):
        ax.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))
        return index.tz_localize(None).to_numpy()
    return index.to_numpy() if index.dtype.kind in "iuf" else np.arange(len(index))


def plot_fan(history: pd.Series, median: pd.Series, bands: Mapping[float, pd.DataFrame]) -> Figure:
    """The end of the history, then the median within ``low`` and ``high`` at each level."""
    figure, (ax,) = new_figure(panel=WIDE)
    past = history.iloc[-max(LEAST_SHOWN, PAST_PER_STEP * len(median)) :]
    if past.index.dtype == median.index.dtype and (past.index < median.index[0]).all():
        index = past.index.append(median.index)
    else:
        index = pd.RangeIndex(1 - len(past), len(median) + 1, name="steps ahead")
    before, after = np.split(time_axis(ax, index), [len(past)])
    ax.plot(before, past, color=GREY, linewidth=1, marker=".", markersize=3, label="observed")
    for rank, level in enumerate(sorted(bands, reverse=True), 1):
        style = {"color": BLUE, "alpha": 0.35 * rank / len(bands), "label": f"{100 * level:g}%"}
        if len(after) > 1:
            ax.fill_between(after, bands[level]["low"], bands[level]["high"], linewidth=0, **style)
        else:
            ax.vlines(after, bands[level]["low"], bands[level]["high"], linewidth=8, **style)
    ax.plot(after, median, color=BLUE, marker="." if len(after) == 1 else "", label="median")
    if history.name is not None:
        ax.set_ylabel(plain(history.name))
    figure.legend(frameon=False, loc="outside upper center", ncols=len(bands) + 2)
    return figure


def plot_volatility(residuals: pd.Series, scales: pd.Series, ends: Any, p: float) -> Figure:
    """The residuals between their quantiles at p and 1 − p, whose standard ``ends`` are given."""
    figure, (top, bottom) = new_figure(2, panel=(WIDE[0], 2.6))
    bottom.sharex(top)
    times, (low, high) = time_axis(bottom, scales.index), np.outer(ends, scales)
    outside = ((residuals < low) | (residuals > high)).to_numpy()
    band = f"{100 * p:g}% to {100 - 100 * p:g}%, one step ahead"
    top.fill_between(times, low, high, color=BLUE, alpha=0.3, linewidth=0, label=band)
    top.plot(times, residuals, ".", color=GREY, markersize=1.5, rasterized=True)
    top.plot(times[outside], residuals[outside], ".", color=RED, markersize=3, label="outside")
    bottom.plot(times, scales, color=BLUE, linewidth=0.8)
    top.set(ylabel="residual")
    bottom.set(ylabel="scale", ylim=(0, 1.05 * scales.max()))
    figure.legend(frameon=False, loc="outside upper center", ncols=2)
    return figure


def plot_contributions(table: pd.DataFrame) -> Figure:
    """Each holding's ``share`` of the shortfall beside its share of the ``weight``."""
    net, gross = table["weight"].sum(), table["weight"].abs().sum()
    total, label = (net, "weight") if net > NEUTRAL * gross else (gross, "share of gross weight")
    table = table.assign(weight=table["weight"] / total)
    shown = table.loc[table["share"].abs().nlargest(MOST_HOLDINGS).index].sort_values("share")
    figure, (ax,) = new_figure(panel=(6.0, 1.4 + 0.24 * len(shown)))
    places = np.arange(len(shown))
    ax.barh(places, 100 * shown["share"], color=BLUE, label="share of the expected shortfall")
    ax.plot(100 * shown["weight"], places, "D", color=RED, markersize=4, label=label)
    ax.set_yticks(places, [plain(name) for name in shown.index])
    ax.set_xlabel("percent" + (f", the {len(shown)} largest" if len(shown) < len(table) else ""))
    figure.legend(frameon=False, loc="outside upper center", ncols=2)
    return figure
