"""Every public function and command at a small size, the usual size and ten times that.

A function runs on a fresh input in a warm process: CPU time and the memory that it adds. A
command is a whole process: wall time and peak memory. Needs Linux.
"""

import ctypes
import os
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import duration, heading, options, row
from scipy.signal import lfilter

import lepage as lp

LEPAGE = str(Path(sys.executable).with_name("lepage"))
rng = np.random.default_rng(options().seed)


def stable():
    return lp.Stable(rng.uniform(1.3, 1.7), rng.uniform(-0.6, 0.6))


def table(n):
    X = rng.standard_normal((n, 4))
    return pd.DataFrame(X, columns=list("abcd")).assign(y=X.sum(axis=1) + stable().rvs(n, rng))


def series(n):
    return lfilter([1], [1, -0.5, 0.2], stable().rvs(n, rng))


def level(n):
    return np.cumsum(stable().rvs(n, rng)) + rng.standard_normal(n)


def points(n):
    return 5 * rng.integers(2, size=(n, 2)) + rng.standard_normal((n, 2))


def abundances(n):
    shares = rng.lognormal(0, 2, 20 * int(n**0.6))
    return rng.multinomial(n, shares / shares.sum())


def halves(counts):
    return (first := rng.binomial(counts, 0.5)), counts - first


def method(make, name, argument):
    """The job of calling one method of ``make()`` on ``argument(n)``."""
    return lambda n: (getattr(make(), name), argument(n))


def of_fit(fit, call):
    return lambda n: (call, fit(n))


def regression(n, **keywords):
    return lp.regress("y ~ a + b + c + d", table(n), rng=rng, **keywords)


def on_table(**keywords):
    return lambda n: (lambda data: lp.regress("y ~ .", data, rng=0, **keywords), table(n))


def grouped(n):
    data = table(n).assign(g=np.arange(n) // 10)
    data["y"] += 3 * np.tanh(data["a"]) + rng.standard_normal(n)[data["g"]]
    return data


def on_formula(formula, **keywords):
    def job(n):
        return lambda rows: lp.regress(formula, rows, rng=0, **keywords), grouped(n)

    return job


def saved(fit):
    fit.save(path := f"{folder}/{rng.integers(1e9)}.fit")
    return path


def returns(n, holdings=1):
    volatility = np.exp(lfilter([0.1], [1, -0.98], rng.standard_normal(n)))
    return pd.DataFrame(volatility[:, None] * rng.standard_t(6, (n, holdings))).add_prefix("r")


def on_sample(name):
    return lambda n: (lambda x: lp.fit_stable(x, name, rng=0), stable().rvs(n, rng))


def written(frame):
    frame.to_csv(path := f"{folder}/{rng.integers(1e9)}.csv", index=False)
    return path


def tempered():
    return lp.PositiveTemperedStable(0.6, 3.0)


def mittag_leffler():
    return lp.GeneralizedMittagLeffler(0.6, 2.0)


def draws(make):
    return lambda n: make().rvs(n, rng)


def uniform(n):
    return rng.random(n)


py, growth = lp.PitmanYor(0.5, 2.0), lp.GrowthModel(0.5, 1.0, 0.5, 0.1)
model = lp.StateSpace.local_level(lp.Stable(1.5), 1.0, initial=(0.0, 10.0))
MILLION, ROWS, STEPS = (100, 10**6), (100, 5000), (50, 500)

# name: (small and usual size, the function and its argument for a size)
FUNCTIONS = {
    **{f"Stable.{f}": (MILLION, method(stable, f, draws(stable))) for f in ("pdf", "cdf")},
    **{
        f"SkewT.{f}": ((100, 10**5), method(lambda: lp.SkewT(3, 7), f, argument))
        for f, argument in (("pdf", uniform), ("cdf", uniform), ("ppf", uniform), ("rvs", int))
    },
    "Stable.ppf": (MILLION, method(stable, "ppf", uniform)),
    "Stable.rvs": (MILLION, method(stable, "rvs", int)),
    "Stable.cf": (MILLION, method(stable, "cf", uniform)),
    "Stable.score": (MILLION, method(stable, "score", draws(stable))),
    "Stable.expected_shortfall": ((1, 1000), method(stable, "expected_shortfall", uniform)),
    "Stable.pdf, an α for each point": (
        (100, 10**4),
        lambda n: (lp.Stable(rng.uniform(0.5, 2, n), 0.3).pdf, uniform(n)),
    ),
    **{
        f"{name}.{f}": (MILLION if f == "rvs" else (100, 10**4), method(make, f, argument))
        for name, make in (
            ("PositiveTemperedStable", tempered),
            ("GeneralizedMittagLeffler", mittag_leffler),
        )
        for f, argument in (
            ("pdf", draws(make)),
            ("cdf", draws(make)),
            ("ppf", uniform),
            ("rvs", int),
        )
    },
    **{
        f"NormalizedGeneralizedGamma.{name}": (
            (100, 10**6),
            lambda n, job=job: (partial(job, lp.NormalizedGeneralizedGamma(0.5, 3.0)), n),
        )
        for name, job in (
            ("n_blocks", lambda process, n: process.n_blocks(n).interval()),
            ("sample_partition", lambda process, n: process.sample_partition(n, 0)),
        )
    },
    "PoissonSeries.from_weight_law, xi": (
        (1, 100),
        lambda n: (lp.PoissonSeries.from_weight_law(1.5, lp.Stable(2, 0, 1)).xi, uniform(n)),
    ),
    "PoissonSeries.rvs": ((100, 10**5), method(lambda: lp.PoissonSeries(stable()), "rvs", int)),
    **{
        f"{name}.sample, by mass": ((1, 100), lambda n, m=make: (lambda mu: mu.sample(rng=0), m(n)))
        for name, make in (
            ("GammaMeasure", lambda n: lp.GammaMeasure(n, 1.0)),
            ("RandomMeasure", lambda n: lp.RandomMeasure(lambda s: n * np.exp(-s) / s)),
            ("StableMeasure", lambda n: lp.StableMeasure(0.5, n)),
            ("GeneralizedGammaMeasure", lambda n: lp.GeneralizedGammaMeasure(0.5, n, 1.0)),
        )
    },
    "regress": (ROWS, on_table()),
    "regress, ML": (ROWS, on_table(method="ml")),
    "regress, skew-t": (ROWS, on_table(noise="skew-t")),
    "regress, rounded and censored": (ROWS, on_table(resolution=0.5, censored=(-2, None))),
    "regress, groups of ten": ((100, 1000), on_formula("y ~ a + (1 | g)")),
    "regress, a curve": (ROWS, on_formula("y ~ k * tanh(a / w)", start={"k": 2, "w": 2})),
    "regress: summary": (ROWS, of_fit(regression, lambda fit: fit.summary())),
    "regress: logpdf": (ROWS, of_fit(regression, lambda fit: fit.logpdf())),
    "regress, a level for each ten": ((1000, 2000), on_formula("y ~ a + C(g)")),
    "regress: clustered": (
        ROWS,
        of_fit(regression, lambda fit: fit.clustered(np.arange(fit.n) // 5)),
    ),
    "regress: slopes": (ROWS, of_fit(regression, lambda fit: fit.slopes("a"))),
    "regress: save and load": (ROWS, of_fit(regression, lambda fit: lp.load(saved(fit)))),
    "regress, series, known law": ((100, 500), on_table(method="series", noise=lp.Stable(1.5))),
    "regress: predict": (ROWS, of_fit(regression, lambda fit: fit.predict())),
    "compare": (ROWS, of_fit(regression, lambda fit: lp.compare({"a": fit}))),
    **{f"fit_stable, {m}": (ROWS, on_sample(m)) for m in ("ml", "bayes", "quantile", "ecf")},
    "autoregress": (ROWS, lambda n: (lambda y: lp.autoregress(y, rng=0), series(n))),
    "autoregress, returns": (ROWS, lambda n: (partial(lp.autoregress, rng=0), returns(n)["r0"])),
    "portfolio_risk, ten holdings": (
        (250, 2500),
        lambda n: (lambda data: lp.portfolio_risk(data, [0.1] * 10, rng=0), returns(n, 10)),
    ),
    **{
        f"autoregress: {name}": (ROWS, of_fit(lambda n: lp.autoregress(series(n), 2, rng=0), call))
        for name, call in (
            ("forecast", lambda fit: fit.forecast(10, rng=0).table()),
            ("backtest", lambda fit: fit.backtest()),
        )
    },
    **{f"StateSpace.{f}": (STEPS, method(lambda: model, f, level)) for f in ("filter", "smooth")},
    "fit_state_space": (STEPS, lambda n: (lambda y: lp.fit_state_space(y, rng=0), level(n))),
    "fit_state_space, trend": (
        (50, 200),
        lambda n: (partial(lp.fit_state_space, model="local-trend", rng=0), level(n)),
    ),
    "fit_state_space: backtest": (
        STEPS,
        of_fit(lambda n: lp.fit_state_space(level(n), method="ml"), lambda fit: fit.backtest()),
    ),
    "fit_state_space, ML": (STEPS, lambda n: (partial(lp.fit_state_space, method="ml"), level(n))),
    "PitmanYor.sample_partition": (MILLION, method(lambda: py, "sample_partition", int)),
    "PitmanYor.new_blocks: interval": (
        MILLION,
        lambda n: (lambda m: py.new_blocks(m, n=100, k=20).interval(), n),
    ),
    "log_stirling": ((10, 1000), lambda n: (lambda k: lp.log_stirling(n, k), np.arange(1, n + 1))),
    "GrowthModel.forecast": (MILLION, method(lambda: growth, "forecast", int)),
    "GrowthModel.new_output: interval": (
        MILLION,
        lambda n: (lambda m: growth.new_output(m, n=100, k=20).interval(), n),
    ),
    "fit_species: interval": (
        MILLION,
        lambda n: (lambda x: lp.fit_species(x).new_species(n).interval(), abundances(n)),
    ),
    "fit_species: backtest": (
        MILLION,
        of_fit(lambda n: lp.fit_species(abundances(n)), lambda fit: fit.backtest(rng=0)),
    ),
    "diversity, five samples": (
        MILLION,
        lambda n: (lambda x: lp.diversity(x).table(), {k: abundances(n) for k in "abcde"}),
    ),
    "shared_species": (
        MILLION,
        lambda n: (lambda x: lp.shared_species(*x), halves(abundances(n))),
    ),
    "fit_mixture": ((100, 1000), lambda n: (lambda X: lp.fit_mixture(X, rng=0), points(n))),
    "fit_many, by series of 1,000": (
        (5, 50),
        lambda n: (
            lambda data: lp.fit_many(lp.fit_stable, data),
            list(stable().rvs((n, 1000), rng)),
        ),
    ),
    "read_table": ((100, 10**5), lambda n: (lp.read_table, written(table(n)))),
    "read_counts": (
        MILLION,
        lambda n: (lp.read_counts, written(pd.DataFrame({"count": abundances(n)}))),
    ),
}

# name: (small and usual size, the arguments for a size)
COMMANDS = {
    "regress": (ROWS, lambda n: [written(table(n)), "y ~ a + b + c + d"]),
    "fit": (ROWS, lambda n: [written(table(n)[["y"]])]),
    "forecast": (ROWS, lambda n: [written(pd.DataFrame({"y": series(n)}))]),
    "portfolio": ((250, 2500), lambda n: [written(returns(n, 10))]),
    "predict": (ROWS, lambda n: [saved(regression(500)), written(table(n))]),
    "filter": (STEPS, lambda n: [written(pd.DataFrame({"y": level(n)}))]),
    "species": (MILLION, lambda n: [written(pd.DataFrame({"count": abundances(n)}))]),
    "cluster": ((100, 1000), lambda n: [written(pd.DataFrame(points(n), columns=["a", "b"]))]),
    "growth": (MILLION, lambda n: ["--n", str(n)]),
}
# name: (the command, its arguments), where a feature has kernels that the plain command lacks
FEATURES = {
    "group effects": ("regress", lambda: [written(grouped(500)), "y ~ a + (1 + a | g)"]),
    "a large factor": ("regress", lambda: [written(grouped(1000)), "y ~ a + C(g)"]),
    "rounded rows": ("regress", lambda: [written(table(500).round()), "y ~ a"]),
    "returns": ("forecast", lambda: [written(returns(2500))]),
    "a trend": (
        "filter",
        lambda: [written(pd.DataFrame({"y": level(200)})), "--model=local-trend"],
    ),
}


def first_run(command, arguments, feature=""):
    before = os.times()
    cold = os.environ | {"LEPAGE_CACHE": tempfile.mkdtemp(dir=folder)}
    subprocess.run([LEPAGE, command, *arguments], check=True, capture_output=True, env=cold)
    seconds = sum(os.times()[2:4]) - sum(before[2:4])
    job = f"`lepage {command}`{feature and ', with '}{feature}"
    row(job, duration(seconds), "", seconds, at_most=17)


def memory(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def one_call(job, n):
    """CPU seconds, and the bytes added to the resident memory."""
    function, argument = job(n)
    ctypes.CDLL(None).malloc_trim(0)  # memory freed earlier would hide what this call needs
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    resident = memory("VmRSS")
    seconds = timed(function, argument)
    added = max(memory("VmHWM") - resident, 0)
    if seconds < 0.5:  # then the first touch of new memory can be most of the time
        seconds = min(seconds, timed(*job(n)))
    return seconds, added


def timed(function, argument):
    start = time.process_time()
    function(argument)
    return time.process_time() - start


def whole_process(command):
    """Wall seconds and peak bytes. A launcher measures them, since a fork of us would be large."""
    launcher = (
        "import resource as r, subprocess as s, sys, time; t = time.perf_counter();"
        "s.run(sys.argv[1:], check=True, capture_output=True);"
        "print(time.perf_counter() - t, 1024 * r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return tuple(
        map(float, subprocess.check_output([sys.executable, "-c", launcher, *command]).split())
    )


def line(name, sizes, measure):
    cells = [(n, *measure(n)) for n in (*sizes, 10 * sizes[1])]
    shown = [f"{n:,}: {duration(seconds)}, {size / 1e6:.0f} MB" for n, seconds, size in cells]
    print(f"| {name} | {' | '.join(shown)} |", flush=True)


def title(text):
    print(f"\n### {text}\n\n| Job | Small | Usual | Ten times that |\n|---|---|---|---|")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        title("Every function: size, CPU time and added memory")
        for name, (sizes, job) in FUNCTIONS.items():
            for n in sizes[0], min(sizes[1], 40 * sizes[0]):  # imports, kernels and tiles
                function, argument = job(n)
                function(argument)
            line(f"`{name}`", sizes, lambda n, job=job: one_call(job, n))
        title("Every command: size, wall time and peak memory")
        reader = [sys.executable, "-c", "import sys, pandas; pandas.read_csv(sys.argv[1])"]
        line(
            "floor: `pandas.read_csv`", ROWS, lambda n: whole_process([*reader, written(table(n))])
        )
        for name, (sizes, arguments) in COMMANDS.items():
            whole_process([LEPAGE, name, *arguments(sizes[0])])
            line(
                f"`lepage {name}`",
                sizes,
                lambda n, a=arguments, c=name: whole_process([LEPAGE, c, *a(n)]),
            )
        heading("The first run of every command, with compiling: CPU seconds")
        for name, (sizes, arguments) in COMMANDS.items():
            first_run(name, arguments(sizes[1] // 2))
        for feature, (name, arguments) in FEATURES.items():
            first_run(name, arguments(), feature)
