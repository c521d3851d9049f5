"""Default forecasts of real series, beside arch's GJR-GARCH and statsmodels' SARIMA; and speed."""

import time
import warnings

import numpy as np
import real_series
from arch import arch_model
from harness import cpu_seconds, duration, heading, options, row
from peers import nuts_rate, start_jax

import lepage as lp

FIRST, EVERY = 1000, 500  # rows of the first fit, and between fits
YEAR = 250  # trading days
YEARS = 4  # that are forecast in turn, at the end of each seasonal series


def gjr(y):
    return arch_model(y, p=1, o=1, q=1, dist="skewt", rescale=False)


def one_step(y, rng, first=FIRST):
    """Mean gain in log score, both rates of 1% breaches, and the 2.5% shortfall over the truth."""
    parts = []
    for end in range(first, len(y), EVERY):
        later, model = y[end : end + EVERY], gjr(y[: end + EVERY])
        terms = model.fit(last_obs=end, disp="off").params
        sd = gjr(y[: end + EVERY]).fix(terms).conditional_volatility[end:]
        residuals, shapes = later - terms.iloc[0], terms.to_numpy()[-2:]
        theirs = model.distribution.loglikelihood(shapes, residuals, sd**2, individual=True)
        fit = lp.autoregress(y[:end], rng=rng)
        # At the estimate: the shortfall of each later row, from its centre and its scale.
        whole = fit.history.continued(later, None)[0].design(fit.model.structure)
        problem, theta = fit.problem, fit.estimate.theta
        standard = (whole.y - problem.y_centre) / problem.y_unit
        centres, logs = problem.predictor.on(whole, problem.y_unit).locate(standard, theta[None])
        scales = theta[problem.scale_index] * (np.exp(logs) if logs.size else 1.0)
        shortfalls = (centres + scales * problem.law(theta).expected_shortfall(0.025))[0]
        shortfalls = shortfalls[-len(later) :] * problem.y_unit + problem.y_centre
        places = fit.cdf(later), model.distribution.cdf(residuals / sd, shapes)
        parts.append([fit.logpdf(later) - theirs, *places, shortfalls, later])
    gains, ours, theirs, shortfalls, values = np.hstack(parts)
    ratio = shortfalls[ours < 0.025].mean() / values[ours < 0.025].mean()
    return gains.mean(), np.mean(ours < 0.01), np.mean(theirs < 0.01), ratio


def returns(title, series, rng):
    heading(f"Returns, one step ahead out of sample, beside GJR-GARCH with skew-t noise: {title}")
    gains, ours, theirs, ratios = np.transpose([one_step(y, rng) for y in series.values()])
    row("Median gain in log score", f"{np.median(gains):.4f}", "", np.median(gains), at_least=0.004)
    wins = f"{np.sum(gains > 0)} of {len(gains)}"
    row("Series won", wins, "", np.mean(gains > 0), at_least=0.75)
    worst = f"{gains.min():.4f} ({list(series)[gains.argmin()]})"
    row("Least gain", worst, "", gains.min(), at_least=-0.01)
    gaps = [100 * np.mean(np.abs(rates - 0.01)) for rates in (ours, theirs)]
    job = "1% value at risk: mean distance of the breaches from 1%, in points"
    row(job, f"{gaps[0]:.3f}", f"{gaps[1]:.3f}", gaps[0] / gaps[1], at_most=1)
    middle = np.median(ratios)
    job = "2.5% shortfall over the observed tail mean, median: gap"
    row(job, f"{middle:.3f}", 1, abs(middle - 1), at_most=0.1)


def one_year(series, rng):
    heading(
        "A year of returns, and the next year out of sample: three spells of ten series held out"
    )
    spells = [y[k : k + 2 * YEAR] for y in series.values() for k in range(0, 6 * YEAR, 2 * YEAR)]
    gains = np.array([one_step(y, rng, YEAR)[0] for y in spells])
    middle, wins = np.median(gains), f"{np.sum(gains > 0)} of {len(gains)}"
    row("Median gain in log score over GJR-GARCH", f"{middle:.4f}", "", middle, at_least=0.004)
    row("Spells won", wins, "", np.mean(gains > 0), at_least=0.75)


def garch_coverage(rng, count=100):
    heading("GJR-GARCH with Student-t noise, n = 1,000: how often 95% intervals cover")
    truth, covered = np.array([0, 0.03, 0.09, 0.88, 2, 7, 1]), []
    for shocks in rng.standard_t(7, (count, 1500)):
        square, y = 1.0, []
        for shock in shocks:
            y.append(square**0.5 * shock)
            square = 0.12 + (0.03 if shock > 0 else 0.09) * y[-1] ** 2 + 0.88 * square
        table = lp.autoregress(y[500:], 0, volatility="garch", noise="student-t", rng=rng).table()
        covered.append((table["low"] < truth) & (truth < table["high"]))
    shares = sum(covered) / count
    for job, share in [("Persistence", shares["volatility_persistence"]), ("All", shares.mean())]:
        row(job, f"{share:.0%} of {count} series", "95%", share, at_least=0.9)


def errors(table, y):
    """The absolute error and the 95% interval score, of columns median, low and high."""
    middle, low, high = np.transpose(table)[:3]
    outside = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    return np.mean([np.abs(middle - y), high - low + 40 * outside], axis=1)


def seasons(title, series, rng):
    from statsmodels.tsa.statespace.sarimax import SARIMAX

    heading(f"A season ahead, beside SARIMA(0,1,1)(0,1,1): {title}")
    ratios = []
    for y, period in series.values():
        totals, orders = np.zeros((2, 2)), {"order": (0, 1, 1), "seasonal_order": (0, 1, 1, period)}
        for end in len(y) - period * np.arange(1, 1 + min(YEARS, len(y) // period - 4)):
            past, later = y.to_numpy()[:end], y.to_numpy()[end : end + period]
            with warnings.catch_warnings(action="ignore"):  # differencing first is far quicker
                terms = SARIMAX(past, **orders, simple_differencing=period > 12).fit(disp=0).params
                peer = SARIMAX(past, **orders).filter(terms).get_forecast(period)
            ours = lp.autoregress(y[:end], rng=rng).forecast(period, rng=rng).table().to_numpy()
            totals += (
                errors(ours, later),
                errors(np.c_[peer.predicted_mean, peer.conf_int()], later),
            )
        ratios.append(totals[0] / totals[1])
    for job, column in zip(("Absolute error", "Interval score"), np.transpose(ratios), strict=True):
        mean, wins = np.exp(np.log(column).mean()), f"lower on {sum(column < 1)} of {len(column)}"
        row(f"{job}, geometric mean of the ratios", wins, "", mean, at_most=1)


def numpyro_gjr_rate(y):
    start_jax()
    import jax
    from numpyro import distributions as dist
    from numpyro import sample
    from numpyro.infer import MCMC, NUTS

    def model(y):
        e, floor = y - sample("mean", dist.Normal(0, 1)), sample("floor", dist.HalfNormal(1))
        rise, fall, keep = (sample(name, dist.Uniform()) for name in ("rise", "fall", "keep"))
        pushes = floor + jax.numpy.where(e > 0, rise, fall) * e * e
        squares = jax.lax.scan(lambda h, push: (keep * h + push, h), y.var(), pushes)[1]
        sample("e", dist.StudentT(sample("df", dist.Gamma(2, 0.1)), 0, squares**0.5), obs=e)

    mcmc = MCMC(NUTS(model), num_warmup=300, num_samples=1, progress_bar=False)
    return nuts_rate(mcmc, jax.numpy.asarray(y), draws=600)


def speed(series, rng):
    heading("Volatility at n = 5,000: the median over the S&P 500, AAPL and WTI")
    three = [series[name] for name in ("sp500", "AAPL", "wti")]

    def seconds(call, repeats=3):
        return np.median([cpu_seconds(lambda _, y=y: call(y), repeats) for y in three])

    def rate(y, kind):
        start = time.process_time()
        fit = lp.autoregress(y, 0, volatility=kind, noise="student-t", rng=rng)
        return fit.diagnostics["ess"].min() / (time.process_time() - start)

    peer, sampler = (
        seconds(lambda y: gjr(y).fit(disp="off")),
        np.median([*map(numpyro_gjr_rate, three)]),
    )
    yardstick = f"arch: {duration(peer)}"
    for kind in ("score", "garch"):
        given = {"volatility": kind, "noise": "skew-t", "method": "ml"}
        ours = seconds(lambda y, given=given: lp.autoregress(y, 0, **given))
        row(f"Maximum likelihood, {kind}", duration(ours), yardstick, ours / peer, at_most=0.5)
        ours = np.median([rate(y, kind) for y in three[:1] + three][1:])
        job, theirs = f"Effective draws a second, {kind}", f"NumPyro, sampling: {sampler:.0f}"
        row(job, f"{ours:,.0f}", theirs, ours / sampler, at_least=50)
    ours = seconds(lambda y: lp.autoregress(y, rng=rng), 1)
    row("The default call", duration(ours), yardstick, ours / peer, at_most=50)
    for y in (three[0], three[0][-503:]):
        totals = (lp.autoregress(y, rng=rng).forecast(10, rng=rng).total() for _ in range(10))
        found = [total.expected_shortfall(0.025).iloc[-1] for total in totals]
        job = f"Ten-day shortfall over ten seeds, from {len(y):,} rows: range"
        ends = f"{min(found):.2f} to {max(found):.2f}"
        row(job, ends, "", np.ptp(found) / -np.mean(found), at_most=0.05)


if __name__ == "__main__":
    generator = np.random.default_rng(options().seed)
    speed(twenty := real_series.design_returns(), generator)
    returns("ten series held out", real_series.held_out_returns(), generator)
    returns("twenty series that shaped the defaults", twenty, generator)
    one_year(real_series.held_out_returns(), generator)
    garch_coverage(generator)
    seasons("series held out", real_series.held_out_seasons(), generator)
    seasons("series that shaped the defaults", real_series.design_seasons(), generator)
