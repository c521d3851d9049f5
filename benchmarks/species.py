"""Speed of the species forecast: one sample at any size, and a large table as a file."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import cpu_seconds, duration, heading, options, process_seconds, row

import lepage as lp

SAMPLES, SPECIES = 500, 50_000


def forecast_seconds(counts):
    """A default fit, and the mean and interval of the new species in 10n more draws."""

    def job(_):
        law = lp.fit_species(counts).new_species(10 * counts.n)
        return law.mean(), law.interval()

    return cpu_seconds(job)


def table_seconds(table, folder):
    """The whole command on a file of ``table``, of whose samples only the empty one may fail."""
    source, results = folder / "table.tsv", folder / "results.csv"
    table.to_csv(source, sep="\t")
    command = [sys.executable, "-m", "lepage", "species", str(source), "--csv", str(results)]
    seconds = process_seconds(command, repeats=1)
    errors = pd.read_csv(results)["error"]
    assert len(errors) == SAMPLES and errors.count() == 1
    return seconds


def main():
    args = options()
    rng = np.random.default_rng(args.seed)
    heading("Species")
    weights = (np.arange(2_000_000) + 10.0) ** -1.2
    times = {}
    for n in (1e2, 1e4, 1e6, 1e8):
        counts = lp.Counts.from_abundances(rng.multinomial(n, weights / weights.sum()))
        times[n] = forecast_seconds(counts)
        row(
            f"Fit and interval, n = {n:,.0f}, ms",
            duration(times[n]),
            "",
            1e3 * times[n],
            at_most=50,
        )
    row(
        "1e8 draws against 1e4",
        duration(times[1e8]),
        duration(times[1e4]),
        times[1e8] / times[1e4],
        at_most=3,
    )
    if args.data:
        slowest = max(
            forecast_seconds(lp.read_counts(path)) for path in args.data.glob("counts/*.csv")
        )
        row(
            "Fit and interval, slowest real set, ms",
            duration(slowest),
            "",
            1e3 * slowest,
            at_most=50,
        )

    cells = rng.poisson(rng.lognormal(-2, 2, (SPECIES, 1)), (SPECIES, SAMPLES))
    cells[:, 7] = 0
    table = pd.DataFrame(cells).add_prefix("OTU", axis=0).add_prefix("sample")
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in (("columns", table), ("rows", table.T)):
            seconds = table_seconds(frame, Path(folder))
            row(
                f"{SAMPLES} samples in {name} by {SPECIES:,} species, s",
                duration(seconds),
                "",
                seconds,
                at_most=60,
            )


if __name__ == "__main__":
    main()
