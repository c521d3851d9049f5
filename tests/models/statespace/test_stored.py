"""Online filters that an earlier version pickled go on as they would have gone on there."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("name", ["level", "normal", "trend", "langevin", "sensors"])
def test_a_stored_filter_resumes(name):
    record = gzip.decompress((STORED / f"{name}.pickle.gz").read_bytes())
    stored, later, moments, loglik = pickle.loads(record)
    tracker = pickle.loads(stored)
    assert tracker.n == 20
    for row, (mean, sd) in zip(later, moments, strict=True):
        update = tracker.update(*row)
        # Rounding on another CPU can pick other particles; 200 of them err by about 0.1 sd.
        assert np.all(np.abs(update.state_mean - np.array(mean)) <= 0.4 * np.array(sd))
        tracker = pickle.loads(pickle.dumps(tracker))
    assert tracker.loglik == pytest.approx(loglik, abs=1e-9 if name == "normal" else 1.5)
