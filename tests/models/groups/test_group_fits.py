"""Group effects and large factors, as a user meets them."""

import json
import pickle
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pandas.testing import assert_frame_equal, assert_series_equal
from scipy import stats

import lepage as lp
from lepage.cli.main import main
from lepage.models.groups import chains
from lepage.models.groups.fit import GroupedFit

MODEL, QUICK = "y ~ x + (1 | g)", {"draws": 200, "chains": 2, "rng": 0}


def study(groups, rows, sd=1.0, alpha=1.5, slope_sd=0.0, seed=0):
    rng = np.random.default_rng(seed)
    g, x = np.repeat(np.arange(groups), rows), rng.uniform(0, 4, groups * rows)
    u, v = rng.standard_normal((2, groups))
    y = 1 + sd * u[g] + (2 + slope_sd * v[g]) * x + lp.Stable(alpha).rvs(len(g), rng)
    return pd.DataFrame({"y": y, "x": x, "g": g, "h": rng.choice(list("abcdef"), len(g))})


@pytest.fixture(scope="module")
def sloped():
    data = study(40, 8, 3, 2, 1)
    return data, lp.regress("y ~ x + (x | g)", data, noise="normal", rng=0)


def test_agrees_with_mixedlm(sloped):
    data, fit = sloped
    with warnings.catch_warnings(action="ignore"):
        peer = smf.mixedlm("y ~ x", data, groups="g", re_formula="~ x").fit(method="powell")
    sds = np.sqrt(np.diag(peer.cov_re))
    wanted = [*peer.fe_params, *sds, peer.cov_re.iloc[0, 1] / sds.prod(), peer.scale**0.5]
    names = ["Intercept", "x", "g_sd[Intercept]", "g_sd[x]", "g_cor[Intercept,x]", "noise_scale"]
    assert list(fit.params.index) == names and fit.converged
    assert ((fit.params - wanted) / fit.stderr).abs().max() < 0.5
    assert fit.stderr[:2].to_numpy() == pytest.approx(peer.bse_fe.to_numpy(), rel=0.1)
    effects, theirs = fit.effects("g"), pd.DataFrame(peer.random_effects).T.to_numpy()
    assert np.abs((effects.iloc[:, :2] - theirs) / sds).max().max() < 0.06
    assert (effects["x_low"] < effects["x"]).all() and list(effects.index) == list(range(40))


def test_predictions_for_known_and_new_groups(sloped):
    _, fit = sloped
    new = pd.DataFrame({"x": [3.0, 3.0, np.nan], "g": [7, 1000, 1], "y": 5.0})
    table, draws, own = fit.predict(new), fit.draws, fit.effects().loc[7]
    line = fit.params["Intercept"] + 3 * fit.params["x"]
    assert table["centre"][:2].tolist() == pytest.approx(
        [line + own["Intercept"] + 3 * own["x"], line]
    )
    assert table.iloc[2].isna().all()
    with pytest.raises(ValueError, match="For a new group"):
        fit.predict({"x": [1.0]})
    a, b, r = (draws[name] for name in fit.params.index[2:5])
    spread = np.sqrt(a**2 + 9 * b**2 + 6 * a * b * r + draws["noise_scale"] ** 2)
    law = stats.norm(draws["Intercept"] + 3 * draws["x"], spread)
    ends = [law.cdf(table.loc[1, end]).mean() for end in ("low", "high")]
    assert ends == pytest.approx([0.025, 0.975], abs=0.012)
    assert fit.logpdf(new)[1] == pytest.approx(np.log(law.pdf(5).mean()), abs=0.06)


def test_questions_are_about_a_typical_group_unless_one_is_named(sloped):
    _, fit = sloped
    assert_frame_equal(fit.slopes(), fit.table().loc[["x"]], rtol=1e-5)
    by_group = fit.slopes("x", at={"g": [3, 4]})["estimate"].to_numpy()
    assert by_group == pytest.approx(fit.params["x"] + fit.effects().loc[[3, 4], "x"])
    assert 30 < fit.test("x")["df_residual"] < 90  # 39, if the slopes alone varied
    assert np.sqrt(np.diag(fit.cov)) == pytest.approx(fit.stderr)


def test_plots_comparison_and_arviz(sloped):
    data, fit = sloped
    assert "Log-likelihood, given the effects" in lp.side_by_side({"a": fit}).index
    for kind in fit.plot_kinds:
        assert fit.plot(kind).axes
    ranks = lp.compare({"plain": lp.regress("y ~ x", data, noise="normal", rng=0), "groups": fit})
    assert ranks.index[0] == "groups" and 40 < ranks.loc["groups", "parameters"] < 80
    assert fit.outliers()["standardised"].std() == pytest.approx(0.9, abs=0.1)


def test_answers_follow_the_units_and_the_origin_of_the_data(sloped):
    data, fit = sloped
    moved = data.assign(y=1e6 * data.y + 5, x=data.x / 50 + 2000)
    other = lp.regress("y ~ x + (x | g)", moved, noise="normal", rng=0)
    for name in ("x", "g_sd[x]"):
        assert other.params[name] / 5e7 == pytest.approx(fit.params[name], rel=0.02)


@pytest.mark.parametrize(
    ("groups", "rows", "sd"), [(5, 10, 1), (60, 2, 1), (25, 6, 0), (25, 6, 1e5)]
)
def test_converges_by_default(groups, rows, sd):
    fit = lp.regress(MODEL, study(groups, rows, sd), rng=0)
    truth = pd.Series([1, 2, sd, 1.5, 0, 1], fit.params.index)
    assert fit.converged and ((fit.params - truth) / fit.stderr).abs().max() < 3.5


def test_heavy_tailed_effects_shrug_off_an_odd_group():
    data = study(20, 8)
    data.loc[data.g == 3, "y"] += 100
    normal, heavy = (lp.regress(MODEL, data, effects=e, **QUICK) for e in ("normal", "student-t"))
    assert "lie far from the rest: '3'." in normal.summary() and normal.stderr["Intercept"] > 3
    assert heavy.params["Intercept"] == pytest.approx(1, abs=1) and heavy.stderr["Intercept"] < 0.6
    assert heavy.effects().loc[3, "Intercept"] == pytest.approx(100, abs=3)


def test_censored_rounded_rows_with_offsets_and_a_scale():
    data = study(60, 8, alpha=2).assign(z=lambda d: np.sin(d.index))
    noise = np.random.default_rng(1).standard_t(4, 480) * np.exp(0.5 * data.z)
    latent = -3 + 2 * data.x + 5 * data.z + 2 * np.cos(data.g * 2.0) + noise
    data["y"] = latent.round().clip(0)
    given = {"noise": "skew-t", "scale": "~ z", "censored": (0, None), "resolution": 1}
    fit = lp.regress("y ~ x + offset(5 * z) + (1 | g)", data, **given, **QUICK)
    truth = pd.Series({"Intercept": -3, "x": 2, "scale_z": 0.5, "g_sd[Intercept]": 2**0.5})
    assert ((fit.params - truth) / fit.stderr).abs().max() < 3 and fit.predict()["low"].min() == 0


def test_rounding_is_judged_against_the_spread_within_groups():
    data = study(40, 4, 300)
    fit = lp.regress("y ~ 1 + (1 | g)", data.assign(y=(data.y / 4).round()), **QUICK)
    assert "rounded to steps of 1" in fit.summary()


def test_a_seed_gives_the_same_draws_on_any_number_of_threads(monkeypatch):
    fits = []
    for threads in "13":
        monkeypatch.setenv("LEPAGE_THREADS", threads)
        fits.append(lp.regress("y ~ x + (1 | g) + (1 | h)", study(10, 6), **QUICK))
    assert_frame_equal(
        fits[0].table(), pickle.loads(pickle.dumps(fits[1])).table(), check_exact=True
    )


@pytest.mark.parametrize("formula", ["y ~ x + C(g)", "y ~ 0 + C(g) + x", "y ~ 0 + h + C(g)"])
def test_a_large_factor_with_normal_noise_is_least_squares(formula):
    data = study(50, 5, alpha=2)
    fit, peer = lp.regress(formula, data, noise="normal", method="ml"), smf.ols(formula, data).fit()
    assert len(fit.design.columns) <= 6 and set(fit.params.index[:-1]) == set(peer.params.index)
    assert fit.params[peer.params.index].to_numpy() == pytest.approx(peer.params, abs=1e-6)
    assert fit.stderr[peer.params.index].to_numpy() == pytest.approx(peer.bse, rel=0.06)
    assert fit.params["noise_scale"] == pytest.approx(peer.scale**0.5, rel=0.01)


def test_two_large_factors_and_levels_that_are_fixed_or_have_priors():
    data = study(50, 12, alpha=2).assign(k=np.random.default_rng(2).permutation(600) % 50)
    given = {"fixed": {"C(g)[T.7]": 0.5}, "priors": {"C(k)[T.3]": (0, 100)}, "rng": 0}
    fit = lp.regress("y ~ x + C(g) + C(k)", data, noise="normal", **given)
    peer = smf.glm("y ~ x + C(g) + C(k)", data).fit_constrained("C(g)[T.7] = 0.5")
    assert list(fit.params.index[2:51]) == [f"C(g)[T.{k}]" for k in range(1, 50)]
    assert fit.params["C(g)[T.7]"] == 0.5 and fit.effects("g").loc[
        [0, 7], "Intercept"
    ].tolist() == [0, 0.5]
    assert ((fit.params - peer.params) / peer.bse).drop("C(g)[T.7]").abs().max() < 0.15
    assert fit.predict(data[80:90])["centre"].to_numpy() == pytest.approx(
        peer.fittedvalues[80:90], abs=0.05
    )
    assert fit.means().iloc[0, 0] == pytest.approx(fit.predict()["centre"].mean())


def test_many_levels_do_not_shrink_the_noise():
    fit = lp.regress("y ~ x + C(g)", study(300, 10), method="ml")
    table, summary = fit.table(), fit.summary()
    for name, truth in {"noise_scale": 1, "noise_alpha": 1.5, "x": 2}.items():
        assert table.loc[name, "low"] < truth < table.loc[name, "high"] < truth + 0.15
    assert fit.converged and "integrated out" in summary and len(table) == 304
    assert len(repr(summary).splitlines()) < 30


@pytest.mark.parametrize(
    ("formula", "options", "kept"),
    [
        ("y ~ x + (x | g) + (1 | h)", {"effects": lp.StudentT(3), "weights": "w"}, 10**7),
        ("y ~ x + C(g) + (1 | h)", {"fixed": {"C(g)[T.2]": 1}, "scale": "~ x"}, 1),
        ("y ~ x + C(g)", {"method": "ml", "noise": "student-t"}, 10**7),
    ],
)
def test_a_loaded_fit_answers_as_the_fit_did(tmp_path, monkeypatch, formula, options, kept):
    monkeypatch.setattr(chains, "KEPT", kept)
    data = study(50, 6).assign(w=lambda d: 1.0 * (d.g != 4))
    fit, new = lp.regress(formula, data, **options, **QUICK), data[::25].assign(h=list("az") * 6)
    fit.save(tmp_path / "fit")
    loaded = lp.load(tmp_path / "fit")
    assert repr(loaded) == repr(fit) and loaded.converged == fit.converged
    assert_frame_equal(loaded.table(0.8), fit.table(0.8))
    assert_frame_equal(loaded.effects("g"), fit.effects("g"))
    assert_frame_equal(loaded.predict(new), fit.predict(new))
    assert_frame_equal(loaded.slopes("x", data=new), fit.slopes("x", data=new))
    assert_series_equal(loaded.logpdf(new), fit.logpdf(new))
    assert loaded.plot("effects").axes and fit.table().iloc[:, :4].notna().all(axis=None)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (MODEL, {"method": "ml"}, "use `method='bayes'`"),
        (MODEL, {"effects": "cauchy"}, "student-t"),
        ("y ~ x", {"effects": "student-t"}, "there is none"),
        ("y ~ x + (1 | row)", {}, "has one row"),
        ("y ~ x + C(g) + (1 | g)", {}, "leave nothing"),
        ("y ~ x + level + C(g)", {}, r"'level' is collinear with .* write \(1 \| g\)"),
        ("y ~ x + I(x + level) + C(g)", {}, "together with 'x'; leave one out"),
        ("y ~ C(g) + C(half)", {}, "50 sets"),
        ("level ~ (1 | g)", {}, "does not vary within"),
        ("y ~ (x + level | h)", {"fixed": {"h_cor[x,level]": 0}}, "first effect"),
        ("y ~ C(g)", {"method": "ml", "censored": (5, None)}, "every row is censored"),
        ("y ~ C(g)", {"method": "ml", "priors": {"Intercept": (0, 1)}}, "no priors"),
    ],
)
def test_refusals(formula, options, message):
    data = study(50, 4).assign(row=range(200), half=np.arange(200) // 2)
    with pytest.raises(ValueError, match=message):
        lp.regress(formula, data.assign(level=np.sqrt(data.g)), **options)


def test_the_command(tmp_path, capsys):
    study(12, 6).to_csv(path := tmp_path / "study.csv", index=False)
    out, saved = tmp_path / "effects.csv", tmp_path / "fit"
    options = f"--effects student-t --effects-of g --seed 1 --csv {out} --save {saved} --json"
    assert not main(["regress", str(path), MODEL, *options.split()])
    record, table = json.loads(capsys.readouterr().out), pd.read_csv(out, index_col="g")
    assert record["effects"]["g"]["3"]["Intercept"] == pytest.approx(table.loc[3, "Intercept"])
    assert not main(["predict", str(saved), str(path)])
    assert "centre" in capsys.readouterr().out


def test_a_large_factor_is_tested_as_a_whole_if_there_are_draws_enough():
    data = study(50, 5, alpha=2)
    fit = lp.regress("y ~ x + C(g)", data, noise="normal", rng=0)
    exact = smf.ols("y ~ x + C(g)", data).fit().compare_f_test(smf.ols("y ~ x", data).fit())
    assert fit.test("g")[["statistic", "df"]].tolist() == pytest.approx(exact[::2], rel=0.08)
    with pytest.raises(ValueError, match="49 hypotheses needs"):
        lp.regress("y ~ x + C(g)", data, noise="normal", draws=50, chains=2, rng=0).test("g")


def test_tests_between_and_within_few_groups_are_those_of_the_analysis_of_variance():
    """Under a prior that is flat in the log of an sd which is well above 0."""
    rng, g = np.random.default_rng(0), np.repeat(np.arange(6), 6)
    data = pd.DataFrame({"g": g, "arm": g % 2, "late": np.arange(36) % 2})
    data["y"] = 7 * data.arm + 0.8 * data.late + 5 * rng.normal(size=6)[g] + rng.normal(size=36)
    priors = {
        "g_sd[Intercept]": stats.loguniform(0.01, 100),
        "Intercept": (0, 1e3),
        "arm": (0, 1e3),
    }
    fit = lp.regress("y ~ arm + late + (1 | g)", data, noise="normal", priors=priors, rng=0)
    within, between = fit.test("late"), fit.test("arm")
    exact, means = smf.ols("y ~ late + C(g)", data).fit(), data.groupby("g").y.mean()
    assert within["statistic"] == pytest.approx(exact.tvalues["late"] ** 2, rel=0.1)
    assert within["df_residual"] == pytest.approx(29, abs=5) and 3 < between["df_residual"] < 6
    wanted = stats.ttest_ind(means[::2], means[1::2]).pvalue
    assert between["p_value"] == pytest.approx(wanted, rel=0.3)


@pytest.mark.parametrize("kept", [1, 20])
def test_one_effect_whose_chain_is_stuck_is_not_converged(sloped, kept):
    _, fit = sloped
    thetas = fit.estimate.thetas[:, ::kept].copy()
    assert GroupedFit._of(replace(fit.estimate, thetas=thetas), design=fit.design).converged
    effect = fit.problem.predictor.terms[0].effects(thetas)[..., 1, 17]
    effect[2] += 3 * effect.std()
    stuck = GroupedFit._of(replace(fit.estimate, thetas=thetas), design=fit.design)
    assert not stuck.converged and "(x of g 17)" in stuck.summary()


def test_two_factors_that_few_rows_connect():
    """Each unit stays for three of fifty years, so the first and the last are far apart."""
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(96), 3)
    data = pd.DataFrame({"unit": unit, "year": unit // 2 + np.arange(288) % 3})
    data["x"] = np.sqrt(data.year) + np.cos(unit) + 0.1 * rng.normal(size=288)
    data["y"] = data.x + rng.normal(size=96)[unit] + 0.1 * rng.normal(size=288)
    formula = "y ~ x + C(unit) + C(year)"
    fit, peer = lp.regress(formula, data, noise="normal", rng=0), smf.ols(formula, data).fit()
    assert fit.converged and ((fit.params - peer.params) / peer.bse).abs().max() < 0.15
    assert fit.stderr[peer.params.index].to_numpy() == pytest.approx(peer.bse, rel=0.08)
