"""``fit_state_space``: its posterior against quadrature on a grid filter, and its time."""

import sys
import time
from pathlib import Path

import numpy as np
from harness import duration, heading, options, row
from scipy import stats

import lepage as lp

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from grid_filter import even_grid_loglik, local_level_series, quadrature

INITIAL, SPACING, SCALE, DF = (0.0, 10.0), 0.4, stats.lognorm(0.5), stats.lognorm(0.5, scale=4)
NOISES = lp.Stable(1.4, 0.3), lp.Stable(1.7, scale=1.5)
ALPHA, BETA = stats.uniform(0.5, 1.5), stats.uniform(-1, 2)

# The fit's arguments, then its free parameters' true values and priors, and the noises from them.
CASES = {
    "Stable state": (
        {"observation_noise": 1.5, "fixed": {"state_beta": 0.3}},
        {"state_alpha": (1.7, ALPHA), "state_scale": (1.0, SCALE)},
        lambda alpha, scale: (lp.Stable(alpha, 0.3, 0, scale), 1.5),
    ),
    "Stable observations": (
        {"state_noise": lp.Stable(1.8), "fixed": {"observation_scale": 1.5}},
        {"observation_alpha": (1.6, ALPHA), "observation_beta": (0.4, BETA)},
        lambda alpha, beta: (lp.Stable(1.8), lp.Stable(alpha, beta, 0, 1.5)),
    ),
    "Student-t observations": (
        {"state_noise": 0.7, "observation_noise": "student-t"},
        {"observation_df": (3.0, DF), "observation_scale": (1.5, SCALE)},
        lambda df, scale: (0.7, lp.StudentT(df, 0, scale)),
    ),
    "Skew-t observations": (
        {"state_noise": 0.7, "observation_noise": "skew-t", "fixed": {"observation_scale": 1.5}},
        {"observation_left_df": (6.0, DF), "observation_right_df": (3.0, DF)},
        lambda left, right: (0.7, lp.SkewT(left, right, 0, 1.5)),
    ),
    "Normal": (
        {"state_noise": "normal", "observation_noise": "normal"},
        {"state_scale": (1.0, SCALE), "observation_scale": (1.5, SCALE)},
        lambda state, observation: (state, observation),
    ),
    "Rounded to 3 sds": (
        {"state_noise": "normal", "observation_noise": "normal", "resolution": 4.0},
        {"state_scale": (0.8, SCALE), "observation_scale": (1.3, SCALE)},
        lambda state, observation: (state, observation),
    ),
}


def errors(arguments, free, noises, steps, rng):
    """The worst of a mean and of an sd, in posterior sds."""
    truth, priors = zip(*free.values(), strict=True)
    y, step = local_level_series(*noises(*truth), steps, rng), arguments.get("resolution", 0.0)
    y = step * np.round(y / step) if step else y
    named = dict(zip(free, priors, strict=True))
    fit = lp.fit_state_space(y, initial=INITIAL, priors=named, rng=rng, **arguments)

    def log_density(*values):
        prior = sum(law.logpdf(value) for law, value in zip(priors, values, strict=True))
        return prior + even_grid_loglik(y, *noises(*values), INITIAL, SPACING, step)

    mean, sd = quadrature(log_density, fit.draws, *np.transpose([p.support() for p in priors]))
    found = fit.table().loc[list(free)]
    return np.abs([found["estimate"] - mean, found["stderr"] - sd] / sd).max(axis=1)


def accuracy(rng):
    heading("Two parameters, against quadrature on a grid filter: the worst error, in posterior sd")
    for name, case in CASES.items():
        for steps in 100, 2000:
            mean, sd = errors(*case, steps, rng)
            shown = f"mean {mean:.3f}, sd {sd:.3f}"
            row(f"{name}, {steps:,} steps", shown, "grid filter", max(mean, sd), at_most=0.1)


def speed(rng):
    heading("Local level with six parameters, CPU time: maximum likelihood against the posterior")
    lp.fit_state_space(local_level_series(*NOISES, 50, rng), rng=rng)
    for steps in 500, 5000:
        y, seconds = local_level_series(*NOISES, steps, rng), []
        for method in "ml", "bayes":
            start = time.process_time()
            lp.fit_state_space(y, method=method, rng=rng)
            seconds.append(time.process_time() - start)
        row(f"{steps:,} steps", *map(duration, seconds), seconds[0] / seconds[1])


def two_states(rng):
    heading("Posterior with jumps in two states at 200 steps, CPU time: against a local level")
    move, error = lp.Stable(1.5, scale=0.5), lp.Stable(1.7)
    models = {
        "local-level": lp.StateSpace.local_level(move, error),
        "local-trend": lp.StateSpace.local_trend([move, lp.Stable(1.6, scale=0.05)], error),
        "langevin": lp.StateSpace.langevin(move, error, damping=0.2),
    }
    seconds = {}
    for kind, model in models.items():
        y, start = model.simulate(200, rng=rng).y, time.process_time()
        lp.fit_state_space(y, kind, rng=rng)
        seconds[kind] = time.process_time() - start
    level = seconds.pop("local-level")
    for kind, own in seconds.items():
        row(kind, duration(own), duration(level), own / level)


if __name__ == "__main__":
    generator = np.random.default_rng(options().seed)
    accuracy(generator)
    speed(generator)
    two_states(generator)
