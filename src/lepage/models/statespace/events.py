"""From probabilities at each time to a list of events: jumps, bursts and outliers.

Independent noises explain several wild readings in a row best as a jump away and a jump back. So
whether a move lasts is judged afterwards, from the path of the signal.
"""

from itertools import pairwise

import numpy as np
import pandas as pd

from lepage.models.statespace.describe import Figures
from lepage.models.statespace.observations import Observations
from lepage.models.statespace.system import System
from lepage.numerics.checks import check_count
from lepage.numerics.types import Bools, Floats

TRACE = 0.02  # the least probability with which a row shares in a jump whose time is in doubt
RETURNED = 0.3  # an excursion has ended when the signal is back within this share of its peak
WILD = 5.0  # times the noise, and the usual movement over as many rows: chance seldom goes so far
ABRUPT = 0.6  # the share of a burst's way out and back that is made by jumps
ARRIVED = 2 / 3  # a jump that is spread over rows is dated when this share of it is over


def read_burst(rows: int | None, length: int) -> int:
    """The most rows of a burst. By default 5% of a series, from 5 to 25: more is a regime."""
    return min(max(length // 20, 5), 25) if rows is None else check_count("burst", rows, 0)


def runs(chosen: Bools, kind: Floats | None = None) -> list[slice]:
    """Stretches of chosen rows, cut also where ``kind`` changes."""
    labels = np.where(chosen, 1 if kind is None else kind + 2, 0)
    edges = np.flatnonzero(np.diff(labels, prepend=0, append=0)).tolist()
    return [slice(a, b) for a, b in pairwise(edges) if chosen[a]]


def _shocks(system: System, data: Observations, figures: Figures, ahead: int) -> Floats:
    """What the state's noise at each time does to the first series, ``ahead`` steps later."""
    median, transition = figures.state_median, system.dynamics(data.gaps).transition
    shocks = median - np.einsum("tab,tb->ta", transition, np.vstack([median[:1], median[:-1]]))
    step = system.dynamics(np.array([data.usual_gap])).transition[0] / max(system.radius, 1)
    rows = system.design(0, len(median))[:, 0]
    if system.observation.ndim == 3:  # a drifting coefficient acts through its regressor's size
        rows = np.sqrt(np.mean(rows**2, axis=0, keepdims=True))
    return np.sum(rows @ np.linalg.matrix_power(step, ahead) * shocks, axis=1)


def _jumps(chance: Floats, shocks: Floats, probability: float) -> list[slice]:
    """Runs of moves in one direction that hold a jump with more than this probability.

    Only a chance above the usual one counts, which would add up to a jump in any long run.
    """
    found = runs(chance > min(TRACE + np.median(chance), probability), np.sign(shocks))
    return [run for run in found if min(chance[run].sum(), 1) > probability]


def find_bursts(system: System, data: Observations, figures: Figures, longest: int) -> Bools:
    """The rows of excursions that are mostly jumps, and are over within ``longest`` rows."""
    shocks = _shocks(system, data, figures, 0)
    path, inside = np.cumsum(shocks), np.zeros(len(shocks), bool)
    lags = range(1, min(longest, len(path) - 1) + 1)
    usual = [np.median(np.abs(path[lag:] - path[:-lag])) for lag in lags]
    chance = figures.jump_probability[:, 0]
    moving = chance > TRACE
    for jump in _jumps(chance, shocks, 0.5):
        if inside[jump.start] or not jump.start:
            continue
        away = np.abs(path[jump.start :][: longest + 1] - path[jump.start - 1])
        peak = np.maximum.accumulate(away)
        since = np.arange(len(away)) >= jump.stop - jump.start
        if not (back := since & (away < RETURNED * peak)).any():
            continue
        rows = int(back.argmax())
        while (
            rows + 1 < len(away) and moving[jump.start + rows + 1] and away[rows + 1] < away[rows]
        ):
            rows += 1
        # A fault comes and goes by jumps. Weather may pass as quickly, but by degrees.
        leaps = np.abs(shocks * moving)[jump.start :][: rows + 1].sum()
        wild = peak[rows] > WILD * max(usual[rows - 1], system.observation_noise[0].unit)
        if wild and leaps > ABRUPT * 2 * peak[rows]:
            inside[jump.start : jump.start + rows] = True
    return inside


def list_events(
    system: System, data: Observations, figures: Figures, probability: float, longest: int
) -> pd.DataFrame:
    """Jumps by the size of their lasting effect, then bursts and outliers by their own size."""
    length = len(data.gaps)
    window = 2 * (longest or read_burst(None, length))
    jump, outlier = figures.jump_probability[:, 0], figures.outlier_probability.max(axis=1)
    excursions = find_bursts(system, data, figures, longest)
    # The state during an excursion is taken for that before it.
    held = np.maximum.accumulate(np.where(excursions, 0, np.arange(length)))
    median = figures.state_median[held]
    residuals = data.values - np.einsum("tsk,tk->ts", system.design(0, length), median)
    residual = residuals[np.arange(length), figures.outlier_probability.argmax(axis=1)]
    change = np.diff(median[:, 0], prepend=median[0, 0])
    path = np.cumsum(_shocks(system, data, figures, window))[held]
    found: list[tuple[object, ...]] = []
    shocks = np.diff(path, prepend=0.0)
    # The return from an excursion is a jump only if it ends far from where that began.
    slight = np.abs(shocks) < WILD * system.observation_noise[0].unit
    back = np.append(False, excursions[:-1]) & slight
    jump = np.where(excursions | back, 0.0, jump)

    for run in _jumps(jump, shocks, probability):
        before, after = path[: max(run.start, 1)][-window:], path[run.stop - 1 :][:window]
        low, high = sorted([0.0, after[0] - before[-1]])
        # A level that the series only starts with has not been seen to last.
        lasting = np.clip(np.median(after) - np.median(before), low, high) * len(before) / window
        moved = np.cumsum(np.abs(shocks[run]))
        row = run.start + np.searchsorted(moved, ARRIVED * moved[-1])
        rows = np.count_nonzero(np.abs(shocks[run]) >= moved[-1] / 10)
        chance = min(jump[run].sum(), 1.0)
        found.append((row, "jump", max(rows, 1), chance, outlier[row], change[run].sum(), lasting))
    for run in runs(excursions | (outlier > probability)):
        row = run.start + np.argmax(np.nan_to_num(np.abs(residual[run])))
        kind = "burst" if run.stop - run.start > 1 else "outlier"
        chances = (0.0, 1.0) if excursions[run].any() else (jump[row], outlier[row])
        found.append((row, kind, run.stop - run.start, *chances, change[run].sum(), 0.0))

    names = ["row", "kind", "rows", "jump_probability", "outlier_probability", "change", "lasting"]
    table = pd.DataFrame(found, columns=names).astype(
        {"rows": int} | dict.fromkeys(names[3:], float)
    )
    places, jumps = table["row"].to_numpy(int), (table["kind"] == "jump").to_numpy(bool)
    table = table.assign(residual=residual[places]).set_axis(data.frame.index[places])
    size = np.abs(np.where(jumps, table["lasting"], table["residual"]))
    shown = [*names[3:6], "residual", "lasting", "rows", "kind"]
    return table[shown].iloc[np.lexsort([-size, ~jumps])]
