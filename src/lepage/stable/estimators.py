"""Quick estimates of a stable law from a sample, without the likelihood."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from lepage.numerics.checks import as_floats, check_choice, check_number, check_range
from lepage.numerics.threads import blocks
from lepage.numerics.types import Floats, Ints
from lepage.stable.forms import log_odds
from lepage.stable.law import Stable
from lepage.stable.quantile import quantiles

NAMES = ("alpha", "beta", "loc", "scale")
LEAST_ALPHA = 0.1
LEAST_SIZE = 5
_LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
_FREQUENCIES = 12
_STEP = 1e-5  # of the differences behind the standard errors
_BLOCK = 16384  # points whose sines and cosines are held at once


def _checked(
    x: ArrayLike, weights: ArrayLike | None, fixed: Mapping[str, float] | None
) -> tuple[Floats, Floats, dict[str, float]]:
    """The sorted sample, weights that sum to 1, and the fixed values."""
    sample = np.asarray(check_range("x", as_floats("x", x)))
    if sample.ndim != 1:
        raise ValueError(f"x must have one dimension, not shape {sample.shape}")
    mass = (
        np.ones(len(sample)) if weights is None else check_range("weights", weights, 0, ends="[)")
    )
    if np.shape(mass) != sample.shape:
        raise ValueError(f"weights must have the shape {sample.shape} of x, not {np.shape(mass)}")
    if (count := np.count_nonzero(mass)) < LEAST_SIZE:
        raise ValueError(f"x needs at least {LEAST_SIZE} values with weight, not {count}")
    held = {
        check_choice("a fixed parameter", name, NAMES): check_number(name, value)
        for name, value in (fixed or {}).items()
    }
    replace(Stable(2.0), **held)  # type: ignore[arg-type]  # checks their ranges
    order = np.argsort(sample)
    return sample[order], mass[order] / mass.sum(), held


def _root(rising: Callable[[float], float], low: float, high: float) -> float:
    """Where a rising function crosses 0, or the end that comes nearest."""
    from scipy import optimize

    if rising(high) <= 0:
        return high
    return low if rising(low) >= 0 else optimize.brentq(rising, low, high, xtol=1e-9)


def _tail_weight(q: Floats) -> float:
    return np.log((q[4] - q[0]) / (q[3] - q[1]))


def _skew(q: Floats) -> float:
    return ((q[4] - q[2]) - (q[2] - q[0])) / (q[4] - q[0])


def _match_quantiles(x: Floats, mass: Floats, held: dict[str, float]) -> Stable:
    """In S0, with the location free."""
    # A level that falls between two points takes their mean, so that −x gives the mirror image.
    q = x[np.searchsorted(np.cumsum(mass), _LEVELS + np.array([[-1e-10], [1e-10]]))].mean(axis=0)
    if q[3] == q[1]:
        raise ValueError(f"half of x or more is tied at {q[2]:g}, so no stable law fits")
    odds = log_odds(_LEVELS)

    @cache
    def standard(alpha: float, beta: float) -> Floats:
        return quantiles(alpha, beta, odds, False)

    def beta_at(alpha: float) -> float:
        if "beta" in held or alpha == 2 or _skew(q) == 0:
            return held.get("beta", 0.0)
        size = _root(lambda beta: _skew(standard(alpha, beta)) - abs(_skew(q)), 0.0, 1.0)
        return float(np.copysign(size, _skew(q)))

    alpha = held.get("alpha") or _root(
        lambda alpha: _tail_weight(q) - _tail_weight(standard(alpha, beta_at(alpha))),
        LEAST_ALPHA,
        2.0,
    )
    beta = beta_at(alpha)
    z = standard(alpha, beta)
    scale = held.get("scale", (q[3] - q[1]) / (z[3] - z[1]))
    return Stable(alpha, beta, q[2] - scale * z[2], scale)


def quantile_estimate(
    x: ArrayLike,
    weights: ArrayLike | None = None,
    fixed: Mapping[str, float] | None = None,
    parameterization: str = "S0",
) -> Stable:
    """McCulloch's estimate, solved on the law's own quantiles rather than read from a table.

    α and β match two ratios of the 5, 25, 50, 75 and 95% quantiles, the scale matches the
    interquartile range, and the location the median. A ratio that no law reaches gives the nearest
    end of α in [0.1, 2] or β in [−1, 1].

    Parameters
    ----------
    x
        Finite values.
    weights
        Non-negative. Whole numbers act as repeats; only their ratios matter.
    fixed
        Known values of "alpha", "beta", "loc" or "scale".
    parameterization
        Of the result and of a fixed location.
    """
    sample, mass, held = _checked(x, weights, fixed)
    law = _match_quantiles(sample, mass, held).to(parameterization)
    return replace(law, loc=held.get("loc", law.loc))


def _parts(cf: Floats) -> Floats:
    return np.append(cf.real, cf.imag)


def _frequencies(alpha: float) -> Floats:
    """Where the characteristic function at scale 1 says most."""
    return np.geomspace(0.03 ** (1 / alpha), 2.5 ** (1 / max(alpha, 0.7)), _FREQUENCIES)


def _whitener(law: Stable, t: Floats, ridge: float) -> Floats:
    """The matrix that makes cos tX and sin tX uncorrelated, with unit variance."""
    plus, minus, mean = law.cf(t[:, None] + t), law.cf(t[:, None] - t), _parts(law.cf(t))
    cross = (plus - minus).imag
    moments = np.block([[(minus + plus).real, cross], [cross.T, (minus - plus).real]]) / 2
    covariance = moments - np.outer(mean, mean) + ridge * np.eye(len(mean))
    return np.linalg.inv(np.linalg.cholesky(covariance))


def ecf_estimate(
    x: ArrayLike,
    weights: ArrayLike | None = None,
    fixed: Mapping[str, float] | None = None,
    parameterization: str = "S0",
) -> Stable:
    """Match the empirical characteristic function at twelve points, by generalised least squares.

    It starts from ``quantile_estimate``, and takes the same arguments.
    """
    from scipy import optimize

    check_choice("parameterization", parameterization, ("S0", "S1"))
    sample, mass, held = _checked(x, weights, fixed)
    start = _match_quantiles(sample, mass, held)
    free = [name for name in NAMES if name not in held]
    # Work in the start's units. S0 is the better conditioned, unless an S1 location is to stay put.
    form = parameterization if "loc" in held else "S0"
    base = replace(start, parameterization=form, loc=held.get("loc", start.loc))
    z = (sample - start.loc) / start.scale
    t = _frequencies(start.alpha)
    empirical = sum(mass[b] @ np.exp(1j * np.outer(z[b], t)) for b in blocks(len(z), _BLOCK))

    def law_at(values: Floats) -> Stable:
        changes = dict(zip(free, values, strict=True))
        if "loc" in changes:
            changes["loc"] = start.scale * changes["loc"]
        if "scale" in changes:
            changes["scale"] = start.scale * np.exp(changes["scale"])
        return replace(base - start.loc, **changes)

    def misfit(values: Floats, whitener: Floats) -> Floats:
        return whitener @ _parts(law_at(values).cf(t / start.scale) - empirical)

    table = {"alpha": (start.alpha, LEAST_ALPHA, 2.0), "beta": (start.beta, -1.0, 1.0)}
    table |= {"loc": (0.0, -np.inf, np.inf), "scale": (0.0, -20.0, 20.0)}
    values, *bounds = np.reshape([table[name] for name in free], (-1, 3)).T
    # The ridge, 1/n, stops one far point from ruling where the law expects almost no variance.
    pilot, ridge = start - start.loc, 1 / len(np.unique(sample[mass > 0]))
    for _ in range(2 if free else 0):
        whitener = _whitener(pilot, t / start.scale, ridge)
        values = optimize.least_squares(
            misfit, values, "3-point", bounds, "dogbox", args=[whitener]
        ).x
        pilot = law_at(values)
    law = law_at(values) + start.loc
    if law.alpha == 2 and "beta" in free:
        law = replace(law, beta=0.0)
    return replace(law.to(parameterization), **held)  # type: ignore[arg-type]


def _slopes(measure: Callable[[Stable], Floats], law: Stable, free: Ints) -> Floats:
    """A column for each ``free`` place among α, β, the location in scales, and the log scale."""
    columns = []
    for place in free:
        step = -_STEP if place < 2 and (law.alpha - 1, law.beta)[place] > 0.5 else _STEP
        alpha, beta, loc, log = step * np.eye(4)[place]
        loc, scale = law.loc + law.scale * loc, law.scale * np.exp(log)
        moved = Stable(law.alpha + alpha, law.beta + beta, loc, scale, law.parameterization)
        columns.append((measure(moved) - measure(law)) / step)
    return np.transpose(columns)


def quantile_errors(law: Stable, held: Collection[str], size: float) -> Floats:
    """A root of the large-sample covariance of ``quantile_estimate``.

    Its rows are α, β, the location in scales and the log scale; those that are ``held`` are 0.
    """
    free = np.flatnonzero([name not in held or name == "loc" for name in NAMES])
    standard = Stable(law.alpha, law.beta)
    q, (low, left, middle, right, high) = standard.ppf(_LEVELS), np.eye(5)
    # The slopes in the five quantiles of the statistic that each parameter matches.
    tail_weight = (high - low) / (q[4] - q[0]) - (right - left) / (q[3] - q[1])
    skew = high + low - 2 * middle - _skew(q) * (high - low)
    matched = np.array([tail_weight, skew, middle, right - left])[free]
    bridge = np.minimum.outer(_LEVELS, _LEVELS) - np.outer(_LEVELS, _LEVELS)
    noise = np.linalg.cholesky(bridge / size) / standard.pdf(q)[:, None]
    slopes = _slopes(lambda moved: moved.ppf(_LEVELS), standard, free)
    root = np.zeros((4, 5))
    root[free] = np.linalg.solve(matched @ slopes, matched @ noise)
    root[2] *= "loc" not in held
    return root


def ecf_errors(law: Stable, held: Collection[str], size: float) -> Floats:
    """As ``quantile_errors``, for ``ecf_estimate``. The location is the law's own."""
    free = np.flatnonzero([name not in held for name in NAMES])
    law, t = law - law.to("S0").loc, _frequencies(law.alpha) / law.scale
    root = np.zeros((4, 2 * len(t)))
    if len(free):
        slopes = _slopes(lambda moved: _parts(moved.cf(t)), law, free)
        root[free] = np.linalg.pinv(_whitener(law, t, max(1 / size, 1e-9)) @ slopes)
    return root / np.sqrt(size)
