"""The sampler against exact posteriors, which quadrature gives for small models."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import lepage as lp
from lepage.models.groups import chains

SD_PRIOR = stats.halfnorm(scale=2)


def agrees(fit, name, values, weights):
    """In mean and in sd, within four Monte Carlo errors."""
    mean = weights @ values
    sd, ess = np.sqrt(weights @ (values - mean) ** 2), fit.diagnostics.loc[name, "ess"]
    assert fit.params[name] == pytest.approx(mean, abs=4 * sd / np.sqrt(ess))
    assert fit.stderr[name] == pytest.approx(sd, rel=6 / np.sqrt(ess))


def grid(*axes):
    return [axis.ravel() for axis in np.meshgrid(*axes)]


def midpoints(low, high, count):
    return low + (high - low) * (np.arange(count) + 0.5) / count


def normal_posterior(data, covariances, log_prior):
    """The grid's weights, and its means of a slope on x, under N(0, 3²) coefficients."""
    X = np.column_stack([np.ones(len(data)), data.x])
    total = covariances + 9 * X @ X.T
    solved = np.linalg.solve(total, data.y.to_numpy())
    logs = log_prior - (solved @ data.y.to_numpy() + np.linalg.slogdet(total)[1]) / 2
    return np.exp(logs - logsumexp(logs)), 9 * solved @ X[:, 1]


def study(seed, n=24):
    rng = np.random.default_rng(seed)
    rows = np.arange(n)
    data = pd.DataFrame({"a": rows // 6, "b": rows // 2 % 3, "x": rng.normal(1, 1, n)})
    effects = rng.normal(size=4)[data.a] * (1 + data.x / 2) + rng.normal(size=12)[rows // 2]
    return data.assign(y=1 + data.x + effects + 0.6 * rng.normal(size=n))


def same(*columns):
    return np.prod([np.equal.outer(*[column.to_numpy()] * 2) for column in columns], axis=0)


@pytest.mark.parametrize(
    ("terms", "second", "jointly"),
    [
        ("(1 | a) + (1 | b)", "b", False),
        ("(1 | a) + (1 | b)", "b", True),
        ("(1 | a/b)", "a:b", False),
    ],
)
def test_crossed_and_nested_intercepts(monkeypatch, terms, second, jointly):
    monkeypatch.setattr(chains, "are_tangled", lambda *_: jointly)
    data, names = study(0), ["a_sd[Intercept]", f"{second}_sd[Intercept]", "noise_scale"]
    values = grid(midpoints(0, 7, 24), midpoints(0, 7, 28), midpoints(0.2, 2.4, 18))
    shapes = same(data.a), same(*(data[key] for key in second.split(":"))), np.eye(len(data))
    covariances = np.einsum("kp,kij->pij", np.square(values), shapes)
    weights, slopes = normal_posterior(data, covariances, SD_PRIOR.logpdf(values).sum(axis=0))
    priors = dict.fromkeys(names, SD_PRIOR) | {"Intercept": (0, 3), "x": (0, 3)}
    fit = lp.regress(f"y ~ x + {terms}", data, noise="normal", priors=priors, draws=1500, rng=0)
    for name, own in zip(names, values, strict=True):
        agrees(fit, name, own, weights)
    assert fit.params["x"] == pytest.approx(weights @ slopes, abs=0.08 * fit.stderr["x"])


def test_correlated_slopes():
    data, names = study(1), ["a_sd[Intercept]", "a_sd[x]", "a_cor[Intercept,x]"]
    values = first, second, cor = grid(
        midpoints(0, 7, 26), midpoints(0, 6, 30), midpoints(-1, 1, 14)
    )
    x = data.x.to_numpy()
    shapes = same(data.a) * np.array([np.ones((24, 24)), np.outer(x, x), np.add.outer(x, x)])
    covariances = np.einsum("kp,kij->pij", [first**2, second**2, first * second * cor], shapes)
    log_prior = SD_PRIOR.logpdf([first, second]).sum(axis=0)
    weights, slopes = normal_posterior(data, covariances + np.eye(24), log_prior)
    priors = dict.fromkeys(names[:2], SD_PRIOR) | {"Intercept": (0, 3), "x": (0, 3)}
    given = {"priors": priors, "fixed": {"noise_scale": 1}, "draws": 1500}
    fit = lp.regress("y ~ x + (x | a)", data, noise="normal", rng=0, **given)
    for name, own in zip(names, values, strict=True):
        agrees(fit, name, own, weights)
    assert fit.params["x"] == pytest.approx(weights @ slopes, abs=0.08 * fit.stderr["x"])


def test_correlations_of_three_effects_have_the_uniform_prior():
    """Rows that say nothing leave LKJ's law, under which each correlation has variance 1/4."""
    data = study(2).assign(z=np.tile([-1.0, 0, 2], 8))
    fixed = {"noise_scale": 1e6, "Intercept": 0, "a_sd[x]": 1}
    fit = lp.regress("y ~ (x + z | a)", data, noise="normal", fixed=fixed, rng=0, draws=2000)
    assert len(names := [name for name in fit.draws if "_cor[" in name]) == 3
    assert fit.stderr[names].to_numpy() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("effects", ["normal", "student-t"])
def test_pairs_of_rows_that_disagree_and_an_odd_group(effects):
    """One group has two modes. Another is either odd, which widens the sd, or two outliers."""
    y = np.array([[0.3, -0.2], [1.1, 0.6], [-0.9, -0.5], [-2.5, 2.9], [0.1, 0.4], [14.0, 14.6]])
    data = pd.DataFrame({"y": y.ravel(), "g": np.repeat(range(6), 2)})
    logs, scale = grid(midpoints(-6, 4, 70), midpoints(0.2, 1.0, 16))
    sd, b = np.exp(logs), np.sinh(np.linspace(-5, 5, 1501)) / 2
    law = stats.norm if effects == "normal" else stats.t(4)
    masses = np.diff(law.cdf(b / sd[:, None]))
    b = (b[1:] + b[:-1]) / 2
    noise = {s: (stats.t.pdf((y[..., None] - b) / s, 1.5) / s).prod(axis=1) for s in set(scale)}
    joint = np.array([noise[s] for s in scale]) * masses[:, None]
    weights = joint.sum(axis=2).prod(axis=1) * stats.halfcauchy.pdf(sd) * sd
    weights /= weights.sum()
    fit = lp.regress(
        "y ~ (1 | g)",
        data,
        noise="student-t",
        effects=effects,
        resolution=0,
        fixed={"Intercept": 0, "noise_df": 1.5},
        priors={"g_sd[Intercept]": stats.halfcauchy(), "noise_scale": stats.uniform(0.2, 0.8)},
        draws=4000,
        rng=0,
    )
    agrees(fit, "noise_scale", scale, weights)
    assert 0.1 < (wide := weights[logs > 1].sum()) < 0.9
    assert np.mean(fit.draws["g_sd[Intercept]"] > np.e) == pytest.approx(wide, abs=0.03)
    means, squares = (weights @ (joint @ b**k / joint.sum(axis=2)) for k in (1, 2))
    sds, found = np.sqrt(squares - means**2), fit.effects("g")
    assert np.abs((found["Intercept"] - means) / sds).max() < 0.08
    assert found["Intercept_stderr"][:5].to_numpy() == pytest.approx(sds[:5], rel=0.1)
    # The odd group's spread rests on a rare mode, so that mode's share is checked in all draws.
    (term,), unit = fit.problem.predictor.terms, fit.problem.y_unit
    share = weights @ (joint[:, 5] @ (b < 7) / joint[:, 5].sum(axis=1))
    drawn = np.mean(term.effects(fit.estimate.thetas)[..., 0, 5] * unit < 7)
    assert drawn == pytest.approx(share, abs=4 * np.sqrt(share * (1 - share) / 1500))


def test_weights_equal_repeated_rows():
    data = study(3).assign(w=np.tile([1, 3, 2], 8))
    given = {"noise": "normal", "rng": 0, "draws": 2000}
    priors = {"a_sd[Intercept]": SD_PRIOR}
    weighted = lp.regress("y ~ x + (1 | a)", data, weights="w", priors=priors, **given)
    repeated = lp.regress(
        "y ~ x + (1 | a)", data.loc[data.index.repeat(data.w)], priors=priors, **given
    )
    assert ((weighted.params - repeated.params) / repeated.stderr).abs().max() < 0.1
    assert (weighted.stderr / repeated.stderr).to_numpy() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("effects", ["normal", "student-t"])
def test_slopes_and_jumps_with_weighted_rounded_censored_rows_and_a_scale(effects):
    data = study(1).assign(w=np.tile([1, 2, 0.5], 8), z=np.tile([-1.0, 1], 12))
    data["y"] = (data.y - 1 - data.x).round().clip(-1)
    names = ["a_sd[Intercept]", "a_sd[x]", "a_cor[Intercept,x]", "scale_z"]
    sds, sd_prior = np.exp(midpoints(-1.5, 1.9, 12)), stats.lognorm(0.5, scale=1.2)
    law = grid(sds, sds, midpoints(-0.8, 0.8, 7))
    tilts, b = midpoints(-1, 1, 14), np.sinh(midpoints(-4, 4, 80)) / 2
    (u, v), areas = grid(b, b), np.prod(grid(*[np.hypot(0.5, b)] * 2), axis=0)
    y, x, z, w = (data[name].to_numpy()[:, None] for name in "yxzw")
    scales, residuals = 0.5 * np.exp(tilts[:, None, None] * z), y - u - v * x
    above, below = (stats.t.cdf((residuals + side) / scales, 2) for side in (0.5, -0.5))
    likelihoods = ((above - below * (y > -1)) ** w).reshape(14, 4, 6, -1).prod(axis=2)
    first, second, cor = (one[:, None] for one in law)
    squares = (u / first - cor * v / second) ** 2 / (1 - cor**2) + (v / second) ** 2
    kernel = np.exp(-squares / 2) if effects == "normal" else (1 + squares / 4) ** -3
    weights = (likelihoods @ (areas * kernel / (first * second * np.sqrt(1 - cor**2))).T).prod(1)
    values = [*(np.tile(one, 14) for one in law), np.repeat(tilts, len(cor))]
    weights *= np.prod(sd_prior.pdf(law[:2]) * law[:2], axis=0)
    priors = sd_prior, sd_prior, stats.uniform(-0.8, 1.6), stats.uniform(-1, 2)
    fit = lp.regress(
        "y ~ 0 + (x | a)",
        data,
        noise="student-t",
        effects=effects,
        scale="~ z",
        weights="w",
        resolution=1,
        censored=(-1, None),
        fixed={"noise_df": 2, "noise_scale": 0.5},
        priors=dict(zip(names, priors, strict=True)),
        draws=2000,
        rng=0,
    )
    for name, own in zip(names, values, strict=True):
        agrees(fit, name, own, weights.ravel() / weights.sum())


@pytest.mark.parametrize("law", [lp.Stable(1.0, 0.99), lp.Stable(2.0)], ids=["skewed", "normal"])
def test_chains_leave_the_ridge_of_the_intercept_against_a_few_effects(law):
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"g": rng.choice(5, 2000, p=[0.3, 0.4, 0.08, 0.18, 0.04])})
    fit = lp.regress("y ~ 1 + (1 | g)", data.assign(y=law.rvs(2000, rng)), rng=3)
    # With no effects, the mean of 2,000 rows has an error of about 0.03.
    assert fit.converged and fit.stderr["Intercept"] < 0.12


def test_whole_numbers_that_often_repeat_in_a_group_are_no_spike():
    rng = np.random.default_rng(0)
    g = np.arange(300) // 30
    odd = 100 * rng.normal(size=300) * (np.arange(300) % 5 < 3)
    data = {"g": g, "y": np.round(500 * rng.normal(size=10)[g] + odd)}
    fit = lp.regress("y ~ 1 + (1 | g)", data, rng=0)
    assert fit.problem.recording.step == 1 and fit.params["noise_scale"] > 0.05
