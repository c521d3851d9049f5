"""Writes the online filters in this folder. It was run with the version at commit d8408c6.

Each file holds a filter after twenty updates, the next twenty, and what that version made of them.
"""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pandas as pd

from lepage import Stable, StateSpace

HOURS = pd.Timestamp("2024") + pd.to_timedelta(np.arange(40) ** 1.5, "h")
MODELS = {
    "level": (StateSpace.local_level(Stable(1.4, 0.3, 0.1), Stable(1.7), (0, 10)), None),
    "normal": (StateSpace.local_level(0.5, 1.0), None),
    "trend": (StateSpace.local_trend([0.3, Stable(1.5, scale=0.1)], 1.0, (0, 5)), None),
    "langevin": (StateSpace.langevin(Stable(1.5), 0.5, (0, 1), damping=0.2), HOURS),
    "sensors": (StateSpace(0.9, [[1], [1]], 1.0, [0.5, Stable(1.3)], (0, 2)), None),
}

for name, (model, times) in MODELS.items():
    y = model.simulate(40, times=times, rng=0).y
    rows = [(y[t].tolist(), None if times is None else times[t]) for t in range(40)]
    tracker = model.online(200, rng=1)
    for row in rows[:20]:
        tracker.update(*row)
    stored = pickle.dumps(tracker)
    updates = [tracker.update(*row) for row in rows[20:]]
    later = [(value, time and str(time)) for value, time in rows[20:]]
    moments = [[np.asarray(x).tolist() for x in (u.state_mean, u.state_sd)] for u in updates]
    record = stored, later, moments, float(tracker.loglik)
    Path(__file__).with_name(f"{name}.pickle.gz").write_bytes(gzip.compress(pickle.dumps(record)))
