"""What is settled before the chains run: the columns' coordinates and the kind of covariance.

A pilot chain with a fixed seed does it, so that these depend on the data alone.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lepage.models.mixture.coordinates import Coordinates, as_rows
from lepage.models.mixture.model import Model
from lepage.models.mixture.partition_prior import tabulate
from lepage.models.mixture.sampler import FIRST_POINTS, Chain
from lepage.models.mixture.search import log_masses, refine
from lepage.models.mixture.state import DF
from lepage.models.mixture.ties import MIN_LEVELS, MIN_WIDTH, levels, unround
from lepage.numerics.threads import thread_map
from lepage.numerics.types import Floats

# Diagonal covariances must raise the evidence by this much a row. Below it, they have more often
# won by slicing a correlated group than by parting round ones.
MARGIN = 0.15
AMPLE = 15  # rows for each entry of a covariance; with so many, diagonal ones cannot gain that much
MAX_FULL = 64  # columns; past this, full covariances take too long
MAX_SIZE = 1e130
NORMAL_IQR = 1.349
DIGITS = 9  # standardised values are rounded, so that other units give the very same chains
WILD = 3  # a value this many times the range of the middle 98% beyond it does not set a bend's end
MAX_BEND = 12.0
# A bend's prior is hyperbolic: about normal while it is slight, and then each unit costs this much
# log-density. Bends that came cheaper would pass off overlapping groups as one skewed group.
BEND_PRICE, SLIGHT = 7.0, 1.5
MIN_ROWS, ROWS_PER_COLUMN = 20, 4  # with fewer, bends would follow chance
TURNS, STEPS = 12, 8  # turns of the chain and of the bends, and quasi-Newton steps in each
REFINE = 5  # turns between searches for components that fall in two
NUDGE = 1e-6  # for the slope of a bent value in its bend


class Pilot(NamedTuple):
    """The data's coordinates and points, and the log evidence that the pilot chain found."""

    coordinates: Coordinates
    points: Floats
    diagonal: bool
    evidence: float


def run_pilot(values: Floats, covariance: str | None, components: str) -> Pilot:
    """Coordinates for columns that all vary, and the kind of covariance if none is given.

    With many columns either kind can go wrong. Diagonal covariances cut correlated clusters into
    slices, and full ones cost so many parameters that round clusters are joined. The kind with the
    higher evidence is taken.
    """
    size = np.nanmax(np.abs(values), axis=0)
    if size.max() > MAX_SIZE or size.min() < 1 / MAX_SIZE:
        raise ValueError(
            f"each column's largest value must be from {1 / MAX_SIZE:g} to {MAX_SIZE:g} in size, "
            "so that its variance fits in a float; change its units"
        )
    n, d = values.shape
    if covariance is not None:
        kinds = [covariance == "diagonal"]
    elif d > 1 and (n <= 2 * d or d > MAX_FULL):
        kinds = [True]
    else:
        kinds = [False] if d == 1 or n >= AMPLE * d**2 else [False, True]
    distinct = levels(values)
    low, centre, high = np.transpose([np.quantile(each, [0.25, 0.5, 0.75]) for each in distinct])
    spread = (high - low) / NORMAL_IQR
    z = unround(Coordinates.linear(centre, spread).checked(values).round(DIGITS))
    standard = Coordinates(np.zeros(d), np.ones(d), _ends(z), np.zeros(d), np.zeros(d)).centred(z)
    limits = MAX_BEND * np.array([len(each) >= MIN_LEVELS for each in distinct])

    def settle(diagonal: bool) -> Pilot:
        enough = n >= max(MIN_ROWS, ROWS_PER_COLUMN * (1 if diagonal else d))
        allowed = limits * (components == "skewed" and enough)
        bent, evidence = standard, 0.0
        if allowed.any() or len(kinds) > 1:
            bent, evidence = _alternate(z, standard, allowed, diagonal, components != "normal")
        coordinates = replace(bent, centre=centre, spread=spread)
        return Pilot(coordinates, bent(z)[0], diagonal, evidence)

    margin = MARGIN * min(n, FIRST_POINTS)
    return max(thread_map(settle, kinds), key=lambda p: p.evidence - margin * p.diagonal)


def _ends(z: Floats) -> Floats:
    """The least and the greatest value of each column that is not wild, at least on 0's sides."""
    low = np.nanquantile(z, 0.01, axis=0, method="higher")
    high = np.nanquantile(z, 0.99, axis=0, method="lower")
    reach = WILD * np.abs(high - low)
    tame = np.where((z >= low - reach) & (z <= high + reach), z, 0.0)
    return np.array([tame.min(axis=0, initial=-MIN_WIDTH), tame.max(axis=0, initial=MIN_WIDTH)])


def _alternate(
    z: Floats, coordinates: Coordinates, limits: Floats, diagonal: bool, heavy: bool
) -> tuple[Coordinates, float]:
    """Stochastic EM for the bends, on the first points of a random order; and the log evidence.

    The chain starts with many components, so that no bend is fitted to the gap between two groups.
    """
    rng = np.random.default_rng(0)
    z = z[rng.permutation(len(z))[:FIRST_POINTS]]
    model = Model(coordinates(z)[0], diagonal, heavy, None, *tabulate("dirichlet", len(z)))
    chain = Chain(model, np.arange(len(z)), rng)
    for turn in range(TURNS):
        if turn % REFINE == REFINE - 1:
            refine(chain)
        chain.tune(turn)
        if limits.any():
            filled = np.where(np.isnan(z), coordinates.undo(as_rows(chain.data)), z)
            coordinates = _fit_bends(filled, coordinates, limits, chain).centred(z)
            chain.replace_points(coordinates(filled)[0])
    chain.tune(TURNS)
    return coordinates, log_masses(chain).mean() + np.nansum(coordinates(z)[1])


def _fit_bends(z: Floats, coordinates: Coordinates, limits: Floats, chain: Chain) -> Coordinates:
    """Raise the density of the points given the chain's labels and weights.

    The covariances are integrated out, under a base measure centred on their pooled value.
    """
    from scipy.optimize import minimize

    (labels, scales, _, numbers), (n, d) = chain.state, z.shape
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    z, scales, ends = z[order], scales[order, None], np.cumsum(sizes)
    starts, df, blocks = ends - sizes, numbers[DF], len(chain.data)
    powers = (df + sizes)[:, None, None, None]

    def loss(bends: Floats) -> tuple[float, Floats]:
        y, slopes = coordinates.bent(bends)(z)
        means = np.add.reduceat(scales**2 * y, starts) / np.add.reduceat(scales**2, starts)
        residuals = (scales * (y - np.repeat(means, sizes, axis=0))).T.reshape(blocks, -1, n)
        parts = np.split(residuals, ends[:-1], axis=2)
        scatters = np.array([part @ part.transpose(0, 2, 1) for part in parts])
        scale = df * (scatters.sum(axis=0) / n + MIN_WIDTH**2 / 12 * np.eye(d // blocks))
        value = len(sizes) * df / 2 * np.linalg.slogdet(scale)[1].sum() + slopes.sum()
        value -= (df + sizes) @ np.linalg.slogdet(scatters + scale)[1].sum(axis=1) / 2
        pulls = powers * np.linalg.inv(scatters + scale)
        pulls += df / n * (pulls.sum(axis=0) - len(sizes) * df * np.linalg.inv(scale))
        pull = np.concatenate([a @ b for a, b in zip(pulls, parts, strict=True)], axis=2)
        moved, moved_slopes = coordinates.bent(bends + NUDGE)(z)
        rise = moved_slopes - slopes - scales * pull.reshape(d, n).T * (moved - y)
        lengths = np.hypot(bends, SLIGHT)
        price = BEND_PRICE * lengths.sum()
        return price - value, BEND_PRICE * bends / lengths - rise.sum(axis=0) / NUDGE

    bounds, options = np.transpose([-limits, limits]), {"maxiter": STEPS}
    found = minimize(loss, coordinates.bends, jac=True, bounds=bounds, options=options)
    return coordinates.bent(found.x)
