"""Regression beside NumPyro's NUTS with Student-t noise, and beside least squares."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from harness import cpu_seconds, duration, heading, options, process_seconds, row
from peers import index_returns, student_t_rate

import lepage as lp

LEPAGE = str(Path(sys.executable).with_name("lepage"))


def table(n, p, rng, alpha=1.5, beta=0.5):
    X = rng.standard_normal((n, p))
    y = 1 + X @ rng.standard_normal(p) + lp.Stable(alpha, beta).rvs(n, rng)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def formula(frame):
    return "y ~ " + " + ".join(frame.columns.drop("y"))


def effective_draws(name, frame, target=2):
    """The whole call, on a warm process: the median of five seeds."""
    rates = []
    for seed in range(6):
        start = time.process_time()
        fit = lp.regress(formula(frame), frame, draws=5000, rng=seed)
        rates.append(fit.diagnostics["ess"].min() / (time.process_time() - start))
    ours = np.median(rates[1:])
    peer = student_t_rate(frame["y"].to_numpy(), frame.drop(columns="y").to_numpy())
    job = f"Effective draws per CPU second, {name}"
    row(job, f"{ours:,.0f}", f"NumPyro, Student-t: {peer:,.0f}", ours / peer, at_least=target)


def whole_command(frame):
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := f"{folder}/returns.csv", index=False)
        command = [LEPAGE, "regress", path, formula(frame)]
        ours = process_seconds(command)
        peer = process_seconds([sys.executable, Path(__file__).with_name("peers.py"), path], 2)
        job = "Whole command on the returns"
        row(job, duration(ours), f"NumPyro, Student-t: {duration(peer)}", ours / peer, at_most=0.4)
        reading = process_seconds(
            [sys.executable, "-c", f"import pandas; pandas.read_csv({path!r})"]
        )
        row(
            "The same, over reading the file",
            duration(ours),
            f"pandas: {duration(reading)}",
            ours / reading,
            at_most=4,
        )
        start = time.perf_counter()
        cold = os.environ | {"LEPAGE_CACHE": f"{folder}/cache"}
        subprocess.run(command, check=True, capture_output=True, env=cold)
        first = time.perf_counter() - start
        row("First run ever, with compiling (s)", duration(first), "", first, at_most=17)


def after_a_fit(rng):
    frame = table(20_000, 4, rng)
    one = cpu_seconds(lambda i: lp.regress(formula(frame), frame, rng=i), 2)
    fits = {n: lp.regress(formula(frame), frame, noise=n, rng=0) for n in ("stable", "student-t")}
    ours = cpu_seconds(lambda _: lp.compare(fits), 2)
    row(
        "compare, two fits of 20,000 rows",
        duration(ours),
        f"one fit: {duration(one)}",
        ours / one,
        at_most=1,
    )
    ours = cpu_seconds(lambda _: fits["stable"].predict(frame[:100]))
    row("predict for 100 rows (ms)", duration(ours), "", 1000 * ours, at_most=26)
    y, X = frame["y"].to_numpy(), frame.drop(columns="y").to_numpy()
    ours = cpu_seconds(lambda i: lp.regress(y[i::20], X[i::20], method="ml"), 19)
    row("ML, 1,000 rows × 4 (ms)", duration(ours), "", 1000 * ours, at_most=5)


def million_rows(rng):
    frame = table(1_000_000, 10, rng)
    y, X = frame["y"].to_numpy(), frame.drop(columns="y").to_numpy()
    design = np.column_stack([np.ones(len(y)), X])
    floor = cpu_seconds(lambda _: np.linalg.lstsq(design, y), 3)
    calls = {"arrays": (y, X), "formula": (formula(frame), frame)}
    for name, arguments in calls.items():
        ours = cpu_seconds(lambda _, a=arguments: lp.regress(*a, method="ml"), 2)
        job = f"ML, 1e6 rows × 10, {name}"
        row(job, duration(ours), f"lstsq: {duration(floor)}", ours / floor, at_most=10)
    times = [
        cpu_seconds(lambda i, n=n: lp.regress(y[:n], X[:n], draws=250, rng=i), 1)
        for n in (20_000, 200_000)
    ]
    job = "Posterior, 2e5 rows against 2e4"
    row(job, duration(times[1]), duration(times[0]), times[1] / times[0], at_most=12)
    for name, arguments in calls.items():
        tracemalloc.start()
        lp.regress(*arguments, draws=25, rng=0).summary()
        peak, size = tracemalloc.get_traced_memory()[1], y.nbytes + X.nbytes
        tracemalloc.stop()
        job = f"Peak memory with the data, posterior of 1e6 rows, {name}"
        used = f"{(peak + size) / 1e6:.0f} MB"
        row(job, used, f"data: {size / 1e6:.0f} MB", 1 + peak / size, at_most=4)


if __name__ == "__main__":
    rng = np.random.default_rng(options().seed)
    returns = index_returns().rename(columns={"nasdaq": "y"})
    heading("Regression")
    effective_draws("n = 1,500, five coefficients", table(1500, 4, rng), 8)
    effective_draws("NASDAQ on S&P 500", returns)
    whole_command(returns)
    after_a_fit(rng)
    million_rows(rng)
