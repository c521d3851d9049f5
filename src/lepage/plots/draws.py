"""Figures of posterior draws."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from lepage.numerics.types import Floats
from lepage.plots.figure import BLUE, GREY, Figure, new_figure, plain

MAX_PANELS = 16
TRACE_POINTS = 1000  # per chain; more would not show


def _panels(draws: Mapping[str, Floats]) -> tuple[Figure, list[tuple[Any, Floats]]]:
    names = [name for name, values in draws.items() if np.ptp(values) > 0]
    if not names:
        raise ValueError("this fit has no posterior draws to plot; use method='bayes'")
    shown = names if len(names) <= MAX_PANELS else names[: MAX_PANELS - 4] + names[-4:]
    columns = math.ceil(math.sqrt(len(shown)))
    figure, axes = new_figure(math.ceil(len(shown) / columns), columns, (3.2, 2.2))
    if len(shown) < len(names):
        figure.suptitle(f"{len(shown)} of {len(names)} parameters")
    for ax in axes[len(shown) :]:
        ax.remove()
    for ax, name in zip(axes, shown, strict=False):
        ax.set_title(plain(name), fontsize="medium")
    return figure, [(ax, draws[name]) for ax, name in zip(axes, shown, strict=False)]


def plot_posterior(draws: Mapping[str, Floats]) -> Figure:
    """A histogram of each parameter, with its 95% interval."""
    figure, panels = _panels(draws)
    for ax, values in panels:
        first, low, high, last = np.quantile(values, [0.001, 0.025, 0.975, 0.999])
        ax.hist(values.ravel(), 40, range=(first, last), density=True, color=BLUE, alpha=0.75)
        for end in (low, high):
            ax.axvline(end, color=GREY, linestyle=":")
        ax.locator_params(axis="x", nbins=4)
        ax.set_yticks([])
        ax.spines["left"].set_visible(False)
    return figure


def plot_trace(draws: Mapping[str, Floats]) -> Figure:
    """Each chain's path."""
    figure, panels = _panels(draws)
    for ax, values in panels:
        steps = np.arange(0, values.shape[1], math.ceil(values.shape[1] / TRACE_POINTS))
        ax.plot(steps, values[:, steps].T, linewidth=0.4, alpha=0.7)
    return figure
