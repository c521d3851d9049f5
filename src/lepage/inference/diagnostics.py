"""Whether chains have converged: rank-normalised R-hat and bulk effective sample size.

The figures equal ArviZ's, whose import alone takes longer than most fits.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from lepage.numerics.types import Floats

# The thresholds of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
MAX_RHAT = 1.01
MIN_ESS = 400


def diagnose(draws: Mapping[str, Floats]) -> pd.DataFrame:
    """Columns ``ess`` and ``rhat`` for arrays (chain, draw); NaN for what never varies."""
    table = np.full((len(draws), 2), np.nan)
    for row, values in zip(table, draws.values(), strict=True):
        half = values.shape[1] // 2
        if half >= 4 and np.ptp(values) > 0:
            split = np.vstack([values[:, :half], values[:, -half:]])
            bulk, tails = _normal_scores(split), _normal_scores(np.abs(split - np.median(split)))
            with np.errstate(divide="ignore", invalid="ignore"):
                row[:] = _ess(bulk), np.fmax(_rhat(bulk), _rhat(tails))
    return pd.DataFrame(table, index=list(draws), columns=["ess", "rhat"])


def _variances(chains: Floats) -> tuple[float, float]:
    """The variance within the chains, and the estimate that adds the one between them."""
    within, n = chains.var(axis=1, ddof=1).mean(), chains.shape[1]
    return within, within * (n - 1) / n + chains.mean(axis=1).var(ddof=1)


def _rhat(chains: Floats) -> float:
    within, total = _variances(chains)
    return np.sqrt(total / within)


def _ess(chains: Floats) -> float:
    """By Geyer's rule: sum pairs of autocorrelations while they are positive, and never rising."""
    (within, total), n = _variances(chains), chains.shape[1]
    spectra = np.fft.rfft(chains - chains.mean(axis=1, keepdims=True), 2 * n)
    covariances = np.fft.irfft(np.mean(np.abs(spectra) ** 2, axis=0))[1:n] / n
    rho = np.r_[1, 1 - (within - covariances) / total]
    pairs = rho[: (n - 1) // 2 * 2].reshape(-1, 2).sum(axis=1)
    end = np.argmax(np.r_[pairs[:-1] <= 0, True])
    last = rho[2 * end] if pairs[end] >= 0 else max(rho[2 * end], 0)
    time = 2 * np.minimum.accumulate(pairs[:end]).sum() - 1 + last
    return chains.size / max(time, 1 / np.log10(chains.size))


def _normal_scores(values: Floats) -> Floats:
    """Normal quantiles of the mean ranks."""
    from scipy.special import ndtri

    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts - 1) / 2
    return ndtri((ranks - 3 / 8) / (values.size + 1 / 4))[inverse].reshape(values.shape)


def unconverged(table: pd.DataFrame, min_ess: float = MIN_ESS) -> list[str]:
    """The rows of ``diagnose`` that miss a threshold."""
    return list(table.index[(table["rhat"] >= MAX_RHAT) | (table["ess"] <= min_ess)])
