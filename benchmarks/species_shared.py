"""Back-test of shared species: from 50%, 10% and 2% of two real samples, forecast the whole.

The pairs are ``pairs/*.csv``: a column of species, and one of counts for each sample. The yardstick
for the forecast is K_a + K_b − K_pooled, each by Chao's extrapolation. The similarities are judged
against those of the whole samples, and their errors are absolute.
"""

import numpy as np
import pandas as pd
from harness import heading, options, row
from species_trials import SHARES, files, judge, show

import lepage as lp

REPEATS = 5
SMALLEST = 50  # draws in each subsample


def trial(whole, share, rng):
    part, truth = rng.binomial(whole, share), lp.shared_species(*whole)
    found, m = lp.shared_species(*part), (whole - part).sum(axis=1)
    results = judge(found.new_shared(*m), truth.seen - found.seen, truth.seen)
    sides = zip((*part, part.sum(axis=0)), (*m, m.sum()), strict=True)
    chao = np.dot([lp.Counts.from_abundances(x).chao1(more) for x, more in sides], [1, 1, -1])
    results["Chao error"] = abs(chao / truth.seen - 1)
    for index in ("sorensen", "morisita"):
        got, wanted = found.similarity().loc[index], truth.params[index]
        results[f"{index} error"] = abs(got["estimate"] - wanted)
        results[f"{index} error, uncorrected"] = abs(got["observed"] - wanted)
        results[f"{index} coverage"] = float(got["low"] <= wanted <= got["high"])
    return results


def main():
    args = options()
    rng, runs = np.random.default_rng(args.seed), []
    for path in files(args, "pairs/*.csv", "files/*two_sites.csv"):
        whole = pd.read_csv(path, index_col=0).to_numpy().T
        shares = [share for share in SHARES if share * whole.sum(axis=1).min() >= SMALLEST]
        runs += [{"set": path.stem, "share": s} | trial(whole, s, rng) for s in shares * REPEATS]
    if not runs:
        return
    runs = pd.DataFrame(runs)
    show("By pair", runs, "set")
    show("By share", runs, "share")
    heading("Shared species")
    means = 100 * runs.mean(numeric_only=True)
    row("Mean absolute error, %", "", f"Chao {means['Chao error']:.1f}", means["error"])
    row("Coverage, %", "", "nominal 95", means["coverage"], at_least=90)


if __name__ == "__main__":
    main()
