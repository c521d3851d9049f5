"""The hold-out experiment: forecast a sample's species from 50%, 10% and 2% of its draws.

The real sets are the histograms in ``counts/``; the start of a file's name, up to an underscore, is
its kind. species_data.R writes those that are held out; all others served for tuning.
"""

import numpy as np
import pandas as pd
from harness import heading, options, row
from species_trials import SHARES, files, judge, show

import lepage as lp

REPEATS = 10  # subsamples of each real set
COMMUNITIES = 10  # of each family, with one subsample at each share
SMALLEST = 20  # draws in a subsample
TIMES = (2, 5, 20)
SHARE = 0.5  # of the species seen, to be brought to five sightings
FAMILIES = (
    "lognormal",
    "negative binomial",
    "Zipf–Mandelbrot",
    "Pitman–Yor",
    "log-series",
    "even",
    "Weibull",
    "geometric",
    "inverse Gaussian",
    "log-logistic",
    "two classes",
    "Pareto",
)


def simulate(family, rng):
    """A sample of 10,000 to 500,000 draws from a random community."""

    def between(low, high):
        return np.exp(rng.uniform(np.log(low), np.log(high)))

    n = round(between(1e4, 5e5))
    size = round(n / between(3, 100))
    match family:
        case "lognormal":
            weights = rng.lognormal(0, rng.uniform(0.7, 2.5), size)
        case "negative binomial":
            weights = rng.gamma(between(0.2, 3), size=size)
        case "Zipf–Mandelbrot":
            weights = (np.arange(1, 5 * size) + between(1, 50)) ** -rng.uniform(0.8, 1.6)
        case "log-series":
            weights = rng.logseries(1 - between(1e-4, 1e-2), size).astype(float)
        case "Weibull":
            weights = rng.weibull(between(0.3, 2), size)
        case "geometric":
            weights = np.geomspace(1, between(10, 1e4), size)
        case "inverse Gaussian":
            weights = rng.wald(1, between(0.03, 2), size)
        case "log-logistic":
            weights = np.exp(rng.logistic(0, rng.uniform(0.4, 1.1), size))
        case "two classes":
            common = rng.random(size) < rng.uniform(0.05, 0.5)
            weights = rng.lognormal(0, 1, size) * np.where(common, between(5, 100), 1)
        case "Pareto":
            weights = rng.pareto(rng.uniform(0.8, 2.5), size)
        case "even":
            weights = np.ones(size)
        case "Pitman–Yor":
            process = lp.PitmanYor(rng.uniform(0.1, 0.8), between(10, 1000))
            return lp.Counts.from_abundances(np.bincount(process.sample_partition(n, rng)))
    return lp.Counts.from_abundances(rng.multinomial(n, weights / weights.sum()))


def trial(whole, share, rng):
    """The errors, coverages and scores of the forecasts from one subsample."""
    part = whole.subsample(share, rng)
    fit, m = lp.fit_species(part), whole.n - part.n
    results = judge(fit.new_species(m), whole.k - part.k, whole.k)
    results["Chao error"] = abs(part.chao1(m) / whole.k - 1)
    for times in TIMES:
        truth = whole.species[whole.frequency >= times].sum()
        if truth >= SMALLEST:
            results |= judge(fit.species_seen(m, times), truth, truth, f"{times} times: ")
    return results


def reached(whole, rng):
    """The share of a tenth's species that are seen five times, at the depth forecast for SHARE."""
    counts = np.repeat(whole.frequency, whole.species)
    part = rng.binomial(counts, 0.1)
    m = lp.fit_species(part).draws_for_share(SHARE, 5)
    if not 0 < m <= whole.n - part.sum():
        return np.nan
    later = part + rng.binomial(counts - part, m / (whole.n - part.sum()))
    return np.mean(later[part > 0] >= 5)


def trials(sets, rng):
    return pd.DataFrame(
        {"set": name, "kind": name.split("_")[0], "share": share} | trial(whole, share, rng)
        for name, whole in sets
        for share in SHARES
        if share * whole.n >= SMALLEST
    )


def main():
    args = options()
    rng = np.random.default_rng(args.seed)
    sets = [(path.stem, lp.read_counts(path)) for path in files(args, "counts/*.csv")]
    if sets:
        runs = trials(sets * REPEATS, rng)
        for by in ("set", "kind", "share"):
            show(f"Real sets, by {by}", runs, by)
        show("Real sets", runs, lambda _: "all")
        shares = np.array([reached(whole, rng) for _, whole in sets if whole.k < 1e7])
    simulated = trials([(f, simulate(f, rng)) for f in FAMILIES * COMMUNITIES], rng)
    show("Simulated communities", simulated, "set")

    heading("Species: accuracy")
    if sets:
        means = runs.mean(numeric_only=True)
        chao = f"Chao {means['Chao error']:.1%}"
        row("Real sets: mean absolute error, %", "", chao, 100 * means["error"], at_most=8)
        row("Real sets: coverage, %", "", "nominal 95", 100 * means["coverage"], at_least=93)
        row("Real sets: interval score", "", "", means["score"], at_most=0.5)
        gap = 100 * np.nanmean(np.abs(shares - SHARE))
        row("Miss of the share seen five times, points", "", f"{SHARE:.0%} asked for", gap)
    means = simulated.mean(numeric_only=True)
    chao = f"Chao {means['Chao error']:.1%}"
    row("Simulated: mean absolute error, %", "", chao, 100 * means["error"])
    row("Simulated: coverage, %", "", "nominal 95", 100 * means["coverage"], at_least=90)


if __name__ == "__main__":
    main()
