"""Speed of the series sampler, the tempered stable law and the random measures."""

import time
from functools import partial

import numpy as np
from harness import cpu_seconds, duration, heading, options, row

import lepage as lp


def effective_draws_per_second(y, X, seed, **choices):
    """The least bulk ESS over the CPU time of the whole call."""
    lp.regress(y, X, method="series", draws=10, rng=seed, **choices)
    start = time.process_time()
    fit = lp.regress(y, X, method="series", rng=seed, **choices)
    return fit.diagnostics["ess"].min() / (time.process_time() - start)


def main():
    seed = options().seed
    rng = np.random.default_rng(seed)
    heading("Poisson series and random measures")
    for law in (lp.Stable(1.2), lp.Stable(1.2, 0.5), lp.Stable(1.5), lp.Stable(1.5, 0.5)):
        X = rng.normal(size=(1000, 4))
        y = X.sum(axis=1) + law.rvs(1000, rng)
        ours = effective_draws_per_second(y, X, seed, noise=law)
        paper = effective_draws_per_second(y, X, seed, noise=law, proposal="prior", cutoff=30)
        job = f"Series sampler, n = 1,000, known α = {law.alpha}, β = {law.beta}"
        yardstick = f"the paper's proposal at c = 30: {paper:,.0f} ESS/s"
        row(job, f"{ours:,.0f} ESS/s", yardstick, ours / paper, at_least=3)
    learned = effective_draws_per_second(y, X, seed)
    row("The same, law learned", f"{learned:,.0f} ESS/s", "law known", learned / ours)

    size = 100_000
    gamma = cpu_seconds(lambda _: rng.standard_gamma(0.7, size)) / size
    masses = 1e-6, 0.5, 0.999, 1.5, 3, 30, 1e4, 1e12
    for alpha in (0.1, 0.5, 0.9):
        laws = [lp.PositiveTemperedStable(alpha, mass) for mass in masses]
        worst = max(cpu_seconds(lambda i, law=law: law.rvs(size, i), 3) for law in laws) / size
        job = f"Tempered stable draw, α = {alpha}, worst mass from 1e-6 to 1e12"
        row(job, duration(worst), f"gamma draw: {duration(gamma)}", worst / gamma, at_most=8)

    measure = lp.GeneralizedGammaMeasure(0.9, 2.0)
    for method in ("ferguson-klass", "rosinski", "compound-poisson"):
        draw = partial(measure.sample, 1e-4, method)
        each = cpu_seconds(draw) / len(draw(0).atoms)
        job = f"An atom of a generalized gamma measure, {method}"
        row(job, duration(each), f"gamma draw: {duration(gamma)}", each / gamma)


if __name__ == "__main__":
    main()
