"""Whether filtered samples are refused, and others are not.

The histograms of ``counts/`` and the tables of ``tables/`` are given whole, in random parts, and
after the usual filters. Those of ``filtered/`` were published without their rare species.
"""

import numpy as np
import pandas as pd
from harness import heading, options, row
from species_trials import files

import lepage as lp
from lepage.models.species.cutoff import filtering

PARTS = 100
LARGE = 500  # species; smaller sets seldom have enough near a cutoff to show it


def refused(counts):
    return bool(filtering(counts))


def histograms(whole, rng):
    for share in np.geomspace(max(0.01, 50 / whole.n), 1, PARTS):
        yield "Histograms and their parts", whole.subsample(share, rng)
    for least in (3, 10) if whole.k >= LARGE else ():
        kept = whole.frequency >= least
        yield (
            f"Histograms from {least} draws",
            lp.Counts(whole.frequency[kept], whole.species[kept]),
        )


def tables(table, rng):
    for units in np.geomspace(3, table.shape[1], PARTS).round().astype(int):
        part = rng.permutation(table, axis=1)[:, :units]
        yield "Parts of tables, as presences", lp.Counts.from_incidence(part > 0)
        yield "Parts of tables, pooled", lp.Counts.from_units(part)
    present = (table > 0).sum(axis=1)
    for name, least in (("two units", 2), ("a tenth of the units", table.shape[1] / 10)):
        if len(table) >= LARGE:
            yield f"Tables from {name}", lp.Counts.from_incidence(table[present >= least])


def main():
    args = options()
    rng, cases = np.random.default_rng(args.seed), []
    for path in files(args, "counts/*.csv"):
        cases += histograms(lp.read_counts(path), rng)
    for path in files(args, "tables/*.csv"):
        cases += tables(pd.read_csv(path, index_col=0).to_numpy().T, rng)
    for path in files(args, "filtered/*.csv"):
        table = pd.read_csv(path, index_col=0).to_numpy().T
        cases.append(("Tables published after a filter", lp.Counts.from_units(table)))
    runs = pd.DataFrame([(kind, refused(each)) for kind, each in cases], columns=["kind", "no"])
    if cases:
        heading("Species: filtered samples")
    for kind, found in runs.groupby("kind")["no"]:
        row(f"{kind}: refused, %", "", f"{found.sum()} of {found.size}", 100 * found.mean())


if __name__ == "__main__":
    main()
