"""The hold-out experiment: forecast a sample's number of species from 50%, 10% and 2% of it.

Errors and interval scores are shares of the true total. The score is the 95% interval's width plus
40 times any miss. "Tuning" sets were used to choose the default model's constants; the others not.
The "further" families are harder, and are shown apart from the targets.
"""

import numpy as np
import pandas as pd
from harness import heading, options, row

import lepage as lp

SHARES = (0.5, 0.1, 0.02)
REPEATS = 20  # subsamples of each real set
COMMUNITIES = 30  # of each family, with one subsample at each share
FAMILIES = (
    "lognormal",
    "negative binomial",
    "Zipf–Mandelbrot",
    "Pitman–Yor",
    "log-series",
    "even",
    "Weibull",
    "geometric",
)
FURTHER = ("inverse Gaussian", "log-logistic", "two classes", "Pareto")
TUNING = (
    *FAMILIES[:6],
    "bci_trees",
    "brown_words",
    "fungal_otu",
    "soil_otu_CL3",
    "tcr_immunarch_A2_i129",
)
MODELS = {"default": "generalized-gamma", "Pitman–Yor": "pitman-yor"}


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
    """Each method's error, coverage and score on one subsample."""
    part = whole.subsample(share, rng)
    m, new = whole.n - part.n, whole.k - part.k
    results = {"n": part.n, "Chao error": abs(part.chao1(m) / whole.k - 1)}
    for name, model in MODELS.items():
        law = lp.fit_species(part, model).new_species(m)
        low, high = law.interval(0.95)
        miss = max(low - new, new - high, 0)
        results[f"{name} error"] = abs(law.mean() - new) / whole.k
        results[f"{name} coverage"] = float(miss == 0)
        results[f"{name} score"] = (high - low + 40 * miss) / whole.k
    return results


def communities(families, rng):
    return [(f, "simulated", simulate(f, rng)) for f in families for _ in range(COMMUNITIES)]


def trials(sets, rng):
    return pd.DataFrame(
        {"set": name, "kind": kind, "share": share} | trial(whole, share, rng)
        for name, kind, whole in sets
        for share in SHARES
    )


def show(title, runs, by):
    table = runs.groupby(by, sort=False).mean(numeric_only=True).filter(regex=" ")
    print(f"\n### {title}\n\n| | {' | '.join(table)} |\n|{'---|' * (table.shape[1] + 1)}")
    for name, means in table.iterrows():
        cells = (f"{x:.2f}" if "score" in column else f"{x:.1%}" for column, x in means.items())
        print(f"| {name} | {' | '.join(cells)} |")


def main():
    args = options()
    rng = np.random.default_rng(args.seed)
    sets = communities(FAMILIES, rng)
    for path in sorted(args.data.glob("counts/*.csv")) if args.data else []:
        sets += [(path.stem, "real", lp.read_counts(path))] * REPEATS
    runs = trials(sets, rng)
    use = np.where(runs["set"].isin(TUNING), ", tuning", ", held out")
    show("By set", runs, runs["set"] + use)
    show("Tuning and held out", runs, runs["kind"] + use)
    show("By share", runs, runs["kind"] + runs["share"].map(", {:.0%}".format))
    show("By size of the subsample", runs, np.where(runs["n"] < 1000, "under 1,000", "larger"))
    show("Further families, held out", trials(communities(FURTHER, rng), rng), "set")

    heading("Species: accuracy")
    means = runs.mean(numeric_only=True)
    error = 100 * means["default error"]
    row("Mean absolute error, %", "default", f"Chao {means['Chao error']:.1%}", error, at_most=7.5)
    row("Coverage, %", "default", "nominal 95", 100 * means["default coverage"], at_least=90)
    row("Interval score", "default", "", means["default score"], at_most=0.5)
    if len(far := runs.query("kind == 'real' and share < 0.5")):
        error = 100 * far["default error"].mean()
        row("Error on real sets at 10% and 2%, %", "default", "preseqR 20", error, at_most=10)
    own = runs.loc[runs["set"] == "Pitman–Yor", "Pitman–Yor coverage"]
    row("Coverage on its own data, %", "Pitman–Yor", "nominal 95", 100 * own.mean(), at_least=90)


if __name__ == "__main__":
    main()
