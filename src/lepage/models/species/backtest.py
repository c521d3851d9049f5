"""The back-test: forecast a sample's own number of species from parts of it."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from lepage.models.species.extrapolation import Extrapolation
from lepage.numerics.checks import check_count, check_range
from lepage.numerics.progress import progress
from lepage.numerics.types import Seed
from lepage.partitions.counts import Counts

SMALLEST = 20  # draws that a subsample must be expected to have; it is then all but never empty
MAX_REPEATS = 100_000


def backtest(
    counts: Counts,
    models: Mapping[str, Callable[[Counts], Extrapolation]],
    shares: Sequence[float],
    repeats: int,
    level: float,
    rng: Seed,
) -> pd.DataFrame:
    """The table of ``SpeciesFit.backtest``, with Chao's extrapolation for reference."""
    repeats, generator = check_count("repeats", repeats, 1, MAX_REPEATS), np.random.default_rng(rng)
    least = SMALLEST * counts.n / counts.total
    least, what = (least, "draws") if counts.units is None else (max(least, 2), "units")
    usable = [s for s in np.ravel(check_range("shares", shares, 0, 1)) if s * counts.n >= least]
    if not usable:
        raise ValueError(
            f"a back-test needs subsamples of {np.ceil(least):.0f} {what}; n is only {counts.n}"
        )
    rows = []
    with progress("Back-testing", len(usable) * repeats) as advance:
        for share in np.repeat(usable, repeats):
            part = counts.subsample(share, generator)
            m = counts.n - part.n
            for model, fit in models.items():
                law = fit(part).new_species(m)
                totals = part.k + np.array([law.mean(), *law.interval(level)])
                rows.append((model, share, part.n, *totals))
            rows.append(("chao", share, part.n, part.chao1(m), np.nan, np.nan))
            advance(1)
    runs = pd.DataFrame(rows, columns=["model", "share", "n", "forecast", "low", "high"])
    low, high, bias = runs.pop("low"), runs.pop("high"), runs["forecast"] / counts.k - 1
    runs = runs.assign(
        observed=counts.k,
        error=bias.abs(),
        bias=bias,
        coverage=((low <= counts.k) & (counts.k <= high)).astype(float).where(low.notna()),
        width=(high - low) / counts.k,
    )
    return runs.groupby(["model", "share"], sort=False, as_index=False).mean()
