"""The law against extended-precision values and published tables."""

import csv
import math
from pathlib import Path

import numpy as np
import pytest
import scipy
from flint import ctx
from stable.stable_oracle import stable_logs
from stable.stable_regions import REGIONS, allowance, error, logs, random_point

from lepage import Stable

with Path(__file__).with_name("stable.csv").open() as file:
    ROWS = np.array([[float(cell) for cell in row[1:]] for row in list(csv.reader(file))[1:]])


def test_reference_rows_alone():
    for alpha, beta, x, *expected, tolerance in ROWS:
        assert error(logs(Stable(alpha, beta), x), expected).max() <= tolerance, (alpha, beta, x)


def test_reference_rows_with_their_own_parameters_in_one_call():
    found = logs(Stable(ROWS[:, 0], ROWS[:, 1]), ROWS[:, 2])
    assert np.all(error(found, ROWS[:, 3:6].T) <= ROWS[:, 6])


def test_reference_rows_inside_a_large_array():
    for alpha, beta in np.unique(ROWS[:, :2], axis=0):
        rows, law = ROWS[(ROWS[:, 0] == alpha) & (ROWS[:, 1] == beta)], Stable(alpha, beta)
        x = np.append(rows[:, 2], law.rvs(int(15_000 / alpha), rng=0))
        assert np.all(error(logs(law, x)[:, : len(rows)], rows[:, 3:6].T) <= rows[:, 6]), law


@pytest.mark.parametrize("region", REGIONS)
def test_fresh_points(region):
    rng = np.random.default_rng(1)
    for _ in range(15):
        alpha, beta, x = random_point(region, rng)
        law, expected = Stable(alpha, beta), [float(v) for v in stable_logs(x, alpha, beta)]
        assert error(logs(law, x), expected).max() <= allowance(law, x), (law, x)


@pytest.mark.parametrize("region", REGIONS)
def test_tables_and_quantiles_agree_with_the_integral(region):
    rng = np.random.default_rng(2)
    for form in ("S0", "S1") * 2:
        law = Stable(*random_point(region, rng)[:2], parameterization=form)
        x = np.append(law.rvs(100_000, rng), law.median() + np.linspace(-30, 30, 100_000))
        assert error(logs(law, x)[:, ::401], logs(law, x[::401])).max() < 3e-13, law
        p = np.append(rng.random(20_000), 10 ** rng.uniform(-40, 0, 20_000))
        for x in (law.isf(p)[::101], law.isf(p[::101])):
            gap = 4 * np.spacing(np.abs(x) + abs(law.to("S1").loc) * (law.alpha < 0.95))
            fits = np.isfinite(x)
            assert np.all((law.sf(x + gap) <= p[::101] * (1 + 1e-11))[fits]), law
            assert np.all((law.sf(x - gap) >= p[::101] * (1 - 1e-11))[fits]), law


@pytest.mark.parametrize("alpha", [0.1, 0.2, 0.5, 1 - 1e-12, 1, 1.3, 1.9, 2 - 1e-12])
@pytest.mark.parametrize("beta", [-1 + 1e-12, 0, 1])
def test_tail_quantiles_invert_the_tail(alpha, beta):
    law, p = Stable(alpha, beta), 10.0 ** -np.arange(15, 41)
    x = law.isf(p)
    np.testing.assert_allclose(law.sf(x[x < np.inf]), p[x < np.inf], rtol=1e-12)
    assert np.all(p[x == np.inf] < law.sf(np.finfo(float).max))


@pytest.mark.parametrize("name", ["pdf", "cdf"])
def test_nolans_tables(name):
    folder = Path(scipy.__file__).parent / "stats/tests/data/levy_stable"
    if not folder.exists():
        pytest.skip("this build of SciPy has no test data")
    x, value, alpha, beta, level = np.load(folder / f"stable-Z1-{name}-sample-data.npy").T
    found = getattr(Stable(alpha, beta, parameterization="S1"), name)(x)
    # Six of the table's rows are wrong. On those the extended-precision integral decides.
    if name == "cdf":
        wrong = (alpha == 1) & np.isin(level, [0.01, 0.99]) & (beta * x > 0) & (abs(beta) < 0.35)
        assert wrong.sum() == 6
        value[wrong] = [float(stable_logs(*at).logcdf.exp()) for at in np.c_[x, alpha, beta][wrong]]
    np.testing.assert_allclose(found, value, rtol=2e-9)


@pytest.mark.parametrize(
    "point",
    [
        (1.0, 1.5, 0.5),
        (-300.0, 1.5, 0.5),
        (-1.0, 1.0, 0.5),
        (50.0, 1.0, 1e-5),
        (2e4, 1 + 1e-9, 0.9),
        (-3.0, 1.0, 1.0),
        (-8.0, 1.6, 1 - 2.0**-30),
        (5.0, 2.0, 0.3),
        (-1.7, 0.7, 1.0),
        (1e9, 0.1, 0.3),
        (1e30, 1.9, -0.3),
    ],
)
def test_score_against_differences_of_the_oracle(point):
    def slope(i):
        step = -math.copysign(2.0 ** (math.frexp(point[i])[1] - 40), point[i])
        moved = [np.add(point, k * step * np.eye(3)[i]).tolist() for k in (1, 2)]
        one, two = ((stable_logs(*at).logpdf - centre).exp() for at in moved)
        return float((4 * one - two - 3) / (2 * step))

    with ctx.workprec(200):
        centre = stable_logs(*point).logpdf
        by_x, by_alpha, by_beta = map(slope, range(3))
    expected = [by_alpha, by_beta, -by_x, -1 - point[0] * by_x]
    np.testing.assert_allclose(Stable(*point[1:]).score(point[0]), expected, rtol=1e-11)
