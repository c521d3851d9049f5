"""NumPyro's regression with Student-t noise, and the returns that several benchmarks use.

As a script it is the peer's whole process: it fits the column y of a CSV file on the others.
"""

import os
import sys
import time

import numpy as np
import pandas as pd


def index_returns():
    """Percent log returns of the NASDAQ and the S&P 500, 1999–2018, from the package arch."""
    from arch.data import nasdaq, sp500

    prices = {"nasdaq": nasdaq.load()["Adj Close"], "sp500": sp500.load()["Adj Close"]}
    return (100 * np.log(pd.DataFrame(prices)).diff()).dropna()


def start_jax():
    """Start JAX on one core. With more, its idle threads spin, which counts as its CPU time."""
    import jax

    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    jax.numpy.ones(2).sum().block_until_ready()
    os.sched_setaffinity(0, cores)


def _student_t(draws):
    from numpyro import distributions as dist
    from numpyro import sample
    from numpyro.infer import MCMC, NUTS

    def model(y, X):
        intercept = sample("intercept", dist.Normal(0, 10))
        slopes = sample("slopes", dist.Normal(0, 10).expand([X.shape[1]]))
        scale, df = sample("scale", dist.HalfCauchy(5)), sample("df", dist.Gamma(2, 0.1))
        sample("y", dist.StudentT(df, intercept + X @ slopes, scale), obs=y)

    settings = {"num_warmup": 1000, "num_samples": draws, "progress_bar": False}
    return MCMC(NUTS(model), num_chains=4, chain_method="sequential", **settings)


def nuts_rate(mcmc, *data, draws=10_000):
    """The least bulk ESS per CPU second of NumPyro's sampling alone: compiled and warmed up."""
    import jax
    from arviz_stats.base import array_stats

    mcmc.num_chains = 1
    mcmc.warmup(jax.random.key(0), *data)

    def step(state, _):
        state = mcmc.sampler.sample(state, data, {})
        return state, state.z

    chain = jax.jit(lambda state: jax.lax.scan(step, state, length=draws)[1])
    chain = chain.lower(mcmc.post_warmup_state).compile()
    start = time.process_time()
    states = jax.block_until_ready(chain(mcmc.post_warmup_state))
    seconds = time.process_time() - start
    columns = np.column_stack([np.reshape(z, (draws, -1)) for z in states.values()])
    return array_stats.ess(columns.T[:, None].astype(float)).min() / seconds


def student_t_rate(y, X):
    """``nuts_rate`` of the regression of y on an intercept and X."""
    start_jax()
    return nuts_rate(_student_t(1), y, X)


if __name__ == "__main__":
    import jax

    frame = pd.read_csv(sys.argv[1])
    mcmc = _student_t(1000)
    mcmc.run(jax.random.key(0), frame["y"].to_numpy(), frame.drop(columns="y").to_numpy())
    mcmc.print_summary()
