"""The stable law beside its peers, and a map of its time over the (α, β) plane.

Every call of ours has a new (α, β), so building a table counts.
"""

import itertools
import sys
from functools import partial

import levy
import numpy as np
from aub_htp import alpha_stable
from harness import cpu_seconds, duration, heading, options, process_seconds, row
from scipy import stats

from lepage import Stable
from lepage.stable.evaluate import clear_tables

MILLION = 1_000_000
PAIRS = [(1.7, -0.2), (1.2, 0.6), (0.8, 0.5), (0.6, 0.0)]  # levy-stable's tables start at α = 0.5
ALPHAS = [0.02, 0.1, 0.3, 0.5, 0.9, 0.98, 1 - 1e-9, 1, 1.02, 1.2, 1.5, 1.9, 2 - 1e-9, 2]
BETAS = [-1, 0, 1e-9, 0.5, 0.99, 1 - 1e-9, 1]
BULK = 1.5, 0.5
calls = itertools.count(1)


def new_law(alpha, beta):
    """The law at an α that no earlier call has used."""
    return Stable(alpha - next(calls) * 1e-9, beta)


def compare(job, ours, name, theirs, target, per=1):
    mine, peer = cpu_seconds(lambda _: ours()), cpu_seconds(lambda _: theirs(), repeats=2)
    row(job, duration(mine / per), f"{name} {duration(peer / per)}", peer / mine, at_least=target)


def targets(alpha, beta, rng):
    heading(f"Stable law at α = {alpha}, β = {beta}: time a point")
    law, x = partial(new_law, alpha, beta), Stable(alpha, beta).rvs(MILLION, rng)
    p, few, shape = rng.random(MILLION), x[:1000], {"alpha": alpha, "beta": beta}
    stats.levy_stable.parameterization = "S0"
    jobs = [
        ("pdf", x, "aub-htp", lambda: alpha_stable.pdf(x, alpha, beta), 10),
        ("pdf", few, "levy-stable", lambda: levy.pdf(few, **shape), 2),
        ("cdf", x, "levy-stable", lambda: levy.cdf(x, **shape), 50),
        ("ppf", p, "norm.ppf", lambda: stats.norm.ppf(p), 1),
    ]
    for method, points, *peer in jobs:
        job = f"{method}, {len(points):,} points"
        compare(job, lambda m=method, z=points: getattr(law(), m)(z), *peer, len(points))
    singles = x[:30].tolist()
    compare(
        "pdf, one point",
        lambda: [law().pdf(point) for point in singles],
        "SciPy",
        lambda: [stats.levy_stable.pdf(point, alpha, beta) for point in singles],
        20,
        len(singles),
    )
    draws = partial(levy.rvs, size=MILLION, **shape)
    compare("1,000,000 draws", lambda: law().rvs(MILLION, rng), "levy-stable", draws, 2, MILLION)


def neighbours(rng):
    heading("Stable law: the density's neighbours")
    x = Stable(*BULK).rvs(MILLION, rng)
    one = cpu_seconds(lambda _: new_law(*BULK).logpdf(x)) / MILLION
    each = Stable(rng.uniform(0.3, 2, 100_000), rng.uniform(-1, 1, 100_000))
    for job, function, count, target in [
        ("score, 1,000,000 points", lambda _: new_law(*BULK).score(x), MILLION, 15),
        ("logpdf, an (α, β) for each of 100,000", lambda _: each.logpdf(x[:100_000]), 100_000, 300),
    ]:
        ours = cpu_seconds(function, 3) / count
        row(job, duration(ours), f"logpdf of one law {duration(one)}", ours / one, at_most=target)
    law, levels = Stable(*BULK), rng.random(1000)
    ours = cpu_seconds(lambda _: law.expected_shortfall(levels))
    singly = cpu_seconds(lambda _: [law.expected_shortfall(p) for p in levels[:100]], 1) * 10
    job, yardstick = "expected_shortfall at 1,000 levels", f"one at a time {duration(singly)}"
    row(job, duration(ours), yardstick, ours / singly, at_most=0.2)


def times(alpha, beta, p):
    """Seconds for each job of the map. Each table is built within the call that is timed."""
    law = Stable(alpha, beta)
    x = law.rvs(MILLION, rng=0)
    jobs = [
        lambda: law.pdf(x),
        lambda: law.cdf(x),
        lambda: law.ppf(p),
        lambda: law.rvs(MILLION, rng=0),
        lambda: law.pdf(x[:1000]),
        lambda: [law.pdf(point) for point in x[:100]],
    ]
    return np.array([cpu_seconds(lambda _, job=job: (clear_tables(), job()), 2) for job in jobs])


def time_map(rng):
    p = rng.random(MILLION)
    bulk = times(*BULK, p)
    ratios = [[max(times(alpha, beta, p) / bulk) for beta in BETAS] for alpha in ALPHAS]
    print("\n### Time over the (α, β) plane\n")
    print(f"The worst of six jobs, as a multiple of its time at {BULK}.\n")
    print("| α \\ β |", " | ".join(f"{beta:.10g}" for beta in BETAS), "|")
    print("|---" * (len(BETAS) + 1) + "|")
    for alpha, line in zip(ALPHAS, ratios, strict=True):
        print(f"| {alpha:.10g} |", " | ".join(f"{ratio:.1f}" for ratio in line), "|")
    heading("Stable law: slow regions and start-up")
    row("slowest region over the bulk", "", "", np.max(ratios), at_most=10)


def start_up():
    ours, theirs = (
        process_seconds([sys.executable, "-c", script])
        for script in (
            "import lepage; lepage.Stable(1.5, 0.5).pdf(1.0)",
            "import scipy.stats; scipy.stats.levy_stable.pdf(1.0, 1.5, 0.5)",
        )
    )
    peer = f"scipy.stats {duration(theirs)}"
    row("import and a first density", duration(ours), peer, theirs / ours, at_least=1)


if __name__ == "__main__":
    generator = np.random.default_rng(options().seed)
    for pair in PAIRS:
        targets(*pair, generator)
    neighbours(generator)
    time_map(generator)
    start_up()
