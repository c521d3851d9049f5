"""The notes that only a grouped regression has."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtri

from lepage.data.columns import listing

ALL = 1 << 62  # draws
FEW_GROUPS = 5
ODD = 0.001  # chance that any of a term's normal effects lies as far out as one that is named
MAD = 0.6745  # of a standard normal law


def on_terms(fit: Any) -> Iterator[str]:
    """Whether a term has too few groups for its sd, or groups that its normal law cannot hold."""
    for term in fit.problem.predictor.terms:
        if term.count < FEW_GROUPS:
            yield (
                f"{term.name!r} has only {term.count} groups, which say little of their spread: "
                "that rests much on its prior. A fixed factor may serve better."
            )
        if term.df or term.count < FEW_GROUPS:
            continue
        table = fit.effects(term.name)
        effects, errors = table[term.names], table[[f"{name}_stderr" for name in term.names]]
        distances = (effects - effects.median()).abs()
        sds = np.hypot(distances.median().to_numpy() / MAD, errors.median().to_numpy())
        # The median of a few distances is itself uncertain.
        limit = -ndtri(ODD / 2 / effects.size) * (1 + 10 / term.count)
        if len(odd := table.index[(distances > limit * sds).any(axis=1)]):
            yield (
                f"Some levels of {term.name!r} lie far from the rest: {listing(odd)}. With normal "
                "effects they widen the sd and pull on the coefficients; consider "
                "`effects='student-t'`."
            )
