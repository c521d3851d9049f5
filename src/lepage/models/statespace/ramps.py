"""The ramps by which a normal state follows a shift, and the likelihood that counts them."""

import numpy as np

from lepage.models.statespace.likelihood import Filtered, Resolution, Series, filter_series
from lepage.models.statespace.system import System
from lepage.models.statespace.tilt import reweight
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Bools, Floats

TILTED = 1.5  # the factor on the fineness, since the tail that a ramp runs in is delicate
RAMP = 5.0  # the move of a smoothed normal state, in its sds, from which a filter needs a tilt
LONG_RUN = 5  # outliers in a row that may be a shift
FAR = 10.0  # an outlier's variance after reweighting, over the noise's: about five scales
SMOOTHING, DECAY = 25.0, 0.7  # a first variance, in a move's, and its fall at each reweighting
REWEIGHTINGS = 200  # at most: a ramp grows by a row in every few


def filter_whole(system: System, series: Series, resolution: Resolution) -> Filtered:
    """As ``filter_series``, but right in the sum of the steps even if a normal state must shift.

    The steps' own terms then mean nothing. A filter can lose likely paths and cannot invent them,
    so the greater of the plain and the tilted results is the better.
    """
    if (tilt := find_tilt(system, series)) is None:
        return filter_series(system, series, resolution)
    plain = filter_series(system, series, resolution, tilt=0 * tilt)
    tilted = filter_series(
        system, series, resolution._replace(fineness=TILTED * resolution.fineness), tilt=tilt
    )
    return max(plain, tilted, key=lambda result: result.loglik.sum())


def find_tilt(system: System, series: Series, trusted: Bools | None = None) -> Floats | None:
    """The tilt (time, state) if outliers may hide a ramp of a normal state, else None.

    It is 0 if they only come in a long run: a filter with any tilt keeps its faintest components.
    The ``trusted`` rows are not taken for outliers, unless the path cannot come near them: under
    the tilt of such a pull, a filter would overstate the likelihood.
    """
    if not system.lags:
        return None
    tilt, far = _smooth(system, series, trusted)
    long = np.convolve(far[series.seen], np.ones(LONG_RUN)).max() == LONG_RUN
    return tilt if tilt[:, :-1].any() or long else None


def doubtful(system: System, series: Series) -> Bools:
    """The rows that the likeliest path spends on a ramp, or takes for outliers."""
    tilt, far = _smooth(system, series, None)
    return far | tilt[:, :-1].any(axis=1)


def _smooth(system: System, series: Series, trusted: Bools | None) -> tuple[Floats, Bools]:
    """The likeliest path's tilt, which is 0 off its ramps, and the rows that are outliers on it."""
    errors = system.observation_noise
    dynamics, moving = system.dynamics(series.gaps), len(system.mean)
    y, rows = series.y - [e.loc for e in errors], np.ascontiguousarray(series.rows[..., :moving])
    noise = np.array([(e.unit**2 + 1e-300, 1 / min(e.powers)) for e in errors])
    # A path that starts out following every observation would stay so. So it starts too smooth.
    extra = SMOOTHING * np.median(np.sum((rows @ dynamics.loading) ** 2, axis=2), axis=0)
    var, tilt = np.tile(noise[:, 0] + extra, (len(y), 1)), np.empty((len(y), moving + 1))
    held = np.zeros(len(y), bool) if trusted is None else trusted
    for _ in range(REWEIGHTINGS):
        checkpoint()
        var[held], widened, extra = noise[:, 0], noise + np.outer(extra, [1, 0]), DECAY * extra
        if reweight(y, rows, *dynamics[:3], system.mean, system.cov, widened, var, tilt) < 0.01:
            break
    far = np.asarray((var > FAR * noise[:, 0]).any(axis=1)) & series.seen
    if far[held].any():
        return _smooth(system, series, held & ~far)
    ramps = _ramps(np.einsum("ta,taj->tj", tilt[:-1, :-1], dynamics.loading[1:]))
    ramps[: moving + 1] = False  # a state that is still unknown moves freely
    tilt[np.append(~ramps, True), :-1] = 0.0
    return tilt, far


def _ramps(kicks: Floats) -> Bools:
    """The runs of standard draws (time, noise) of one sign that add up to far more than chance."""
    ramps = np.zeros(len(kicks), bool)
    for draws in kicks.T:
        run = np.cumsum(np.diff(np.sign(draws), prepend=0) != 0)
        ramps |= (np.bincount(run, draws) ** 2 > RAMP**2 * np.bincount(run))[run]
    return ramps
