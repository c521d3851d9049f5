"""Whether limits such as value at risk are breached as often as they should be, and at random."""

import math
from typing import Any

import numpy as np

from lepage.numerics.checks import check_choice, check_range
from lepage.numerics.types import Bools, Floats

RISKS = (0.01, 0.05)  # the tail probabilities that are reported by default
SIGNIFICANT = 0.01  # the p-value below which a summary speaks up; it runs several tests
FAR = 1.2  # a rate within this factor of its aim is good enough, however many rows show the gap


def check_risks(p: Any, tail: str, name: str = "p") -> Floats:
    """One or more tail probabilities, as a flat array."""
    check_choice("tail", tail, ("lower", "upper"))
    if not np.size(p):
        raise ValueError(f"{name} must hold at least one probability")
    return np.ravel(check_range(name, p, 0, 1))


def percent(p: float) -> str:
    """0.025 as 2.5%."""
    return f"{100 * p:g}%"


def _likelihood_ratio_test(observed: Floats, expected: Floats) -> float:
    """The p-value of counts against their fitted values, with one degree of freedom."""
    seen = observed > 0
    half = np.sum(observed[seen] * np.log(observed[seen] / expected[seen]))
    return math.erfc(math.sqrt(max(half, 0)))


def coverage_test(breaches: float, n: float, p: float) -> float:
    """Kupiec's test that each of n rows is a breach with probability p."""
    return _likelihood_ratio_test(np.array([breaches, n - breaches]), n * np.array([p, 1 - p]))


def independence_test(breached: Bools) -> float:
    """Christoffersen's test that a breach makes the next row no more or less likely to be one."""
    pairs = np.bincount(2 * breached[:-1] + breached[1:], minlength=4).reshape(2, 2).astype(float)
    return _likelihood_ratio_test(pairs, np.outer(pairs.sum(1), pairs.sum(0)) / pairs.sum())


def breach_note(limit: str, breaches: float, n: float, p: float) -> str:
    """A sentence if the ``limit`` is breached far from its rate p, and otherwise nothing."""
    expected = n * p
    if coverage_test(breaches, n, p) > SIGNIFICANT or 1 / FAR < breaches / expected < FAR:
        return ""
    times = "once" if breaches == 1 else f"{round(breaches, 1):,.12g} times"
    return (
        f"The {limit} is breached {times} where "
        f"{round(expected, 0 if expected > 10 else 1):,.12g} are expected: "
        f"it {'overstates' if breaches < expected else 'understates'} the risk."
    )
