import numpy as np
import pytest

from lepage.numerics import vectormath
from lepage.numerics.compile import kernel

EDGES = [0.0, -0.0, 5e-324, 1e-310, 1.0, -1.0, -2.0, 709.7, 710, -745.1, -746, 1.7e308]


@kernel
def apply(x):
    out = np.empty((6, len(x)))
    for i in range(len(x)):
        out[0, i], out[1, i] = vectormath.exp(x[i]), vectormath.expm1(x[i])
        out[2, i], out[3, i] = vectormath.log(x[i]), vectormath.log1p(x[i])
        out[4, i], out[5, i] = vectormath.sin(x[i]), vectormath.log_finite(x[i])
    return out


@pytest.mark.parametrize(("row", "name"), list(enumerate(["exp", "expm1", "log", "log1p", "sin"])))
def test_functions_agree_with_numpy(row, name):
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(0, 2, 5000), 10 ** rng.uniform(-300, 300, 5000)])
    x = np.concatenate([x, -x, rng.uniform(-750, 750, 5000), EDGES, [np.inf, -np.inf, np.nan]])
    if name == "sin":
        x = x[np.abs(x) <= np.pi / 2]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(apply(x)[row], getattr(np, name)(x), rtol=7e-16, atol=5e-324)


def test_the_quick_logarithm_agrees_with_numpy():
    rng = np.random.default_rng(1)
    x = np.concatenate([rng.uniform(0.5, 2, 5000), 10 ** rng.uniform(-307, 308, 5000)])
    np.testing.assert_allclose(apply(x)[5], np.log(x), rtol=4e-16, atol=2e-14)
