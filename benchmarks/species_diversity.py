"""Hill numbers: the speed of the standard figure, and whether bands and comparisons are honest.

Each real set of ``counts/`` serves as a community, with its own shares as the true ones. Samples
are drawn from it, and the bands are judged against the exact expected Hill numbers. Each table of
``tables/`` gives pairs of groups of its units, taken at random, which should not be told apart.
"""

import numpy as np
import pandas as pd
from harness import cpu_seconds, duration, heading, options, row
from scipy import stats
from species_trials import files, show

import lepage as lp

SIZES = (200, 2000, 50_000)
MULTIPLES = np.array([0.25, 1, 2])
UNITS = (4, 25)  # in each group
REPEATS = 6  # pairs of samples, for each community and size


def draw(whole, n, rng):
    """``n`` draws with replacement, without listing the community's species."""
    draws = rng.multinomial(n, whole.frequency * whole.species / whole.n)
    labels = [rng.integers(k, size=size) for k, size in zip(whole.species, draws, strict=True)]
    counts = [np.unique(each, return_counts=True)[1] for each in labels]
    return lp.Counts.from_abundances(np.concatenate(counts))


def truth(whole, size):
    """The Hill numbers of orders 0, 1 and 2 that ``size`` draws have on average."""
    p = whole.frequency / whole.n
    entropy = 0.0
    for chance, species in zip(p, whole.species, strict=True):
        mean = size * chance
        x = np.arange(max(int(mean - 9 * mean**0.5), 1), mean + 9 * mean**0.5 + 15)
        entropy -= species * stats.binom.pmf(x, size, chance) @ (x / size * np.log(x / size))
    richness = whole.species @ -np.expm1(size * np.log1p(-p))
    return richness, np.exp(entropy), 1 / (1 / size + (1 - 1 / size) * (whole.species @ p**2))


def disjoint(table):
    return float(table["low"].max() > table["high"].min())


def groups_apart(path, rng):
    """Whether two random groups of a table's units have disjoint bands, at each order."""
    table = pd.read_csv(path, index_col=0).to_numpy()
    kinds = {"presences": lp.Counts.from_incidence, "pooled counts": lp.Counts.from_units}
    for units in np.repeat(np.minimum(UNITS, len(table) // 2), REPEATS):
        parts = np.split(rng.permutation(table[table.any(axis=1)])[: 2 * units], 2)
        for kind in kinds if table.max() > 20 else ["presences"]:  # not classes of cover
            pair = [kinds[kind](part.T) for part in parts]
            for clumping in (False, True):
                size = min(each.n for each in pair)  # a filtered table will do for this
                found = lp.diversity(pair, size=size, clumping=clumping, singletons=True)
                for _, rows in found.table().groupby("q"):
                    yield kind, clumping, disjoint(rows)


def main():
    args = options()
    rng, bands, pairs = np.random.default_rng(args.seed), [], []
    for path in files(args, "counts/*.csv"):
        whole = lp.read_counts(path)
        for n in SIZES:
            sizes = np.round(n * MULTIPLES)
            true = np.tile(np.transpose([truth(whole, size) for size in sizes]).ravel(), 2)
            for _ in range(REPEATS):
                fits = {name: lp.fit_species(draw(whole, n, rng)) for name in "ab"}
                table = lp.diversity(fits, size=sizes).table()
                held = (table["low"] <= true + 1e-9) & (true <= table["high"] + 1e-9)
                columns = {"set": path.stem, "n": n, "q": table["q"], "times": table["size"] / n}
                bands.append(pd.DataFrame(columns | {"coverage": held}))
                seen = np.clip(min(fit.counts.coverage() for fit in fits.values()), 1e-9, 1 - 1e-9)
                pairs.append([disjoint(lp.compare_species(fits, c)) for c in (None, seen)])
    if bands:
        bands = pd.concat(bands)
        for by in (["set"], ["n"], ["q", "times"]):
            show(f"Bands, by {' and '.join(by)}", bands, by)
    heading("Diversity")
    if len(bands):
        least = 100 * bands.groupby(["q", "times"])["coverage"].mean().min()
        row("Coverage of the bands, worst order and size, %", "", "nominal 95", least, at_least=90)
        for at, share in zip(("default", "observed"), np.mean(pairs, axis=0), strict=True):
            row(f"Disjoint intervals at the {at} coverage, %", "", "", 100 * share, at_most=5)
    groups = [each for path in files(args, "tables/*.csv") for each in groups_apart(path, rng)]
    groups = pd.DataFrame(groups, columns=["kind", "clumping", "apart"])
    for kind, runs in groups.groupby("kind"):
        plain, allowed = 100 * runs.groupby("clumping")["apart"].mean()
        job = f"Disjoint intervals for like groups of units, {kind}, %"
        row(job, "", f"{plain:.0f} as independent draws", allowed, at_most=5)
    weights = (np.arange(1_000_000) + 10.0) ** -1.2
    for n in (1e2, 1e6, 1e10):
        five = [
            lp.Counts.from_abundances(rng.multinomial(n, weights / weights.sum())) for _ in "abcde"
        ]
        seconds = cpu_seconds(lambda _, five=five: lp.diversity(five).table(), repeats=2)
        row(f"Three orders, five samples of {n:.0e}, s", duration(seconds), "", seconds, at_most=1)


if __name__ == "__main__":
    main()
