"""The formulas behind the classical estimates from a sample's counts."""

from statistics import NormalDist

import numpy as np

from lepage.numerics.checks import check_number
from lepage.numerics.special import log_pochhammer_ratio
from lepage.numerics.types import Floats, Values


def log_missed(n: int, size: Values, frequency: Values) -> Floats:
    """log P(``size`` of the ``n`` draws miss a species that has ``frequency`` of them)."""
    spare = n - size - frequency + 1
    return np.where(
        spare > 0, -log_pochhammer_ratio(np.maximum(spare, 1), size, frequency), -np.inf
    )


def lognormal_interval(estimate: Values, variance: Values, level: float) -> tuple[float, float]:
    """The interval of a positive estimate whose logarithm is about normal."""
    score = NormalDist().inv_cdf((1 + check_number("level", level, 0, 1)) / 2)
    factor = np.exp(score * np.sqrt(np.log1p(variance / estimate / estimate))) if estimate else 1.0
    return float(estimate / factor), float(estimate * factor)


def chao_variance(n: int, k: int, f1: float, f2: float, unseen: float) -> float:
    """The variance of Chao's lower bound, k + ``unseen``."""
    share = 1 - 1 / n
    if f2:
        return unseen + share**2 * f2 * (f1 / f2) ** 3 * (1 + f1 / f2 / 4)
    return unseen + share**2 * f1 * ((2 * f1 - 1) ** 2 - f1**3 / (k + unseen)) / 4
