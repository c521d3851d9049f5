import numpy as np
import pytest

from lepage.inference.particles import new_classes, resample, systematic


def test_systematic_counts_are_within_one_of_their_share():
    weight, picks = np.array([0, 0.3, 0, 1.25, 0.45, 0]), np.empty(10, np.int64)
    for u in (0, 0.4, 1 - 1e-16):
        assert systematic(weight, u, picks) == pytest.approx(2)
        counts = np.bincount(picks, minlength=6)
        assert np.abs(counts - 5 * weight).max() < 1 and not counts[weight == 0].any()


def test_resampling_is_unbiased_and_keeps_a_class_that_could_take_over():
    weight = np.array([0.5, 1e-9, 0.3, 0.2, 1e-3, 0])
    parent, kept, total = np.empty(8, np.int64), np.empty(8), np.zeros(6)
    for u in (np.arange(2000) + 0.5) / 2000:
        classes = new_classes(6, 4)
        classes.label[:], classes.gain[:] = [1, 3, 1, 0, 1, 2], [1, 1e12, 1, 1, 1, 1]
        resample(weight, classes, u, parent, kept)
        assert 1 in parent
        total += np.bincount(parent, kept, 6) / 2000
    assert total == pytest.approx(weight, rel=0.05)
