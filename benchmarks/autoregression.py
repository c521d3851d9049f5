"""Autoregression: speed beside NumPyro, and recovery and coverage at α = 1.15."""

import time

import numpy as np
from harness import cpu_seconds, duration, heading, options, row
from peers import student_t_rate
from scipy.signal import lfilter

import lepage as lp

MODELS = {3: [0.5, -0.3, 0.2], 5: [0.3, 0.2, -0.25, 0.15, 0.1]}
PLAIN = {"noise": "stable", "volatility": "constant"}
SERIES, STEPS, LEVELS = 20, 5, (0.5, 0.8, 0.95)


def simulate(coefficients, noise, rng, n=1000):
    return lfilter([1], np.r_[1, -np.array(coefficients)], noise.rvs(n + 200, rng))[200:]


def true_laws(y, coefficients, noise):
    """The law of each of the next values under the model that made the series."""
    past = list(y)
    response = lfilter([1], np.r_[1, -np.array(coefficients)], np.eye(1, STEPS)[0])
    for step in range(STEPS):
        past.append(np.dot(coefficients, past[: -len(coefficients) - 1 : -1]))
        yield sum(weight * noise for weight in response[: step + 1] if weight) + past[-1]


def speed(rng):
    heading("Autoregression: AR(5), α = 1.2, n = 1,000, median over five series")
    series = [simulate(MODELS[5], lp.Stable(1.2), rng) for _ in range(6)]
    rates = []
    for y in series:
        start = time.process_time()
        fit = lp.autoregress(y, 5, **PLAIN, rng=0)
        rates.append(fit.diagnostics["ess"].min() / (time.process_time() - start))
    ours, y = np.median(rates[1:]), series[1]
    lags = [np.column_stack([y[5 - j : -j] for j in range(1, 6)]) for y in series[1:4]]
    peer = np.median([student_t_rate(y[5:], X) for y, X in zip(series[1:], lags, strict=False)])
    yardstick = f"NumPyro, Student-t, sampling alone: {peer:,.0f}"
    row(
        "Effective draws a second, whole call", f"{ours:,.0f}", yardstick, ours / peer, at_least=0.5
    )
    for job, function in {
        "Maximum likelihood": lambda _: lp.autoregress(y, 5, **PLAIN, method="ml"),
        "The same, choosing the whole model": lambda _: lp.autoregress(y, method="ml"),
        "Forecast table, 10 steps": lambda i: fit.forecast(10, rng=i).table(),
        "Back-test, four noises": lambda _: fit.backtest(),
    }.items():
        seconds = cpu_seconds(function, 1)
        row(f"{job}, seconds", duration(seconds), "", seconds)


def recovery(order, rng, count=SERIES):
    heading(f"Autoregression: AR({order}), α = 1.15, β = 0.3, n = 1,000, {count} series")
    noise, truth = lp.Stable(1.15, 0.3), MODELS[order]
    rhats, inside, chosen, masses = [], [], [], []
    for _ in range(count):
        y = simulate(truth, noise, rng)
        fit = lp.autoregress(y, order, **PLAIN, rng=rng)
        table = fit.table().iloc[1 : order + 1]
        rhats.append(fit.diagnostics["rhat"].max())
        inside.extend((table["low"] < truth) & (truth < table["high"]))
        auto = lp.autoregress(y, method="ml").model
        found = auto.structure.order, auto.assumed.noise, auto.volatility
        chosen.append(found == (order, *PLAIN.values()))
        ends = fit.forecast(STEPS, paths=1).quantile(0.5 + np.outer([-0.5, 0.5], LEVELS).ravel())
        laws = true_laws(y, truth, noise)
        below = np.array([law.cdf(x) for law, x in zip(laws, ends.to_numpy(), strict=True)])
        masses.append(below[:, len(LEVELS) :] - below[:, : len(LEVELS)])
    row("Greatest R-hat, less 1", f"{max(rhats):.4f}", "", max(rhats) - 1, at_most=0.01)
    least = 0.95 - 3 * np.sqrt(0.05 * 0.95 / len(inside))
    share = f"{sum(inside)} of {len(inside)}"
    row(
        "Coefficients in their 95% intervals",
        share,
        "0.95",
        np.mean(inside),
        at_least=round(least, 2),
    )
    row(
        "Order, noise and volatility chosen rightly",
        f"{sum(chosen)} of {count}",
        "",
        np.mean(chosen),
    )
    for level, mass in zip(LEVELS, np.mean(masses, axis=(0, 1)), strict=True):
        job = f"True mass of {level:.0%} intervals, {STEPS} steps: gap"
        row(job, f"{mass:.3f}", level, abs(mass - level), at_most=0.015)


if __name__ == "__main__":
    generator = np.random.default_rng(options().seed)
    speed(generator)
    for lags in MODELS:
        recovery(lags, generator)
