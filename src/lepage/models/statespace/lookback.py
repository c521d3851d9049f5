"""How an online filter follows a shift that its state cannot make in one jump.

Particles lose the ramp, which begins before the shift is seen. So the last rows are kept, and
during a run of outliers they are filtered again, as ``shifts`` does for a whole series.
"""

from collections import deque
from functools import reduce
from itertools import islice
from typing import NamedTuple

import numpy as np

from lepage.models.statespace.describe import Figures
from lepage.models.statespace.likelihood import Filter, Resolution, Series
from lepage.models.statespace.precise import narrowed
from lepage.models.statespace.ramps import LONG_RUN, find_tilt
from lepage.models.statespace.rivals import Mixture, Reading, blend, carry, climb, started
from lepage.models.statespace.shifts import FINENESS, SUSPECT
from lepage.models.statespace.sweep import Sweep
from lepage.models.statespace.system import System
from lepage.numerics.types import Floats

MEMORY = 1000  # rows


class Row(NamedTuple):
    """A step, the state's moments before it, and the first row that its own look back needed."""

    y: Floats
    gaps: Floats
    design: Floats
    mean: Floats
    cov: Floats
    since: int


class Lookback:
    """The last rows, and the run of outliers among them that has yet to be decided."""

    def __init__(self) -> None:
        self.rows: deque[Row] = deque(maxlen=MEMORY)
        self.first = 0  # row of the run
        self.outliers = 0  # in it
        self.calm = 0  # observations since its last outlier

    def correct(
        self, before: Sweep, after: Sweep, step: Series, figures: Figures, level: float
    ) -> tuple[Sweep, Figures]:
        """The filter ``after`` this step and its ``figures``, or better ones if it is in a run."""
        now, least = before.n, SUSPECT[0]
        if step.seen[0]:
            if figures.outlier_probability.max() > SUSPECT[1]:
                self.first = self.first if self.outliers else now
                self.outliers, self.calm = self.outliers + 1, 0
            else:
                self.calm += 1
                if self.outliers < least or self.calm > LONG_RUN:
                    self.outliers = 0
        looks = self.outliers >= least and step.seen[0]
        since = 2 * self.first - now - 2 * LONG_RUN if looks else now
        self.rows.append(Row(*step[:3], *before.ending().moments(), since))
        if not looks:
            return after, figures
        # A state from the midst of an earlier run may have been overturned since.
        rows = self._from(min(row.since for row in self._from(since, now)), now)
        series = Series(*(np.concatenate([row[k] for row in rows]) for k in range(3)))
        system = before.system
        if len(rows) <= now:
            system = started(system, rows[0].mean, rows[0].cov)
        law = _last_state(narrowed(system, series), series).filtered()[2:]
        return after.at(*law), Reading(system, step, level, after.threshold).figures(0, *law)

    def _from(self, first: int, now: int) -> list[Row]:
        return list(islice(reversed(self.rows), now + 1 - first))[::-1]


def _last_state(system: System, series: Series) -> Mixture:
    """From a plain filter, one along the likeliest path, and one that climbs to the last rows."""
    length, ramps = len(series.y), (find_tilt(system, series), climb(system, series))
    tilts = [np.zeros((length, len(system.mean) + 1))]
    tilts += [tilt for tilt in ramps if tilt is not None and tilt[:, :-1].any()]
    runs = (Filter(system, series, Resolution(FINENESS), tilt) for tilt in tilts)
    return reduce(blend, (carry(run, run.start(), slice(0, length), 0.0)[0] for run in runs))
