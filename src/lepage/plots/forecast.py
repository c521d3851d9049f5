"""The fan chart of a forecast."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from lepage.plots.figure import BLUE, GREY, Figure, new_figure, plain

WIDE = (8.0, 3.7)  # inches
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
