"""The stable law in NumPyro, PyMC and SciPy's interface, beside levy-stable-jax and SciPy."""

import subprocess
import sys
import time
from functools import partial

import numpy as np
from harness import cpu_seconds, duration, heading, peer_python, row
from peers import index_returns, nuts_rate, start_jax
from scipy import stats

LEAST_ALPHA = 1.1  # levy-stable-jax is wrong below it


def numpyro_sampler(logpdf=None):
    """With the stable log-density, or without one with Student-t noise."""
    from numpyro import distributions as dist
    from numpyro import factor, sample
    from numpyro.infer import MCMC, NUTS

    def model(y, x):
        centre = sample("Intercept", dist.Normal(0, 5)) + sample("x0", dist.Normal(0, 5)) * x
        scale = sample("noise_scale", dist.HalfNormal(5))
        if logpdf is None:
            sample("y", dist.StudentT(sample("df", dist.Gamma(2, 0.1)), centre, scale), obs=y)
            return
        alpha = sample("noise_alpha", dist.Uniform(LEAST_ALPHA, 2))
        beta = sample("noise_beta", dist.Uniform(-1, 1))
        factor("y", logpdf(y, alpha, beta, centre, scale).sum())

    return MCMC(NUTS(model), num_warmup=500, num_samples=4000, progress_bar=False)


def pymc_draws(y, x, stable=True):
    """Four thousand draws, and their least effective number per CPU second of sampling."""
    import pymc as pm
    from arviz_stats.base import array_stats

    from lepage.interop.pymc import Stable

    times = []
    with pm.Model():
        centre = pm.Normal("Intercept", 0, 5) + pm.Normal("x0", 0, 5) * x
        scale = pm.HalfNormal("noise_scale", 5)
        if stable:
            alpha, beta = pm.Uniform("noise_alpha", LEAST_ALPHA, 2), pm.Uniform("noise_beta", -1, 1)
            Stable("y", alpha, beta, centre, scale, observed=y)
        else:
            pm.StudentT("y", pm.Gamma("df", 2, 0.1), mu=centre, sigma=scale, observed=y)
        trace = pm.sample(
            4000,
            tune=500,
            chains=1,
            random_seed=0,
            quiet=True,
            callback=lambda **_: times.append(time.process_time()),
        )
    draws = {name: v.to_numpy() for name, v in trace.posterior.items()}
    return draws, min(map(array_stats.ess, draws.values())) / (times[-1] - times[-4001])


def samplers(y, x):
    import jax

    import lepage as lp
    from lepage.interop.numpyro import Stable

    priors = {
        "Intercept": (0, 5),
        "x0": (0, 5),
        "noise_alpha": stats.uniform(LEAST_ALPHA, 2 - LEAST_ALPHA),
        "noise_beta": stats.uniform(-1, 2),
        "noise_scale": stats.halfnorm(scale=5),
    }
    fit = lp.regress(y, x, priors=priors, draws=10_000, rng=0)

    def match(name, draws):
        gaps = [
            abs(np.mean(v, dtype=float) - fit.params[k]) / fit.stderr[k] for k, v in draws.items()
        ]
        job = f"{name}: largest gap to lp.regress in a mean, in posterior sd"
        row(job, "", "", max(gaps), at_most=0.1)

    mcmc = numpyro_sampler(lambda y, *parameters: Stable(*parameters).log_prob(y))
    ours, job = nuts_rate(mcmc, y, x), "NumPyro: effective draws per CPU second"
    peer = peer_python("jax", "numpy<2", "levy-stable-jax", "numpyro", "arch", "arviz-stats")
    theirs = float(subprocess.check_output([peer, __file__, "--as-peer"]))
    row(job, f"{ours:,.0f}", f"levy-stable-jax: {theirs:,.0f}", ours / theirs, at_least=3)
    theirs = nuts_rate(numpyro_sampler(), y, x)
    row(job, f"{ours:,.0f}", f"Student-t noise: {theirs:,.0f}", ours / theirs, at_least=0.7)
    mcmc.run(jax.random.key(1), y, x)
    match("NumPyro", {name: np.asarray(v) for name, v in mcmc.get_samples().items()})

    (draws, ours), theirs = pymc_draws(y, x), pymc_draws(y, x, stable=False)[1]
    job = "PyMC: effective draws per CPU second"
    row(job, f"{ours:,.0f}", f"Student-t noise: {theirs:,.0f}", ours / theirs, at_least=0.7)
    match("PyMC", draws)


def drop_in(x):
    from lepage.interop.scipy import levy_stable

    jobs = {
        "pdf at one point": lambda law, i: law.pdf(x[i], 1.5 + i / 99, 0.2),
        "pdf at 100 points": lambda law, i: law.pdf(x[:100], 1.5 + i / 99, 0.2),
        "kstest of 1,000 points": lambda law, i: stats.kstest(
            x[:1000], law.cdf, (1.5 + i / 99, 0.2)
        ),
    }
    for name, job in jobs.items():
        ours, theirs = (
            cpu_seconds(partial(job, law), 3) for law in (levy_stable, stats.levy_stable)
        )
        row(f"levy_stable: {name}", duration(ours), f"SciPy: {duration(theirs)}", theirs / ours)


if __name__ == "__main__":
    start_jax()
    y, x = index_returns().to_numpy().T
    if "--as-peer" in sys.argv:
        from levy_stable_jax import logpdf

        print(nuts_rate(numpyro_sampler(logpdf), y, x, draws=2000))
    else:
        heading("Other libraries, on the NASDAQ and the S&P 500")
        samplers(y, x)
        drop_in(x)
