"""Figures of the growth model."""

from collections.abc import Mapping

from lepage.numerics.types import Floats
from lepage.plots.figure import BLUE, GREY, ORANGE, Figure, new_figure


def plot_fan(
    steps: Floats,
    mean: Floats,
    bands: Mapping[float, tuple[Floats, Floats]],
    asymptotic: tuple[Floats, Floats],
    paths: Floats,
    new: bool,
) -> Figure:
    """Output against innovations. ``bands`` maps rising levels to intervals."""
    figure, (ax,) = new_figure(panel=(7.0, 4.4))
    for depth, (level, (low, high)) in enumerate(reversed(list(bands.items())), 1):
        shade = BLUE, 0.13 * depth
        ax.fill_between(steps, low, high, color=shade, linewidth=0, label=f"{100 * level:g}%")
    ax.plot(steps, mean, color=BLUE, label="mean")
    ax.plot(steps, paths.T, color=GREY, linewidth=0.6)[0].set_label("simulated economies")
    ax.plot(steps, asymptotic[0], "--", color=ORANGE, label="asymptotic interval")
    ax.plot(steps, asymptotic[1], "--", color=ORANGE)
    ax.set_xlabel("further innovations" if new else "innovations")
    ax.set_ylabel("output of new sectors" if new else "output")
    ax.set(xlim=(0, steps[-1]), ylim=(0, None))
    ax.legend(frameon=False, loc="upper left", fontsize="small")
    return figure


def plot_cv(steps: Floats, cv: Floats, limit: float) -> Figure:
    """The coefficient of variation against innovations, with its limit."""
    figure, (ax,) = new_figure()
    ax.semilogx(steps, cv, label="exact")
    ax.axhline(limit, color=GREY, linestyle=":", label="limit")
    ax.set(xlabel="innovations", ylabel="coefficient of variation of output")
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False)
    return figure
