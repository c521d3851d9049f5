"""Where the particles go: which are kept, and which cells they draw."""

import math

from lepage.inference.particles import Classes
from lepage.models.statespace.cells import OCTAVES, Cells
from lepage.models.statespace.kalman import Clouds, Steps
from lepage.numerics.compile import lean_subroutine
from lepage.numerics.hints import brief
from lepage.numerics.types import Floats, Ints
from lepage.numerics.vectormath import exp, log

# Proposals, for each one from the prior, shared among the sources: at the size of the surprise,
# if every particle is surprised; at all sizes; and at all sizes for a source that is not yet seen.
FOCUS, DEFENSIVE, UNSEEN = 2.0, 0.1, 0.5
# The posterior of a jump's cell, by octave, from two octaves below the surprise.
NEAR = (0.12, 0.33, 0.33, 0.16, 0.06)
DEFENSIVE_OCTAVES = 14.0  # defensive proposals are even up to this octave, and thin out beyond
MOST_GAIN = 650.0  # in logarithms: enough to make up for the least weight that a float holds
SAMPLED = 64  # most particles whose surprise is measured
WIDTHS, SIDE = 48, 24  # classes by variance, and by distance on each side of the centre
LABELS = WIDTHS * 2 * SIDE


@lean_subroutine
def classify(classes: Classes, steps: Steps, clouds: Clouds, t: int, power: float) -> None:
    """Class the particles of cloud t by their width and by their distance from the best one.

    A particle that is w times as wide as the narrowest, and z of its own widths away, would spare
    the others a jump of z·w if the next observations fell on it. That gains it z^(1+α)·w^α, where
    α is the least tail ``power`` of the state's noises; a normal state would pay about exp(z²w²/2).
    """
    _, states, n = clouds.mean.shape
    skip = steps.lift.shape[1] - states
    width, distance = classes.gain, classes.priority  # both squared, the distance with its sign
    for i in range(n):
        width[i], distance[i] = 1.0, 0.0
    for k in range(states):
        noise, least = 0.0, math.inf
        for c in range(steps.loading.shape[2]):
            noise += steps.loading[t, skip + k, c] ** 2
        best, height = 0, 0.0
        for i in range(n):
            var = clouds.var[t, k, i] + noise
            least = min(least, var)
            if clouds.weight[t, i] > height * var:
                best, height = i, clouds.weight[t, i] / var
        centre = clouds.mean[t, k, best]
        for i in range(n if least > 0 else 0):
            var, gap = clouds.var[t, k, i] + noise, clouds.mean[t, k, i] - centre
            width[i] = max(width[i], var / least)
            square = gap * abs(gap) / var
            distance[i] = square if abs(square) > abs(distance[i]) else distance[i]
    for i in range(n):
        z = math.sqrt(min(abs(distance[i]), 1e300))
        log_z, log_w = log(max(z, 1.0)), log(width[i]) / 2
        ring = int(min(log_w / math.log(2), WIDTHS - 1))
        place = int(min(8 * z / (1 + z) + log_z, SIDE - 1))  # finest near the centre
        classes.label[i] = 2 * SIDE * ring + SIDE + (place if distance[i] > 0 else -1 - place)
        normal = max(z * z, 1.0) * width[i] / 2 - 0.5
        spared = power * (log_z + log_w) if power < math.inf else normal
        width[i] = exp(min(log_z + spared, MOST_GAIN))


@lean_subroutine
def measure_surprise(
    surprise: Floats, y: Floats, steps: Steps, clouds: Clouds, t: int, parent: Ints
) -> None:
    """log2 of the forecast error of evenly spaced parents, by row. NaN where it is ordinary."""
    brief()
    rows, sampled = surprise.shape
    for r in range(rows):
        noise = 0.0
        for c in range(steps.loading.shape[2]):
            noise += steps.loading[t, r, c] ** 2
        for s in range(sampled):
            i = parent[(2 * s + 1) * len(parent) // (2 * sampled)]
            error, var = y[r] - steps.offset[t, r], noise
            for k in range(clouds.mean.shape[1]):
                error -= steps.lift[t, r, k] * clouds.mean[t, k, i]
                var += steps.lift[t, r, k] ** 2 * clouds.var[t, k, i]
            surprise[r, s] = math.log2(abs(error)) if error**2 > 4 * var else math.nan


@lean_subroutine
def propose(
    mass: Floats,
    aim: Floats,
    surprise: Floats,
    y: Floats,
    steps: Steps,
    cells: Cells,
    t: int,
    j: int,
    sources: int,
) -> None:
    """The proposal ``mass`` of source j's cells: the prior, plus ``aim`` at each octave.

    Every source that could explain a surprise is tried at its size, so that each explanation has
    particles. Defensive proposals cover the jumps that only a later observation will reveal.
    """
    brief()
    rows, sampled = surprise.shape
    seen, lasting = 0, False
    for r in range(steps.loading.shape[1]):
        if steps.loading[t, r, j] != 0:
            seen += r < rows and not math.isnan(y[r])
            lasting |= r >= rows
    defensive = (DEFENSIVE if seen else UNSEEN * lasting) / (sources * DEFENSIVE_OCTAVES)
    for octave in range(OCTAVES):
        aim[octave] = defensive / (1 + (octave / DEFENSIVE_OCTAVES) ** 4)
    for r in range(rows):
        loading = abs(steps.loading[t, r, j])
        if lasting and not seen:  # a jump may come with another of its size
            for c in range(steps.loading.shape[2]):
                loading = max(loading, abs(steps.loading[t, r, c]))
        if loading == 0:
            continue
        shift, each = math.log2(loading) + 2, FOCUS / (sources * sampled * (seen or 4 * rows))
        for s in range(sampled):
            if not math.isnan(surprise[r, s]):
                low = math.floor(min(surprise[r, s] - shift, OCTAVES - len(NEAR)))
                for k in range(len(NEAR)):
                    aim[max(low + k, 0)] += each * NEAR[k]
    first = cells.start[j]
    for c in range(len(mass)):
        at = first + c
        mass[c] = cells.probability[at] + cells.share[at] * aim[cells.octave[at]]
