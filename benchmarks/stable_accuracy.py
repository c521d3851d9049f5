"""The error of the stable law's three logarithms on fresh points, by region."""

import sys
from pathlib import Path

import numpy as np
from harness import options

from lepage import Stable

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "stable"))
from stable_oracle import stable_logs
from stable_regions import REGIONS, allowance, error, logs, random_point

POINTS = 400  # in each region
CROWD = 20_000  # further points, enough to bring in a table


def measure(region, rng):
    """A point's errors alone and in a large array, and the error that it is allowed."""
    alpha, beta, x = random_point(region, rng)
    law, expected = Stable(alpha, beta), [float(v) for v in stable_logs(x, alpha, beta)]
    crowded = logs(law, np.append(x, law.rvs(CROWD, rng)))[:, 0]
    return error(logs(law, x), expected).max(), error(crowded, expected).max(), allowance(law, x)


if __name__ == "__main__":
    generator = np.random.default_rng(options().seed)
    print("| Region | Median | Worst, alone | Worst, in an array | Ill-conditioned | Failed |")
    print("|---|---|---|---|---|---|")
    for name in REGIONS:
        alone, crowded, allowed = np.transpose([measure(name, generator) for _ in range(POINTS)])
        sound, failed = allowed == 1e-12, np.maximum(alone, crowded) > allowed
        figures = [f"{v:.0e}" for v in (np.median(alone), alone[sound].max(), crowded[sound].max())]
        print(f"| {name} | {' | '.join(figures)} | {sum(~sound)} | {sum(failed)} |", flush=True)
