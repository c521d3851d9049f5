"""Every family passes the same checks: its kernel against its law, and its posterior."""

import numpy as np
import pytest
from quadrature import assert_marginals, midpoints
from scipy import integrate, stats

import lepage as lp
from lepage.data.design import from_arrays
from lepage.inference.density import Density
from lepage.inference.predictive import Noises, Predictive
from lepage.models.regression.pose import Assumptions, pose
from lepage.noise.families import FAMILIES

EVERY = [*FAMILIES.values(), FAMILIES["stable"].parameterized("S1")]
every_family = pytest.mark.parametrize("family", EVERY, ids=lambda family: type(family).__name__)


def options(family):
    return {"noise": family.name, "parameterization": getattr(family, "parameterization", "S0")}


def random_shapes(family, rng):
    """Within a few steps of the family's own guesses."""
    guess = family.guess(rng.uniform(0, 1.5))
    return np.array(
        [
            np.clip(
                value * np.exp(rng.normal()) if shape.logarithmic else value + rng.normal(0, 0.3),
                shape.low + 0.05,
                shape.high - 0.01,
            )
            for shape, value in zip(family.shapes, guess, strict=True)
        ]
    )


@every_family
@pytest.mark.parametrize("seed", range(4))
def test_density_tails_and_quantiles_are_the_laws(family, seed):
    rng = np.random.default_rng(seed)
    law = family.law(*(shapes := random_shapes(family, rng)))
    z = law.ppf(p := np.array([1e-6, 1e-3, 0.03, 0.2, 0.5, 0.7, 0.99, 1 - 1e-6]))
    noises = Noises(family, np.r_[2.0, shapes][None])
    compiled = Predictive(noises, np.ones((1, len(z))), np.empty((1, 0)))
    np.testing.assert_allclose(compiled.logpdf(1 + 2 * z), law.logpdf(z) - np.log(2), 1e-9, 1e-9)
    np.testing.assert_allclose(compiled.logcdf(1 + 2 * z), np.log(p), 2e-5, 2e-6)
    np.testing.assert_allclose(compiled.logsf(1 + 2 * z), np.log1p(-p), 2e-5, 2e-6)
    for level in (1e-4, 0.4):
        assert law.cdf((compiled.ppf(level)[0] - 1) / 2) == pytest.approx(level, rel=1e-4)
        assert law.sf((compiled.isf(level)[0] - 1) / 2) == pytest.approx(level, rel=1e-4)
    assert stats.kstest(law.rvs(2000, rng), law.cdf).pvalue > 1e-4
    between = integrate.quad(law.pdf, z[3], z[5])[0]
    assert between == pytest.approx(0.5, rel=1e-7)


@every_family
@pytest.mark.parametrize("recorded", [{}, {"resolution": 0.5, "censored": (-1.0, 2.5)}], ids=str)
@pytest.mark.parametrize("seed", range(2))
def test_slopes_match_differences(family, recorded, seed):
    rng = np.random.default_rng(seed)
    x, shapes = rng.normal(size=600), random_shapes(family, rng)
    design = from_arrays(x + rng.standard_t(4, 600), x)
    problem = pose(design, Assumptions(**options(family) | recorded))
    for density in (Density(problem), Density(problem, problem.priors(1.0), 2)):
        point = density.point(np.r_[0.1, 0.8, 0.7, shapes])
        steps = 1e-5 * np.eye(len(point))
        differences = (density.values(point + steps) - density.values(point - steps)) / 2e-5
        np.testing.assert_allclose(density.gradient(point)[1], differences, 2e-4, 0.01)


@every_family
@pytest.mark.parametrize("recorded", [False, True])
def test_the_posterior_matches_quadrature(family, recorded):
    y = np.array([-1.0, -1.0, -0.5, 0.0, 0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 3.0, 0.5])
    known = dict(zip([shape.name for shape in family.shapes], family.guess(0.3), strict=True))
    known |= {shape.name: 0.4 for shape in family.shapes if not shape.tail}
    grids = {"Intercept": midpoints(-3, 3, 48), "noise_scale": midpoints(0.3, 4, 60)}
    priors = {"Intercept": stats.uniform(-3, 6), "noise_scale": stats.uniform(0.3, 3.7)}
    laws = [family.law()] if not known else []
    if known:  # the first shape is learned too
        name, value = next(iter(known.items()))
        grids = {name: midpoints(0.8 * value, 1.2 * value, 12)} | grids
        priors[name] = stats.uniform(0.8 * value, 0.4 * value)
        del known[name]
        laws = [family.law(first, *known.values()) for first in grids[name]]
    given = {"resolution": 0.5, "censored": (-1, 3)} if recorded else {"resolution": 0}
    fit = lp.regress(y, fixed=known, priors=priors, rng=0, **options(family), **given)

    def standard(values):
        return (values[:, None, None] - grids["Intercept"][:, None]) / grids["noise_scale"]

    low, high = np.where(y == -1, -np.inf, y - 0.25), np.where(y == 3, np.inf, y + 0.25)
    logs = [
        np.log(np.maximum(law.cdf(standard(high)) - law.cdf(standard(low)), 1e-300))
        if recorded
        else law.logpdf(standard(y)) - np.log(grids["noise_scale"])
        for law in laws
    ]
    assert_marginals(fit, grids, np.squeeze(np.sum(logs, axis=1)))


def test_an_unknown_family_is_refused():
    with pytest.raises(ValueError, match="noise must be one of"):
        lp.regress(np.arange(9.0), noise="laplace")
