"""Random points in the hard regions of the stable law, and the measure of error on them."""

import math

import numpy as np


def _sign(rng):
    return float(rng.choice([-1, 1]))


REGIONS = {
    "1.1 ≤ α ≤ 2": lambda rng: rng.uniform(1.1, 2),
    "0.3 ≤ α ≤ 0.9": lambda rng: rng.uniform(0.3, 0.9),
    "α = 1": lambda rng: 1.0,
    "α = 1 ± 1e-16 to 0.01": lambda rng: 1 + _sign(rng) * 10 ** rng.uniform(-16, -2),
    "α = 1 ± 0.01 to 0.1": lambda rng: 1 + _sign(rng) * rng.uniform(0.01, 0.1),
    "α = 2 − 1e-16 to 0.1": lambda rng: 2 - 10 ** rng.uniform(-16, -1),
    "α = 0.1, 0.5, 1.5, 2": lambda rng: rng.choice([0.1, 0.5, 1.5, 2]),
    "0.1 ≤ α ≤ 0.3": lambda rng: rng.uniform(0.1, 0.3),
    "0.02 ≤ α ≤ 0.1": lambda rng: rng.uniform(0.02, 0.1),
}


def random_point(region, rng):
    """α, β and x in S0. β is often 0, ±1 or nearly so, and x far out or near ζ."""
    alpha, side = float(REGIONS[region](rng)), _sign(rng)
    sizes = [*rng.random(2), 0, 1, 10 ** rng.uniform(-18, -1), 1 - 10 ** rng.uniform(-16, -1)]
    beta = _sign(rng) * float(rng.choice(sizes))
    near_zeta = -beta * math.tan(math.pi * alpha / 2) + side * 10 ** rng.uniform(-14, 0)
    far = side * 10 ** rng.uniform([0, 1, 5], [2, 6, 100])
    return alpha, beta, float(rng.choice([*rng.normal(0, 3, 2), *far, near_zeta]))


def logs(law, x):
    return np.array([law.logpdf(x), law.logcdf(x), law.logsf(x)])


@np.errstate(invalid="ignore")
def error(found, expected):
    """Absolute below 1 and relative above. Equal infinities agree; NaN agrees with nothing."""
    errors = np.abs(found - expected) / np.maximum(1, np.abs(expected))
    return np.where(found == expected, 0.0, np.where(np.isnan(errors), np.inf, errors))


def allowance(law, x):
    """1e-12, or the effect of moving x by four floats if that is more."""
    return max(1e-12, error(logs(law, x + 4 * np.spacing(x)), logs(law, x)).max())
