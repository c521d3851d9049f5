"""Each family's mixture of normals against its own density."""

import numpy as np
import pytest

from lepage.noise.families import FAMILIES
from lepage.noise.mixture import normal_mixture, with_rounding

X = 0.1 * np.sinh(np.linspace(-9.9, 9.9, 1501))
LAWS = [
    FAMILIES[name].law(*shapes)
    for name, each in {
        "stable": [(0.6, 0), (1, 0.5), (1.5, -0.9), (1.95, 0.3)],
        "student-t": [(1,), (4,), (30,)],
        "skew-t": [(3, 8)],
    }.items()
    for shapes in each
]


def divergence(exact, mixture):
    normal = np.exp(-((X[:, None] - mixture.mean) ** 2) / (2 * mixture.var))
    density = normal / np.sqrt(2 * np.pi * mixture.var) @ mixture.weight + 1e-300
    return (exact * np.log((exact + 1e-300) / density) - exact + density) @ np.gradient(X)


@pytest.mark.parametrize("law", LAWS, ids=repr)
def test_the_mixture_has_the_density_and_its_rounding(law):
    mixture = normal_mixture(law.logpdf, 1e3, 1.0)
    assert mixture.weight.sum() == pytest.approx(1, abs=2e-6)
    assert divergence(law.pdf(X), mixture) < 1e-4
    mass = np.where(X < 0, law.cdf(X + 2) - law.cdf(X - 2), law.sf(X - 2) - law.sf(X + 2))
    assert divergence(mass / 4, with_rounding(mixture, 4.0)) < 1e-3
