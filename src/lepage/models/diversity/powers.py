"""The expected power of a species' count in a subsample: the sum behind every Hill number.

The power is φ(X) = X · ((X/scale)^(q−1) − 1)/(q − 1), which is X log(X/scale) at q = 1, so that no
order is a special case. If φ has the mean v over the N individuals of a sample, its Hill number is
(N/scale) · (1 + (q − 1)·v)^(1/(1−q)).
"""

import math

import numpy as np

from lepage.numerics.compile import kernel, subroutine
from lepage.numerics.types import Floats

LARGE = 100  # above this mean, a three-point rule is right to about (q/mean)³/10
REACH = 300  # the counts that a smaller mean can reach, to a probability of 1e-50
TINY = 1e-18  # a probability, beside that of the mode, at which a sum stops
INFINITE = 1e30  # a population so large that drawing from it is binomial


@subroutine
def _power(x: float, scale: float, q: float) -> float:
    if x <= 0:
        return 0.0
    log = math.log(x / scale)
    return x * (log if q == 1 else math.expm1((q - 1) * log) / (q - 1))


@kernel
def _expected(counts: Floats, n: float, size: float, scale: float, q: float, out: Floats) -> None:
    table = np.empty(REACH + 1)
    for x in range(REACH + 1):
        table[x] = _power(float(x), scale, q)
    for i in range(counts.size):
        j = counts[i]
        mean = j * size / n
        if mean > LARGE:  # match the variance and the skewness
            deviation = math.sqrt(mean * (1 - j / n) * (n - size) / (n - 1))
            lean = (1 - 2 * j / n) * (n - 2 * size) / (n - 2) / 2
            root = math.sqrt(max(3 * deviation**2, 1.0) + lean**2)
            middle, total = _power(mean, scale, q), 0.0
            for step in (lean - root, lean + root):
                total += (_power(mean + step, scale, q) - middle) / abs(step)
            out[i] = middle + total * deviation**2 / (2 * root)
            continue
        mode = int((size + 1) * (j + 1) / (n + 2))
        total, mass, chance = table[mode], 1.0, 1.0
        for x in range(mode, REACH):
            chance *= (j - x) * (size - x) / ((x + 1) * (n - j - size + x + 1))
            if not chance > TINY:
                break
            total, mass = total + chance * table[x + 1], mass + chance
        chance = 1.0
        for x in range(mode, 0, -1):
            chance *= x * (n - j - size + x) / ((j - x + 1) * (size - x + 1))
            if not chance > TINY:
                break
            total, mass = total + chance * table[x - 1], mass + chance
        out[i] = total / mass


def subsampled_power(counts: Floats, n: float, size: float, scale: float, q: float) -> Floats:
    """E φ(X) for the count X in ``size`` of ``n`` draws, of species seen ``counts`` times."""
    out = np.empty(counts.size)
    _expected(np.array(counts, float), float(n), float(size), float(scale), float(q), out)
    return out


def sampled_power(chances: Floats, size: float, scale: float, q: float) -> Floats:
    """E φ(X) for the count X in ``size`` new draws, of species with these chances."""
    return subsampled_power(np.minimum(chances, 1 - 1e-9) * INFINITE, INFINITE, size, scale, q)
