"""Block-count laws, partitions and Mittag-Leffler draws: speed, then accuracy."""

import mpmath
import numpy as np
from harness import cpu_seconds, duration, heading, options, row

import lepage as lp

ITEMS = 10**7
DRAWS = 10**6
STATES = [(0.5, 1, 10, 4), (0.1, 50, 10**5, 700), (0.9, -0.5, 1, 1), (0, 1e6, 10**6, 7 * 10**5)]


def speed(rng):
    heading("Partitions")
    for alpha, theta, n, k in STATES:
        process = lp.PitmanYor(alpha, theta)
        small, large = (
            cpu_seconds(
                lambda i, m=m, p=process, n=n, k=k: p.new_blocks(m + i, n=n, k=k).interval()
            )
            for m in (10**4, 10**9)
        )
        job = f"Exact 95% interval at m = 1e9; α = {alpha}, θ = {theta:g}, n = {n:,}"
        row(job, duration(large), f"m = 1e4: {duration(small)}", large / small, at_most=10)
        row("The same, in ms", duration(large), "", large * 1e3, at_most=10)
    gamma = cpu_seconds(lambda _: rng.standard_gamma(0.7, ITEMS), 3) / ITEMS
    yardstick = f"gamma draw: {duration(gamma)}"
    for alpha, theta in [(0.5, 1), (0.9, 1000), (0, 10)]:
        process = lp.PitmanYor(alpha, theta)
        each = cpu_seconds(lambda _, p=process: p.sample_partition(ITEMS, rng), 2) / ITEMS
        job = f"Partition of 1e7, per item; α = {alpha}, θ = {theta}"
        row(job, duration(each), yardstick, each / gamma, at_most=2)
    for alpha, q in [(0.5, 2), (0.3, 1), (0.9, 1000), (0.75, -0.2)]:
        law = lp.GeneralizedMittagLeffler(alpha, q)
        each = cpu_seconds(lambda _, law=law: law.rvs(DRAWS, rng)) / DRAWS
        job = f"Mittag-Leffler draw; α = {alpha}, q = {q}"
        row(job, duration(each), yardstick, each / gamma, at_most=4)
    process = lp.PitmanYor(0.5, 1)
    each = (
        cpu_seconds(lambda _: process.sample_new(10**9, n=10, k=4, size=20000, rng=rng), 2) / 20000
    )
    row(
        "Joint draw of new blocks and their draws, m = 1e9", duration(each), yardstick, each / gamma
    )


def random_state(rng):
    tiny = 10 ** rng.uniform(-9, 0)
    alpha = rng.choice([rng.random(), tiny, 1 - tiny, 0.0, -(2.0 ** rng.integers(-10, 10))])
    k = rng.choice([1, int(10 ** rng.uniform(0, 4))])
    n = k + rng.choice([0, int(10 ** rng.uniform(0, 7))])
    if alpha < 0:
        return alpha, -alpha * (k + int(10 ** rng.uniform(0, 9))), n, k
    return alpha, 10 ** rng.uniform(-6, rng.choice([2, 13])) - alpha, n, k


def recursion_error(alpha, theta, n, k, m):
    i, pmf = np.arange(m + 1), np.eye(1, m + 1)[0]
    opening = np.maximum(theta + (k + i) * alpha, 0)
    for step in range(m):
        staying = (n + step - k - i) + (k + i) * (1 - alpha)
        pmf = (pmf * staying + np.append(0, (pmf * opening)[:-1])) / (theta + n + step)
    kept = pmf > 1e-250
    found = lp.PitmanYor(alpha, theta).new_blocks(m, n=n, k=k).pmf(i[kept])
    return np.max(np.abs(found / pmf[kept] - 1))


def moment_errors(alpha, theta, n, k, m):
    """Of the unscaled total, and of the mean and variance that the probabilities give."""
    law = lp.PitmanYor(alpha, theta).new_blocks(m, n=n, k=k)
    with mpmath.workdps(150):
        alpha = mpmath.mpf(alpha or "1e-40")
        q, total = theta / alpha + int(k), mpmath.mpf(theta) + int(n)
        first, second = (mpmath.rf(total + r * alpha, m) / mpmath.rf(total, m) for r in (1, 2))
        mean, var = (
            float(q * (first - 1)),
            float(q * (q + 1) * second - q * first - (q * first) ** 2),
        )
    errors = [law._table.log_total, law.moment(1) / mean - 1, 0.0]
    low, high = law.ppf(1e-30), law.isf(1e-30)
    if high - low < 2e6 and var > 1e-15:
        x = np.arange(low, high + 1)
        errors[2] = law.pmf(x) @ (x - mean) ** 2 / var - 1
    return np.abs(errors)


def accuracy(rng):
    heading("Partitions: the worst relative error over random parameters")
    worst = max(
        recursion_error(*random_state(rng), int(10 ** rng.uniform(0, 3.3))) for _ in range(1000)
    )
    row("pmf above 1e-250, m up to 2,000; 1,000 laws", "", "recursion", worst, at_most=1e-8)
    errors = np.max([moment_errors(*random_state(rng), 10**9) for _ in range(400)], axis=0)
    for name, error in zip(("Total", "Mean", "Variance"), errors, strict=True):
        row(f"{name} of the pmf at m = 1e9; 400 laws", "", "150 digits", error, at_most=1e-8)


if __name__ == "__main__":
    generator = np.random.default_rng(options().seed)
    speed(generator)
    accuracy(generator)
