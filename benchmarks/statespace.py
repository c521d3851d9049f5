"""The particle filter: its error against quadrature, its time beside particles, and its scaling."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from harness import cpu_seconds, duration, heading, options, peer_python, row

import lepage as lp

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent / "tests"))
from grid_filter import grid_filter, local_level_series  # noqa: E402

INITIAL, SERIES, RUNS = (0.0, 10.0), 5, 4
JUMP, IN_A_ROW = [(200, 3000)], [(200, 3000), (201, -3000), (202, 5000)]


def peer(y, alpha, particles):
    python = peer_python("particles", "particles==0.4")
    job = json.dumps({"y": list(y), "alpha": alpha, "particles": particles})
    command = [python, HERE / "statespace_peer.py"]
    return json.loads(subprocess.check_output(command, input=job, text=True))


def accuracy(rng):
    def stable(beta=None):
        return lp.Stable(rng.uniform(1.2, 1.8), rng.uniform(-0.9, 0.9) if beta is None else beta)

    cases = {
        "Symmetric state": lambda: (stable(0), 1.0, JUMP, []),
        "Skewed state, three jumps in a row": lambda: (stable(), 1.0, IN_A_ROW, []),
        "State with β = 1": lambda: (stable(1), 1.0, JUMP, []),
        "Skewed observation, three outliers in a row": lambda: (1.0, stable(), [], IN_A_ROW),
        "Both skewed, a jump and an outlier": lambda: (stable(), stable(), JUMP, [(100, 3000)]),
    }
    heading(f"Log-likelihood, 500 steps, 1,000 particles: worst error of {SERIES * RUNS} runs")
    for name, case in cases.items():
        errors = []
        for _ in range(SERIES):
            state, observation, jumps, outliers = case()
            y = local_level_series(state, observation, 500, rng, jumps, outliers)
            exact = grid_filter(y, state, observation, INITIAL).loglik
            model = lp.StateSpace.local_level(state, observation, INITIAL)
            errors += [model.filter(y, rng=rng).loglik - exact for _ in range(RUNS)]
        rms = np.sqrt(np.mean(np.square(errors)))
        row(name, f"rms {rms:.2f}", "grid filter", np.abs(errors).max(), at_most=1)


def speed(rng):
    noise = lp.Stable(1.4)
    model = lp.StateSpace.local_level(noise, 1.0, INITIAL)
    y = local_level_series(noise, 1.0, 500, rng, JUMP)
    exact, theirs = grid_filter(y, noise, 1.0, INITIAL).loglik, peer(y, 1.4, 10_000)
    yardstick = f"{duration(theirs['seconds'])}, off by {exact - theirs['loglik']:,.0f}"
    base = cpu_seconds(lambda i: model.filter(y, rng=i))
    heading("Local level, 500 steps: 1,000 particles, against 10,000 in particles 0.4")
    for name, seconds in {
        "Filter": base,
        "Filter and the Monte Carlo error": cpu_seconds(
            lambda i: model.filter(y, rng=i).loglik_stderr
        ),
        "Smoother": cpu_seconds(lambda i: model.smooth(y, rng=i)),
    }.items():
        target = {"at_least": 1} if name == "Filter" else {}
        row(name, duration(seconds), yardstick, theirs["seconds"] / seconds, **target)
    long = model.simulate(5000, rng=rng).y
    for name, run in {
        "Ten times the steps": lambda i: model.filter(long, rng=i),
        "Ten times the particles": lambda i: model.filter(y, 10_000, rng=i),
    }.items():
        seconds = cpu_seconds(run, 3)
        row(name, duration(seconds), duration(base), seconds / base, at_most=13)


if __name__ == "__main__":
    generator = np.random.default_rng(options().seed)
    speed(generator)
    accuracy(generator)
