"""The figure of a random measure's realisation."""

import numpy as np

from lepage.measures.atomic import AtomicMeasure
from lepage.plots.figure import Figure, new_figure

POINTS = 400  # on an even grid; as many of the largest jumps are drawn exactly


def plot_path(measure: AtomicMeasure) -> Figure:
    """The mass up to each point, over the range that holds nearly all of the base and the mass."""
    if measure.atoms.ndim > 1:
        raise ValueError("only a measure on the line has a path")
    order = np.argsort(measure.shares)[::-1][:POINTS]
    jumps = measure.atoms[order].astype(float)
    visible = np.append(jumps[measure.shares[order] > 0.01], measure.base.quantile([0.002, 0.998]))
    margin = 0.02 * np.ptp(visible)
    low, high = visible.min() - margin, visible.max() + margin
    x = np.concatenate([np.linspace(low, high, POINTS), jumps, np.nextafter(jumps, -np.inf)])
    x = np.sort(x[(low <= x) & (x <= high)])
    figure, (ax,) = new_figure()
    ax.plot(x, measure(high=x))
    ax.set(xlabel="x", ylabel="mass up to x", ylim=(0, None))
    return figure
