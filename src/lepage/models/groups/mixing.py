"""Whether the chains of the effects have converged, of which there may be many thousands."""

from typing import Any

import numpy as np
import pandas as pd

from lepage.inference.diagnostics import MAX_RHAT, MIN_ESS, diagnose
from lepage.models.groups.predictor import GroupedPredictor
from lepage.numerics.threads import blocks
from lepage.numerics.types import Floats

BATCHES = 10  # in a chain. Their means give a correlation time to within about a quarter
SUSPECT = 0.4  # share of the longest time allowed, from which an effect is looked at closely
SUSPECTS = 8  # the slowest; if they pass, so would the others
SLOWEST = 5  # the longest time allowed, in kept draws, where those are too few for the usual rule
USUAL_DRAWS = 1000  # in a chain; the noise of R-hat grows as they are fewer
TERMS = 1 << 17  # numbers at a time, which stay in the cache


def slow_effects(
    predictor: GroupedPredictor, names: list[str], thetas: Floats, with_levels: bool
) -> pd.DataFrame:
    """The ``ess`` and ``rhat`` of the slowest effects, and ``with_levels`` of fixed factors too.

    ``share`` is an ESS over the least allowed, and ``excess`` R-hat − 1 over the most allowed.
    """
    parts: list[Any] = [*(predictor.factors if with_levels else ()), *predictor.terms]
    first = parts[0].first if parts else predictor.scale_index
    own, (chains, draws, _) = thetas[..., first : predictor.scale_index], thetas.shape
    least, times = min(MIN_ESS, chains * draws / SLOWEST), np.zeros(own.shape[2])
    for some in blocks(len(times) if draws >= 2 * BATCHES else 0, TERMS // (chains * draws) + 64):
        times[some] = _correlation_times(own[..., some])
    slowest = np.argsort(-times)[:SUSPECTS]
    slowest = slowest[times[slowest] > SUSPECT * chains * draws / least]
    table = diagnose({_name(predictor, names, first + j): own[..., j] for j in slowest})
    most = (MAX_RHAT - 1) * max(USUAL_DRAWS / draws, 1)
    return table.assign(share=table["ess"] / least, excess=(table["rhat"] - 1) / most)


def _correlation_times(draws: Floats) -> Floats:
    """From the means of batches of (chain, draw, effect), and of the side on which each lies."""
    size = draws.shape[1] // BATCHES
    moves = draws[:, : size * BATCHES].reshape(-1, size, draws.shape[2])
    means = moves.mean(axis=1)
    moves = moves - means.mean(axis=0)
    squares, sides = (
        np.einsum("bde,bde->e", moves, moves),
        (moves > 0).sum(axis=1, dtype=np.int32) / size,
    )
    above = sides.mean(axis=0)
    with np.errstate(invalid="ignore"):  # for an effect that never moves
        by_side = sides.var(axis=0) / (above * (1 - above))
        return np.nan_to_num(
            size * np.fmax(means.var(axis=0) * len(means) * size / squares, by_side)
        )


def _name(predictor: GroupedPredictor, names: list[str], place: int) -> str:
    for term in predictor.terms:
        if term.first <= place < term.first + term.width:
            effect, slot = divmod(place - term.first, term.count + 1)
            level = term.levels[np.flatnonzero(term.fitted)[slot]]
            return f"{term.names[effect]} of {term.name} {level}"
    return names[place]
