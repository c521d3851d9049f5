"""The step to which a sensor rounds, as its readings show it."""

from typing import NamedTuple

import numpy as np

from lepage.inference.recording import Tally
from lepage.numerics.types import Floats

JITTER = 0.1  # of a step: how far a counter's reading strays when its interval varies
ON_STEPS = 0.95  # the share of the changes that must then be whole steps
SWITCHES = 0.15  # least share of changes by one step; a level that shifts does so far less often
PHASE = 0.2  # steps: the stable scale of the uniform error from where a count's interval starts
LEVELS, LEVEL_SHARE = 3, 0.01  # two levels alone may be a signal and its drop-outs


class Rounding(NamedTuple):
    """A ``step`` of 0 is none. The observation's scale is kept above ``least_scale`` by default."""

    step: float = 0.0
    least_scale: float = 0.0
    notes: tuple[str, ...] = ()


def find_rounding(y: Floats) -> Rounding:
    """No rounding is found if it is too fine to matter."""
    if len(y) < 3:
        return Rounding()
    ending = (
        " The parameters describe the value before rounding. `resolution=0` takes them as exact."
    )
    tally = Tally(y)
    if (step := _jittered_step(y)) > 2 * tally.step:
        note = (
            f"The values seem to be counts in steps of about {step:.3g}, so they are taken as "
            f"rounded to that, with an observation_scale of at least {PHASE * step:.3g}."
        )
        return Rounding(step, PHASE * step, (note + ending,))
    # The median change is about the noise's sd, and 1.4 times its median size.
    if not (tally.step and tally.matters(np.median(np.abs(np.diff(y))) / 1.4)):
        return Rounding()
    return Rounding(
        tally.step, 0.0, (f"The values count as rounded to steps of {tally.step:.6g}.{ending}",)
    )


def _jittered_step(y: Floats) -> float:
    """A step between levels that are not exact, as when a count is divided by a measured time."""
    sizes = np.abs(np.diff(y))
    guess = np.quantile(sizes, 1 - SWITCHES, method="lower")
    single = np.abs(sizes - guess) < 2 * JITTER * guess
    if single.mean() < SWITCHES or not (step := np.median(sizes[single])):
        return 0.0
    strays = np.abs(sizes / step - np.round(sizes / step))
    _, counts = np.unique(
        np.round((y - np.quantile(y, 0.5, method="lower")) / step), return_counts=True
    )
    enough = np.sum(counts >= max(LEVEL_SHARE * len(y), 2)) >= LEVELS
    return float(f"{step:.6g}") if enough and np.mean(strays < JITTER) >= ON_STEPS else 0.0
