"""The local level model solved by quadrature, from the stable density: no series, no particles."""

from types import SimpleNamespace

import numpy as np
from scipy import stats
from scipy.fft import irfft, next_fast_len, rfft
from scipy.interpolate import CubicSpline


def density(noise):
    """The density of a law, through a spline for speed, or of a normal law with this sd."""
    if np.isscalar(noise):
        return lambda x: np.exp(-((x / noise) ** 2) / 2) / (noise * np.sqrt(2 * np.pi))
    u = np.linspace(-30, 30, 3001)
    log = np.maximum(noise.logpdf(noise.loc + noise.scale * np.sinh(u)), -300)
    spline = CubicSpline(u, log)
    return lambda x: np.exp(spline(np.arcsinh((x - noise.loc) / noise.scale)))


def nodes(y, spacing):
    """Even near every observation, and wider by degrees away from them."""
    seen = np.unique(y[np.isfinite(y)])
    reach = 100 * (np.ptp(seen) + 100 * spacing)
    points = [seen[0] - reach]
    while points[-1] < seen[-1] + reach:
        away = np.abs(seen - points[-1]).min() / spacing
        points.append(points[-1] + spacing * np.hypot(1, 0.08 * max(away - 20, 0)))
    return np.array(points)


def grid_filter(y, state_noise, observation_noise, initial, spacing=0.5, threshold=5.0):
    """The log-likelihood; and the filtered and smoothed mean, median and outlier probability."""
    x = nodes(y, spacing)
    width = np.gradient(x)
    move = density(state_noise)(x[:, None] - x) * width[:, None]
    move[np.diag_indices(len(x))] += 1 - move.sum(axis=0)  # wide cells do not resolve a small move
    likelihood = density(observation_noise)(np.nan_to_num(y)[:, None] - x)
    likelihood[np.isnan(y)] = 1
    mass, terms = density(initial[1])(x - initial[0]) * width, np.empty(len(y))
    predicted, filtered = np.empty((2, len(y), len(x)))
    for t in range(len(y)):
        predicted[t] = move @ mass if t else mass
        mass = predicted[t] * likelihood[t]
        terms[t] = np.log(mass.sum())
        filtered[t] = mass = mass / mass.sum()

    def describe(mass):
        limit = threshold * getattr(observation_noise, "scale", np.inf)
        outside = np.clip((np.abs(y[:, None] - x) - limit) / width + 0.5, 0, 1)
        middle = np.cumsum(mass, axis=1) - mass / 2
        mean = mass @ x
        return SimpleNamespace(
            mean=mean,
            sd=np.sqrt(np.sum(mass * (x - mean[:, None]) ** 2, axis=1)),
            median=np.array([np.interp(0.5, row, x) for row in middle]),
            outlier=np.nansum(mass * outside, axis=1),
        )

    def smoothed():
        future, mass = np.ones(len(x)), filtered.copy()
        for t in range(len(y) - 2, -1, -1):
            future = (future * likelihood[t + 1]) @ move
            future /= future.max()
            mass[t] *= future / (mass[t] @ future)
        return describe(mass)

    return SimpleNamespace(
        loglik=terms.sum(),
        terms=terms,
        cdf=lambda: np.sum(predicted * observation_noise.cdf(y[:, None] - x), axis=1),
        filtered=lambda: describe(filtered),
        smoothed=smoothed,
    )


def local_level_series(state_noise, observation_noise, n, seed, jumps=(), outliers=()):
    """A series from the model, with jumps and outliers added as pairs (time, size)."""
    rng = np.random.default_rng(seed)
    moves, errors = (
        rng.normal(0, noise, n) if np.isscalar(noise) else noise.rvs(n, rng)
        for noise in (state_noise, observation_noise)
    )
    moves[0] = 0
    for noise, added in ((moves, jumps), (errors, outliers)):
        for t, size in added:
            noise[t] += size
    return np.cumsum(moves) + errors


def even_grid_loglik(y, state_noise, observation_noise, initial, spacing, step=0.0):
    """The log-likelihood on an even grid round the data, by FFT: for long series of small range.

    With a ``step``, an observation has the probability of its interval, over that step.
    """
    margin = 0.1 * np.ptp(y) + 100 * spacing
    x = spacing * np.arange((y.min() - margin) // spacing, (y.max() + margin) // spacing)
    size = next_fast_len(2 * len(x), real=True)
    moves = spacing * np.fft.fftfreq(size, 1 / size)
    move = rfft(spacing * density(state_noise)(moves))
    move -= max(move[0].real - 1, 0)  # a move far below the spacing would put too much at 0
    error = density(observation_noise)
    if step:
        law = (
            stats.norm(0, observation_noise)
            if np.isscalar(observation_noise)
            else observation_noise
        )
        u = np.linspace(-1, 1, 2001) * np.arcsinh(np.ptp(x) / step)
        below, above = (step * (np.sinh(u) + half) for half in (-0.5, 0.5))
        mass = np.where(u < 0, law.cdf(above) - law.cdf(below), law.sf(below) - law.sf(above))
        spline = CubicSpline(u, mass / step)

        def error(e):
            return spline(np.arcsinh(e / step))

    mass, loglik = density(initial[1])(x - initial[0]) * spacing, 0.0
    for t, likelihood in enumerate(error(y[:, None] - x)):
        mass = (irfft(move * rfft(mass, size), size)[: len(x)] if t else mass) * likelihood
        loglik += np.log(mass.sum())
        mass /= mass.sum()
    return loglik


def quadrature(log_density, draws, low, high, nodes=9):
    """Posterior means and sds by the trapezoid rule, on a grid that a fit's draws only lay out.

    A parameter is mapped to the whole line by the probit of its range, or else by its logarithm.
    """
    low, high = np.array(low, float), np.array(high, float)
    boxed, width = np.isfinite(high), np.where(np.isfinite(high), high - low, 1)
    values = np.reshape(list(draws.values()), (len(draws), -1)).T
    u = np.where(boxed, stats.norm.ppf((values - low) / width), np.log(values - low))
    axis = np.linspace(-5, 5, nodes)
    white = np.reshape(np.meshgrid(*[axis] * len(draws)), (len(draws), -1)).T
    white = white[np.linalg.norm(white, axis=1) < 5.5]
    u = u.mean(axis=0) + white @ np.linalg.cholesky(np.atleast_2d(np.cov(u.T))).T
    points = low + np.where(boxed, width * stats.norm.cdf(u), np.exp(u))
    log = np.where(boxed, -(u**2) / 2, u).sum(axis=1) + [log_density(*point) for point in points]
    weights = np.exp(log - log.max())
    mean = np.average(points, 0, weights)
    return mean, np.sqrt(np.average((points - mean) ** 2, 0, weights))
