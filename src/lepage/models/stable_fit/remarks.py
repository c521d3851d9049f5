"""The notes of a stable fit's summary."""

import numpy as np

from lepage.inference import remarks
from lepage.models.regression.fit import RegressionFit
from lepage.models.regression.remarks import fill_values, is_timed, minority
from lepage.models.residuals import clustering
from lepage.models.stable_fit.estimate import Sample

NEAR_ONE = 3.0  # standard errors from α = 1 within which the S1 location is unsteady
OUTSIDE = "Some values lie outside the fitted law's support; `method='ml'` avoids that."


def two_answers(fit: RegressionFit) -> list[str]:
    """Whether a minority of the values decides the fit."""
    return [] if fit._minority is None else [minority(fit.problem.index, fit._minority)]


def of_estimate(fit: RegressionFit) -> list[str]:
    """How the values entered, and where the intervals come from."""
    found = fit.estimate
    return [*remarks.recorded(fit.problem), remarks.backed(found), *remarks.pressed(found)]


def unsteady(alpha: float, stderr: float) -> str:
    """Whether a free S1 location says nothing."""
    if not abs(alpha - 1) < NEAR_ONE * stderr:
        return ""
    return (
        "α may be 1, where the S1 location is unbounded, so its estimate and standard error mean "
        "little. The law itself is not affected; the S0 location is steady."
    )


def against(sample: Sample, fit: RegressionFit | None) -> list[str]:
    """What the values say against the law. A quick estimate is judged by the likelihood's."""
    try:
        fit = fit or sample.estimate("ml").regression
    except ValueError as error:
        return [f"Maximum likelihood refuses this sample: {error}."]
    if fit is None:
        return []
    advice = "to fit it, use regress with noise={!r}"
    notes = [*fill_values(fit.estimate, fit.design), *remarks.better_families(fit.estimate, advice)]
    steps = np.diff(sample.values.to_numpy())
    if sample.weights is None and steps.min() < 0 < steps.max():  # they are not sorted
        notes.append(clustering(fit.estimate, is_timed(fit.design), "values"))
    return notes
