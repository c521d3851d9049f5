"""The notes of a stable fit's summary."""

from typing import TYPE_CHECKING

import numpy as np

from lepage.models.regression import remarks
from lepage.models.risk import breach_note, percent
from lepage.models.stable_fit.estimate import NAMES

if TYPE_CHECKING:
    from lepage.models.stable_fit.result import StableFit

NEAR_ONE = 3.0  # standard errors from α = 1 within which the S1 location is unsteady


def notes_of(fit: "StableFit") -> list[str]:
    """What is wrong with the estimates, and then what the data say against the law."""
    return [note for note in (*_estimation(fit), _s1(fit), *_against(fit)) if note]


def _estimation(fit: "StableFit") -> list[str]:
    if (regression := fit.estimate.regression) is not None:
        return [*regression.notes, remarks.smallest_alpha(regression)]
    notes = remarks.boundaries({NAMES[name]: fit.params[name] for name in fit.pinned})
    if not fit.converged:
        notes.insert(0, remarks.STOPPED_SHORT)
    if fit.loglik == -np.inf:
        notes.append("Some values lie outside the fitted law's support; method='ml' avoids that.")
    return notes


def _s1(fit: "StableFit") -> str:
    if fit.sample.s1_offset is not None or "loc" in fit.sample.fixed:
        return ""
    if not abs(fit.law.alpha - 1) < NEAR_ONE * fit.stderr["alpha"]:
        return ""
    return (
        "α may be 1, where the S1 location is unbounded, so its estimate and standard error mean "
        "little. The law itself is not affected; the S0 location is steady."
    )


def _against(fit: "StableFit") -> list[str]:
    sample = fit.sample
    notes = [
        breach_note(f"{percent(p)} value at risk", count, sample.size, p)
        for p, count in zip(fit.risks, fit._breaches(fit._headline_risk[0], fit.tail), strict=True)
    ]
    regression = fit.estimate.regression
    if regression is None and "loc" not in sample.fixed:
        try:
            regression = sample.estimate("ml").regression
        except ValueError as error:
            return [f"Maximum likelihood refuses this sample: {error}.", *notes]
    if regression is None:
        return notes
    steps = np.diff(sample.values.to_numpy())
    if sample.weights is None and steps.min() < 0 < steps.max():  # it may be in time order
        notes.append(remarks.clustering(regression, "values"))
    advice = "to fit Student-t, use regress with noise='student-t'"
    return [remarks.ties(regression), remarks.student(regression, advice), *notes]
