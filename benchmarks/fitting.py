"""Fits of the stable law: beside levy-stable, many at once, and each method's precision."""

import time

import numpy as np
import pandas as pd
from harness import cpu_seconds, duration, heading, options, row
from levy import api as levy

import lepage as lp

SHAPES = [(1.7, -0.2), (1.3, 0.5), (0.8, 0.3)]


def speed(rng):
    heading("Fitting the stable law: a new sample at every call")
    for n in (1000, 10_000):
        for alpha, beta in SHAPES:
            samples = lp.Stable(alpha, beta).rvs((4, n), rng)
            lp.fit_many(lp.fit_stable, samples)  # builds the tiles, which then stay on disk
            ours = cpu_seconds(lambda i, x=samples: lp.fit_stable(x[i]).stderr, 3)
            peer = cpu_seconds(lambda i, x=samples: levy.fit(x[i]), 1)
            job = f"Maximum likelihood, n = {n:,}, α = {alpha}"
            row(job, duration(ours), f"levy-stable {duration(peer)}", peer / ours, at_least=10)
    large = lp.Stable(1.5, 0.3).rvs((2, 1_000_000), rng)
    seconds = cpu_seconds(lambda i: lp.fit_stable(large[i]), 1)
    row("Maximum likelihood, n = 1,000,000, seconds", duration(seconds), "", seconds)


def many(rng):
    laws = lp.Stable(rng.uniform(1.3, 1.95, 500), rng.uniform(-0.4, 0.2, 500), 0.05, 0.8)
    frame = pd.DataFrame(laws.rvs((2500, 500), rng))
    lp.fit_many(lp.fit_stable, frame.iloc[:, :20])
    start = time.perf_counter()
    table = lp.fit_many(lp.fit_stable, frame)
    seconds = time.perf_counter() - start
    assert table["error"].isna().all()
    row("500 series of 2,500 returns, wall seconds", duration(seconds), "", seconds, at_most=10)


def precision(rng):
    heading("Error in α: α = 1.5, β = 0.3, n = 1,000, 200 samples")
    law = lp.Stable(1.5, 0.3)
    samples = law.rvs((200, 1000), rng)
    bound = np.sqrt(np.linalg.inv(law.fisher_information())[0, 0] / 1000)
    for method in ("ml", "ecf", "quantile"):
        errors = [lp.fit_stable(x, method).law.alpha - law.alpha for x in samples]
        error = np.sqrt(np.mean(np.square(errors)))
        row(f"{method}, root mean square", f"{error:.4f}", f"Cramér–Rao {bound:.4f}", error / bound)


if __name__ == "__main__":
    generator = np.random.default_rng(options().seed)
    speed(generator)
    many(generator)
    precision(generator)
