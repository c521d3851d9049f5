"""A season and regressors: the columns whose constant coefficients add to a model's signal."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import as_frame, listing, numbers
from lepage.data.seasons import apparent_periods, seasonal_periods
from lepage.numerics.checks import as_floats, check_count
from lepage.numerics.types import Bools, Floats

Harmonics = tuple[tuple[float, int], ...]
"""Pairs (period, multiple): waves of that many cycles in a period."""

HARMONICS = 12  # most in a season: they make any pattern of 24 steps, and each slows the filter
LEAST_CYCLES = 3  # with fewer, a season cannot be told from outliers
NEIGHBOURS = 15  # frequencies on each side that show the noise round a seasonal one
EVIDENCE = 4.0  # by which a season must pass Schwarz's criterion: noise does so 1 time in 1,000
YEARS = {52: 365.2425 / 7, 365: 365.2425}  # no other cycle of a calendar has so many steps
VISIBLE = 0.1  # least size of a pattern on the observed rows, as a share of its size on all rows


@dataclass(frozen=True, eq=False)
class Regressors:
    """Named columns, then a sine and a cosine for each harmonic of each period.

    Those that are ``changing`` have a second pair, multiplied by time. If part of each cycle is
    missing, the season is made only of the combinations of those waves that are in ``basis``.
    """

    names: tuple[Any, ...] = ()
    harmonics: Harmonics = ()
    changing: Harmonics = ()
    basis: Floats | None = None

    @property
    def periods(self) -> list[float]:
        return sorted({period for period, _ in self.harmonics})

    def waves(self, first: int, count: int) -> Floats:
        """The season's columns for ``count`` steps from step ``first``."""
        columns, time = [], np.arange(first, first + count)
        for harmonics, factor in (self.harmonics, 1), (self.changing, time):
            for period, multiple in harmonics:
                angle = 2 * np.pi / period * (multiple * time % period)
                waves = (np.cos, np.sin) if 2 * multiple < period else (np.cos,)
                columns += [factor * wave(angle) for wave in waves]
        found = np.reshape(columns, (len(columns), count)).T
        return found if self.basis is None else found @ self.basis

    def seen_at(self, seen: Bools) -> "Regressors":
        """Without the patterns that these rows cannot tell from a constant.

        The season then averages 0 over the times that are observed, and is about 0 at the others.
        """
        if seen.all() or not self.harmonics:
            return self
        waves = self.waves(0, len(seen))
        _, lengths, turn = np.linalg.svd(waves / len(seen) ** 0.5, full_matrices=False)
        whitening = turn.T / lengths
        shown = (waves[seen] - waves[seen].mean(axis=0)) @ whitening / seen.sum() ** 0.5
        _, sizes, turn = np.linalg.svd(shown, full_matrices=False)
        return replace(self, basis=whitening @ turn[sizes > VISIBLE].T)

    def read(self, exog: Any, count: int) -> Floats:
        """The regressors' values at ``count`` later times."""
        if (exog is None) == bool(self.names):
            has = f"needs the later values of {listing(self.names)}" if self.names else "has none"
            raise ValueError(f"`exog=` gives regressors, and this fit {has}")
        if exog is None:
            return np.empty((count, 0))
        if isinstance(exog, pd.DataFrame | dict):
            frame = as_frame(exog)
            if missing := [name for name in self.names if name not in frame]:
                raise ValueError(f"exog lacks {listing(missing)}")
            exog = frame[list(self.names)]
        values = read_exog(exog).to_numpy()
        if values.shape != (count, len(self.names)) or np.isnan(values).any():
            raise ValueError(
                f"exog must have {count:,} rows of {listing(self.names)} with no missing value, "
                f"not the shape {values.shape}"
            )
        return values


def read_exog(exog: Any) -> pd.DataFrame:
    """Columns of floats, NaN where missing."""
    if isinstance(exog, pd.Series):
        exog = exog.to_frame("x0" if exog.name is None else exog.name)
    if isinstance(exog, np.ndarray | list | tuple):
        values = as_floats("exog", exog)
        if values.ndim not in (1, 2):
            raise ValueError(f"exog must have a row for each time, not the shape {values.shape}")
        exog = pd.DataFrame(values).add_prefix("x")
    frame = as_frame(exog)
    frame = pd.DataFrame({name: numbers(column) for name, column in frame.items()}, frame.index)
    if (infinite := np.isinf(frame).any()).any():
        raise ValueError(f"the regressor {infinite.idxmax()!r} is infinite in a row")
    return frame


def find_harmonics(season: Any, y: Floats, times: pd.Index) -> Harmonics:
    """The harmonics of a given period, or those of the likely periods that ``y`` shows."""
    if season is None:
        return ()
    given = not (isinstance(season, str) and season == "auto")
    if given:
        period = check_count("season, unless it is 'auto' or None,", season, 2)
        if 2 * period > len(y):
            raise ValueError(f"a season of {period:,} needs two cycles, not {len(y):,} steps")
    found: list[tuple[float, int]] = []
    for length in [period] if given else _calendar_periods(times) or apparent_periods(y):
        if not given and LEAST_CYCLES * length > len(y):
            break
        # A longer period has the harmonics of those that divide it.
        multiples = [
            k for k in range(1, int(length / 2) + 1) if all(k * p != j * length for p, j in found)
        ][: HARMONICS - len(found)]
        if not multiples:
            break
        gains = np.cumsum(_peaks(_changes(y, length), length, multiples) - np.log(len(y)))
        if given or gains.max() > EVIDENCE:
            whole = length <= (2 * HARMONICS if given else HARMONICS)
            found += [
                (length, k) for k in (multiples if whole else multiples[: gains.argmax() + 1])
            ]
    return tuple(found)


def _calendar_periods(times: pd.Index) -> list[float]:
    """With a year of weeks or days at its true length: whole steps would drift over the years."""
    return [YEARS.get(period, period) for period in seasonal_periods(times)]


def find_changing(harmonics: Harmonics, y: Floats) -> Harmonics:
    """Those that grow or shift steadily, as the season of a growing series does."""
    found = []
    for period, multiple in harmonics:
        changes = _changes(y, period)
        spectrum = np.fft.rfft(changes)
        spectrum[:: round(len(changes) / period)] = 0  # the steady season
        rest = np.fft.irfft(spectrum, len(changes))
        gain = _peaks(rest * np.linspace(-1, 1, len(rest)), period, [multiple])[0] - np.log(len(y))
        found += [(gain, (period, multiple))] if gain > 0 else []
    best = sorted(found, reverse=True)[: HARMONICS - len(harmonics)]
    return tuple(harmonic for _, harmonic in best) if sum(g for g, _ in best) > EVIDENCE else ()


def _changes(y: Floats, period: float) -> Floats:
    """Over whole cycles, round 0. Jumps and outliers are clipped, but never one in each cycle."""
    changes = np.diff(y, prepend=np.nan)[-round(len(y) // period * period) :]
    if np.isnan(changes).all():
        return np.zeros(len(changes))
    share = min(0.03, 0.5 / period)
    changes = np.clip(changes, *np.nanquantile(changes, [share, 1 - share]))
    return np.nan_to_num(changes - np.nanmean(changes))


def _peaks(changes: Floats, period: float, multiples: list[int]) -> Floats:
    """The periodogram at these harmonics, over its level at frequencies nearby.

    Each is about the gain in log-likelihood from its harmonic, and exponential without one.
    """
    power = np.abs(np.fft.rfft(changes)) ** 2
    cycles, ratios = round(len(changes) / period), []
    others = np.flatnonzero(np.arange(len(power)) % cycles)
    for k in multiples:
        near = others[np.argsort(np.abs(others - k * cycles))[: 2 * NEIGHBOURS]]
        level = np.median(power[near]) / np.log(2) + 1e-12 * power.max() + 1e-300
        # The level is itself an estimate; this makes the ratio's tail exponential again.
        ratios.append(len(near) / 2 * np.log1p(2 * power[k * cycles] / level / len(near)))
    return np.array(ratios)
