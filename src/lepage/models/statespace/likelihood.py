"""The likelihood of a model by the Gaussian-sum filter, at a chosen fineness."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lepage.models.statespace.gaussian_sum import Terms, gaussian_sum
from lepage.models.statespace.langevin import WINDOWS
from lepage.models.statespace.merging import Grid, new_components, new_work
from lepage.models.statespace.system import System
from lepage.models.statespace.tilt import reweight
from lepage.numerics.threads import blocks, checkpoint
from lepage.numerics.types import Bools, Floats

# Merging errs by about width² at each step, at random. Classes that narrow with the fourth root of
# the length keep the error of the whole near 0.1, and at this length they are one sd wide.
UNIT_LENGTH = 2000
LENGTHS = 0.4, 5.0  # of that one, between which it holds: shorter is cheap, and longer too dear
NEGLIGIBLE = 5e-5  # at that length; ten times more doubles the error, and less gains nothing
USUAL_JUMP = 2e-3  # a jump's chance in a step, down to which it is far from negligible
RAREST = 1e-8  # the factor on what is negligible for a state that never jumps
# Factors on the fineness: a normal state is cheap, and the tail that a ramp runs in is delicate.
NORMAL_STATE, TILTED = 1.4, 1.5
REACH = 3.0  # of a noise's mixture, in ranges of the data
STRETCH = 2000  # steps between returns to Python
RAMP = 5.0  # the move of a smoothed normal state, in its sds, from which a filter needs a tilt
SMOOTHING, DECAY = 25.0, 0.7  # a first variance, in a move's, and its fall at each reweighting
REWEIGHTINGS = 200  # at most: a ramp grows by a row in every few
_NONE = np.empty((0, 0))


class Resolution(NamedTuple):
    """The error falls with the square of ``fineness``, while components fit in ``capacity``."""

    fineness: float = 1.0
    capacity: int = 1000
    windows: int = WINDOWS  # of a Langevin step


class Filtered(NamedTuple):
    """Each step's log-likelihood and cdf, and the mean and covariance of the last state."""

    loglik: Floats
    cdf: Floats
    mean: Floats
    cov: Floats


class Series(NamedTuple):
    """Observations (time, series), the gaps before them, and the rows that make their signals.

    A row may be longer than the model's state. The rest multiplies constant coefficients, whose
    prior is normal round 0 with covariance ``prior``.
    """

    y: Floats
    gaps: Floats
    rows: Floats
    prior: Floats = _NONE


def filter_series(
    system: System,
    series: Series,
    resolution: Resolution,
    with_cdf: bool = False,
    tilt: Floats = _NONE,
) -> Filtered:
    """Run the filter. A step that the model cannot explain has a log-likelihood of −inf."""
    y, gaps, rows, prior = series
    fineness = resolution.fineness * min(max(len(y) / UNIT_LENGTH, LENGTHS[0]), LENGTHS[1]) ** 0.25
    fineness *= 1.0 if system.jumps else NORMAL_STATE
    if system.damping is not None:  # a normal kick is exact in one window
        system = replace(system, windows=resolution.windows if system.jumps else 1)
    (terms, jump), moving = _terms(system, series, fineness), len(system.mean)
    mean, cov = np.zeros(rows.shape[2]), np.zeros((rows.shape[2],) * 2)
    mean[:moving], cov[:moving, :moving], cov[moving:, moving:] = system.mean, system.cov, prior
    capacity = 2 if system.normal else resolution.capacity
    views = moving if system.jumps else min(moving, 2)
    sums = new_components(capacity, mean, cov)
    work = new_work(capacity, len(mean), views, int(np.diff(terms.start).max()))
    # A normal state that lags behind the data catches up only through unlikely components.
    # One that seldom jumps must likewise keep its jumps, until many observations have judged them.
    rarity = 1e-250 if len(tilt) else min(max(jump / USUAL_JUMP, RAREST), 1.0)
    least = NEGLIGIBLE / fineness**4 * rarity
    power = min(2.0, max(min(noise.powers) for noise in system.state_noise))
    # With one view there are few classes, and all can be fine.
    grid = Grid(1 / fineness, 1 / fineness, least / 5 if views > 1 else 0.0, least, power)
    loglik, cdf = np.zeros(len(y)), np.full(len(y) * with_cdf, np.nan)
    for part in blocks(len(y), STRETCH):
        checkpoint()
        given = y[part], rows[part], *system.dynamics(gaps[part])[:3], tilt[part]
        gaussian_sum(*given, terms, sums, work, grid, loglik[part], cdf[part])
        if not np.isfinite(loglik[part]).all():
            return Filtered(np.full(len(y), -np.inf), cdf, mean, cov)
    weight, means, covs = (part[: sums.size[0]] for part in sums[1:4])
    mean = weight @ means
    cov = np.einsum("k,kab->ab", weight, covs) + (means - mean).T * weight @ (means - mean)
    return Filtered(loglik, cdf, mean, cov)


def filter_whole(system: System, series: Series, resolution: Resolution) -> Filtered:
    """As ``filter_series``, but right in the sum of the steps even if a normal state must shift.

    The steps' own terms then mean nothing. A filter can lose likely paths and cannot invent them,
    so the greater of the plain and the tilted results is the better.
    """
    plain = filter_series(system, series, resolution)
    if (tilt := find_tilt(system, series)) is None:
        return plain
    tilted = filter_series(
        system, series, resolution._replace(fineness=TILTED * resolution.fineness), tilt=tilt
    )
    return max(plain, tilted, key=lambda result: result.loglik.sum())


def find_tilt(system: System, series: Series) -> Floats | None:
    """The tilt (time, state) if outliers may hide a ramp of a normal state, else None."""
    errors = system.observation_noise
    if system.jumps or not any(e.heavy for e in errors):
        return None
    dynamics, moving = system.dynamics(series.gaps), len(system.mean)
    y, rows = series.y - [e.loc for e in errors], np.ascontiguousarray(series.rows[..., :moving])
    noise = np.array([(e.unit**2 + 1e-300, 1 / min(e.powers)) for e in errors])
    # A path that starts out following every observation would stay so. So it starts too smooth.
    extra = SMOOTHING * np.median(np.sum((rows @ dynamics.loading) ** 2, axis=2), axis=0)
    var, tilt = np.tile(noise[:, 0] + extra, (len(y), 1)), np.empty((len(y), moving + 1))
    for step in range(REWEIGHTINGS):
        checkpoint()
        widened = noise + np.outer(extra * DECAY**step, [1, 0])
        if reweight(y, rows, *dynamics[:3], system.mean, system.cov, widened, var, tilt) < 0.01:
            break
    ramps = _ramps(np.einsum("ta,taj->tj", tilt[:-1, :-1], dynamics.loading[1:]))
    ramps[: moving + 1] = False  # a state that is still unknown moves freely
    tilt[np.append(~ramps, True), :-1] = 0.0
    return tilt if ramps.any() else None


def _ramps(kicks: Floats) -> Bools:
    """The runs of standard draws (time, noise) of one sign that add up to far more than chance."""
    ramps = np.zeros(len(kicks), bool)
    for draws in kicks.T:
        run = np.cumsum(np.diff(np.sign(draws), prepend=0) != 0)
        ramps |= (np.bincount(run, draws) ** 2 > RAMP**2 * np.bincount(run))[run]
    return ramps


def _terms(system: System, series: Series, fineness: float) -> tuple[Terms, float]:
    """Also the chance that the state moves a signal by more than the observations' noise."""
    y, gaps, rows, _ = series
    reach, fineness = REACH * float(np.nanmax(y) - np.nanmin(y)), math.sqrt(fineness)
    moves, effects = system.moves, np.ones(len(system.moves))
    if system.jumps:
        # What a unit of each noise does to a signal, at once or a step later, over a short gap.
        transition, _, loading, _ = system.dynamics(np.quantile(gaps[gaps > 0], [0.1]))
        size = np.abs(rows[..., : len(system.mean)]).mean(axis=(0, 1))
        effects = size @ np.maximum(abs(loading), abs(transition @ loading))[0, :, : len(moves)]
    parts = [
        noise.normals(reach / effect if effect else 0, fineness)
        for noise, effect in zip(moves, effects, strict=True)
    ]
    unit = min(noise.unit for noise in system.observation_noise)
    jump = sum(
        part.weight[part.var * effect**2 > unit**2].sum()
        for noise, part, effect in zip(moves, parts, effects, strict=True)
        if noise.heavy
    )
    for noise in system.observation_noise:
        standard = noise.normals(reach / noise.scale if noise.heavy else 0, fineness)
        parts.append(noise.in_units(standard).scaled(noise.loc, noise.unit))
    start = np.cumsum([0, *(len(part.var) for part in parts)])
    return Terms._make([*map(np.concatenate, zip(*parts, strict=True)), start]), float(jump)
