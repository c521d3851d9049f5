"""Lines that fit most of the rows, whatever the others do.

Many small subsets are each concentrated on the rows that they fit best, as in the FAST-LTS of
Rousseeuw and Van Driessen (2006). Two departures. Random subsets are seldom clean with many
regressors, so others leave out the rows near a chosen one, and with them any cluster that it is
in. And a tight cluster can win on any measure of fit, so several distinct lines are kept.
"""

from typing import Any, NamedTuple

import numpy as np

from lepage.models.regression.linear import Linear
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Bools, Floats

SEED = 1984  # the search has a stream of its own, so that it changes no user's draws
SAMPLE, ROWS_EACH = 240, 10  # rows that are searched: at least so many, and so many a coefficient
MAX_COEFFICIENTS = 120  # the search's cost grows as the cube of this
SHARE = 0.42  # of the rows that a subset keeps: a sample of a bare majority can be a minority
ANCHORS, RANDOM = 12, 20  # subsets of each kind, for each unit of effort
KEPT, OVERLAP = 3, 0.55  # lines, and the share of a better one's rows that makes one its twin
CUT = 2.7  # standard deviations within which a row belongs to a line
CUT_SD = 0.972  # of a standard normal law that is cut there
CORE_SD = 0.45  # the same for the rows that a subset keeps, which are 42% to 80% of the good ones


class Line(NamedTuple):
    """Coefficients, and the standard deviation and the share of the rows that lie near them."""

    coefficients: Floats
    sd: float
    share: float


def _fit(y: Floats, columns: Floats, kept: Bools) -> tuple[Floats, Floats]:
    """For each row of ``kept``: least squares on those rows, and all rows' squared residuals."""
    checkpoint()
    weighted = kept[:, None, :] * columns
    grams: Any = weighted @ columns.T
    diagonal = np.einsum("kjj->kj", grams)
    diagonal *= 1 + 1e-10  # a column that is 0 in the subset keeps the coefficient 0
    diagonal += 1e-10
    coefficients: Floats = np.linalg.solve(grams, (weighted @ y)[..., None])[..., 0]
    return coefficients, np.square(y - coefficients @ columns)


def _lowest(values: Floats, count: int) -> Bools:
    return values <= np.partition(values, count - 1, axis=1)[:, count - 1, None]


def _subsets(y: Floats, response: Floats, columns: Floats, effort: int, count: int) -> Bools:
    """The first subsets: the ``count`` lowest rows in each of many rankings, and random ones."""
    rng, (p, n) = np.random.default_rng(SEED), columns.shape
    rankings = [y, -y, np.abs(y), response, -response]
    if p > 1:
        points = np.vstack([columns, response])
        points -= np.median(points, axis=1, keepdims=True)
        spread = np.quantile(np.abs(points), 0.75, axis=1, keepdims=True)
        points = np.clip(points / np.where(spread > 0, spread, np.inf), -1e6, 1e6)
        squares = np.sum(points**2, axis=0)
        anchors = [np.argmax(squares), *rng.choice(n, min(ANCHORS * effort, n), replace=False)]
        distances = squares - 2 * points[:, anchors].T @ points
        rankings += [squares, *-distances, *distances[1 : 1 + 3 * effort]]
    random = _lowest(rng.random((effort * (RANDOM if p > 1 else 2), n)), p + 1)
    return np.vstack([_lowest(np.array(rankings), count), random])


def trimmed_lines(linear: Linear, start: Floats, effort: int = 1) -> list[Line]:
    """Distinct lines, each near many rows. Where its rows do not decide, a line keeps ``start``."""
    even = linear.resampled()
    response, columns = even.y, even.columns
    p, n = columns.shape
    if not 0 < p <= MAX_COEFFICIENTS or n < p + 5:
        return []
    if n > (size := effort * max(SAMPLE, ROWS_EACH * p)):
        rows, n = np.random.default_rng(SEED).choice(n, size, replace=False), size
        response, columns = response[rows], columns[:, rows]
    y, count = response - start @ columns, p + 1 + int(SHARE * (n - p))
    kept = _subsets(y, response, columns, effort, count)
    for _ in range(1 + 2 * effort):
        squares = _fit(y, columns, kept)[1]
        kept = _lowest(squares, count)
    losses = np.sum(squares, axis=1, where=kept)
    chosen: list[tuple[int, float]] = []
    while len(chosen) < KEPT * effort and np.isfinite(losses).any():
        best = int(np.argmin(losses))
        chosen.append((best, losses[best]))
        losses[np.sum(kept & kept[best], axis=1) > OVERLAP * kept[best].sum()] = np.inf
    places, variances = map(np.array, zip(*chosen, strict=True))
    squares, variances = squares[places], variances / (count - p) / CORE_SD**2
    for _ in range(3 + 3 * effort):  # let each line take in the rows that it explains
        kept = (squares <= CUT**2 * variances[:, None]) | _lowest(squares, count)
        coefficients, squares = _fit(y, columns, kept)
        variances = np.sum(squares, axis=1, where=kept) / (kept.sum(axis=1) - p) / CUT_SD**2
    found = zip(start + coefficients, np.sqrt(variances), kept.mean(axis=1), strict=True)
    return [Line(*line) for line in found]
