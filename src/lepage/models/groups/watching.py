"""The engine's log-posterior of a linear model, made to leave each row's part behind.

The sampler puts the effects into that model's offset, so it needs no family's code and no prior's.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lepage.inference.density import Density
from lepage.inference.likelihood import Data
from lepage.inference.predictor import NO_ROWS, Inputs
from lepage.inference.rows import (
    CENTRE,
    D_CENTRE,
    NOTHING,
    WORK_ROWS,
    Noise,
    Observed,
    observe,
)
from lepage.models.groups.batches import Batch, to_rows
from lepage.models.regression.predictor import LinearPredictor, linear_kernel
from lepage.noise.family import VALUE
from lepage.numerics.compile import kernel, subroutine
from lepage.numerics.pointers import address_of, call_address
from lepage.numerics.types import Floats

RESIDUAL, SLOPE, LOGLIK, WATCHED = range(4)
"""What is kept of each row. The last two are weighted."""


class Given(NamedTuple):
    """A term's rows, given the other terms."""

    density: int  # the address of ``likelihood.log_density``
    data: Data
    batch: Batch
    base: Floats  # the offset without this term's effects
    weights: Floats  # the surrogate of a row with centre η is target·η − weight·η²/2
    targets: Floats
    seen: Floats  # (watched, row) at the latest evaluation, a view of the predictor's numbers
    rows: Floats  # the same at the chain's state


@kernel
def _observe(
    noise: Noise,
    observed: Observed,
    theta: Floats,
    state: Floats,
    first: int,
    size: int,
    work: Floats,
    place: int,
    varying: bool,
    rows: Floats,
    gradient: Floats,
) -> float:
    total = observe(
        noise, observed, theta, state, first, size, work, place, varying, rows, gradient
    )
    weights, values, out = observed.weights[first:], rows[VALUE], work[WORK_ROWS, place:]
    for i in range(size):
        out[i] = values[i] * weights[i] if len(weights) else values[i]
    return total


@kernel
def _watch(
    inputs: Inputs, y: Floats, theta: Floats, first: int, size: int, work: Floats, gradient: Floats
) -> float:
    n, own = len(y), inputs.numbers[first:]
    residuals, slopes, logliks, y = (
        own[RESIDUAL * n :],
        own[SLOPE * n :],
        own[LOGLIK * n :],
        y[first:],
    )
    if len(gradient):
        for i in range(size):
            residuals[i] = y[i] - work[CENTRE, i]
        for i in range(size):
            slopes[i] = work[D_CENTRE, i]
        for i in range(size):
            logliks[i] = work[WORK_ROWS, i]
        for j in range(len(theta)):
            inputs.numbers[WATCHED * n + j] = theta[j]
    return linear_kernel(inputs, y, theta, first, size, work, gradient)


@dataclass(frozen=True, eq=False)
class WatchedPredictor(LinearPredictor):
    """With a gradient, it leaves in ``inputs.numbers`` what is watched of the rows, and then θ."""

    kernel, scratch = staticmethod(_watch), 1

    def distinguishing(self) -> None:
        return None


def own_data(density: Density) -> tuple[Data, Floats]:
    """The data of a watched problem with memory of their own, and where the rows are ``seen``."""
    data, v = density.data, NOTHING
    inputs, n = data.predictor.inputs, len(data.observed.y)
    offsets = np.vstack([np.empty(n), *inputs.offsets[1:]])
    inputs = inputs._replace(offsets=offsets, numbers=np.zeros(WATCHED * n + len(data.theta)))
    where = address_of(
        _observe, data.noise, data.observed, v, v, 0, 0, NO_ROWS, 0, False, NO_ROWS, v
    )
    noise, predictor = data.noise._replace(observe=where), data.predictor._replace(inputs=inputs)
    seen = inputs.numbers[: WATCHED * n].reshape(WATCHED, n)
    return data._replace(predictor=predictor, noise=noise), seen


@subroutine
def evaluate(given: Given, point: Floats, effects: Floats, gradient: Floats) -> float:
    """The log-likelihood at these effects, with the shared parameters' priors. Fills ``seen``."""
    to_rows(given.batch, effects, given.base, given.data.predictor.inputs.offsets[0])
    return call_address(given.density, 0.0, (given.data, point, gradient))


@subroutine
def keep_rows(given: Given) -> None:
    """The latest evaluation was at the chain's state."""
    for k in range(WATCHED):
        seen, out = given.seen[k], given.rows[k]
        for i in range(len(out)):
            out[i] = seen[i]
