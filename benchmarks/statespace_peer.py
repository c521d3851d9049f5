"""The bootstrap filter of the package particles, on a local level with symmetric stable moves.

It needs NumPy 1, so statespace.py runs it in another interpreter: JSON in, JSON out.
"""

import json
import sys
import time

import numpy as np
import particles
from particles import distributions, state_space_models

job, rng = json.load(sys.stdin), np.random.default_rng(0)


class StableMove(distributions.ProbDist):
    def __init__(self, start):
        self.start = start

    def rvs(self, size=None):
        a, angle = job["alpha"], rng.uniform(-np.pi / 2, np.pi / 2, size)
        power = (np.cos((1 - a) * angle) / rng.standard_exponential(size)) ** (1 / a - 1)
        return self.start + np.sin(a * angle) / np.cos(angle) ** (1 / a) * power


class LocalLevel(state_space_models.StateSpaceModel):
    def PX0(self):
        return distributions.Normal(0, 10)

    def PX(self, t, xp):
        return StableMove(xp)

    def PY(self, t, xp, x):
        return distributions.Normal(x, 1)


runs = []
for _ in range(4):  # the first compiles
    start = time.process_time()
    smc = particles.SMC(state_space_models.Bootstrap(LocalLevel(), job["y"]), N=job["particles"])
    smc.run()
    runs.append((time.process_time() - start, smc.logLt))
seconds, logliks = zip(*runs[1:], strict=True)
print(json.dumps({"seconds": min(seconds), "loglik": float(np.median(logliks))}))
