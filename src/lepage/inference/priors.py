"""Priors that compiled code can evaluate, and the map from ℝ onto each parameter's range.

With s = (x − loc)/scale, every supported log-density is, up to a constant,

    power·log s + co_power·log(1 − s) − rate·s − inverse_rate/s
        − precision·s²/2 − log_precision·(log s)²/2 − (df + 1)/2·log(1 + s²/df),

where a term whose coefficient is 0 (the last one, if df is 0) is left out.
"""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from lepage.numerics.checks import check_number
from lepage.numerics.compile import kernel, subroutine
from lepage.numerics.types import Floats


class Prior(NamedTuple):
    """The coefficients of the module's formula, on the range from ``low`` to ``high``."""

    low: float = -math.inf
    high: float = math.inf
    loc: float = 0.0
    scale: float = 1.0
    power: float = 0.0
    co_power: float = 0.0
    rate: float = 0.0
    inverse_rate: float = 0.0
    precision: float = 0.0
    log_precision: float = 0.0
    df: float = 0.0

    def standardised(self, centre: float, unit: float) -> "Prior":
        """The prior of (x − centre)/unit."""
        low, high, loc = ((value - centre) / unit for value in self[:3])
        return self._replace(low=low, high=high, loc=loc, scale=self.scale / unit)


def log_normal(median: float, sd: float) -> Prior:
    """The prior whose logarithm is normal."""
    return Prior(low=0.0, scale=median, power=-1.0, log_precision=sd**-2)


# SciPy's name for a family, and its terms from its shape parameters.
_FAMILIES: dict[str, Callable[..., dict[str, float]]] = {
    "norm": lambda: {"precision": 1},
    "halfnorm": lambda: {"precision": 1},
    "truncnorm": lambda a, b: {"precision": 1},
    "t": lambda df: {"df": df},
    "cauchy": lambda: {"df": 1},
    "halfcauchy": lambda: {"df": 1},
    "uniform": dict,
    "loguniform": lambda a, b: {"power": -1},
    "beta": lambda a, b: {"power": a - 1, "co_power": b - 1},
    "expon": lambda: {"rate": 1},
    "gamma": lambda a: {"power": a - 1, "rate": 1},
    "invgamma": lambda a: {"power": -a - 1, "inverse_rate": 1},
    "lognorm": lambda s: {"power": -1, "log_precision": s**-2},
}


def read_prior(name: str, law: Any, low: float = -math.inf, high: float = math.inf) -> Prior:
    """A user's prior, a frozen SciPy law or a normal (mean, sd), cut to the parameter's range."""
    if isinstance(law, tuple | list) and len(law) == 2:
        mean = check_number(f"the prior mean of {name}", law[0])
        return Prior(
            low, high, mean, check_number(f"the prior sd of {name}", law[1], 0), precision=1
        )
    family = getattr(getattr(law, "dist", None), "name", None)
    if family not in _FAMILIES:
        raise ValueError(
            f"the prior of {name} must be a pair (mean, sd) or a frozen law from scipy.stats, "
            f"one of {', '.join(_FAMILIES)}"
        )
    names = [*(law.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = dict(zip(names, law.args, strict=False)) | law.kwds
    first, last = law.support()
    if np.ndim(first) or not max(low, first) < min(high, last):
        raise ValueError(f"the prior of {name} must be one law with mass in ({low:g}, {high:g})")
    place = given.pop("loc", 0.0), given.pop("scale", 1.0)
    return Prior(max(low, first), min(high, last), *place, **_FAMILIES[family](**given))


def tabulate(priors: Sequence[Prior]) -> Floats:
    """A row for each prior, as compiled code takes them."""
    return np.array(priors, dtype=np.float64).reshape(len(priors), len(Prior._fields))


@subroutine
def log_prior(prior: Floats, x: float) -> tuple[float, float]:
    """The log-density of one tabulated prior at x, and its derivative."""
    s = (x - prior[2]) / prior[3]
    power, co_power, rate, inverse_rate = prior[4], prior[5], prior[6], prior[7]
    precision, log_precision, df = prior[8], prior[9], prior[10]
    value, slope = -s * (rate + 0.5 * precision * s), -rate - precision * s
    if power != 0:
        log_s = math.log(s)
        value += log_s * (power - 0.5 * log_precision * log_s) - inverse_rate / s
        slope += (power - log_precision * log_s + inverse_rate / s) / s
    if co_power != 0:
        value += co_power * math.log1p(-s)
        slope -= co_power / (1 - s)
    if df != 0:
        value -= 0.5 * (df + 1) * math.log1p(s * s / df)
        slope -= (df + 1) * s / (df + s * s)
    return value, slope / prior[3]


@subroutine
def constrain(low: float, high: float, u: float) -> tuple[float, float, float]:
    """Map u from ℝ into (low, high): the value, its derivative, and the slope of log |derivative|.

    Two bounds use the normal cdf. A posterior that reaches a bound then has a normal tail in u,
    which is far easier to sample than the logit's exponential one.
    """
    if low == -math.inf and high == math.inf:
        return u, 1.0, 0.0
    if low == -math.inf or high == math.inf:
        sign = 1.0 if high == math.inf else -1.0
        distance = math.exp(min(sign * u, 700.0))
        return (low + distance if sign > 0 else high - distance), distance, sign
    distance = (high - low) * 0.5 * math.erfc(abs(u) / math.sqrt(2))
    stretch = (high - low) * math.exp(-0.5 * u * u) / math.sqrt(2 * math.pi)
    return (low + distance if u < 0 else high - distance), stretch, -u


@kernel
def _constrain_rows(priors: Floats, points: Floats) -> None:
    for i in range(len(points)):
        for k in range(len(priors)):
            points[i, k] = constrain(priors[k, 0], priors[k, 1], points[i, k])[0]


def constrained(priors: Floats, points: Floats) -> Floats:
    """The values of ``constrain`` along the last axis, for tabulated priors."""
    values = np.array(points, dtype=np.float64, order="C")
    _constrain_rows(priors, values.reshape(-1, len(priors)))
    return values


def unconstrain(low: float, high: float, x: float, margin: float = 0.02) -> float:
    """The inverse of ``constrain``. A value outside is moved a ``margin`` inside the range."""
    if low == -math.inf and high == math.inf:
        return x
    if high == math.inf:
        return math.log(x - low if x > low else margin)
    if low == -math.inf:
        return -math.log(high - x if x < high else margin)
    share = (x - low) / (high - low) if low < x < high else margin if x <= low else 1 - margin
    return NormalDist().inv_cdf(share)
