"""All partitions of a few items, and a test that draws follow enumerated probabilities."""

import numpy as np
from scipy import stats

FALSE_ALARM = 1e-6


def set_partitions(n, start=(0,)):
    """Every way to extend a labelling to n items, with blocks numbered in order of appearance."""
    if len(start) == n:
        yield start
        return
    for label in range(max(start) + 2):
        yield from set_partitions(n, (*start, label))


def assert_follows(counts, expected):
    """A chi-square test, with the rare outcomes pooled."""
    assert all(expected.get(key, 0) > 0 for key in counts)
    seen = np.array([counts[key] for key in expected])
    mean = np.array(list(expected.values())) * seen.sum()
    seen, mean = (np.append(x[mean >= 10], x[mean < 10].sum() + 1) for x in (seen, mean))
    assert ((seen - mean) ** 2 / mean).sum() < stats.chi2.isf(FALSE_ALARM, seen.size)
