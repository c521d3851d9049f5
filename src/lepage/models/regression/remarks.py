"""The notes that only a regression has. Each gives a sentence or two, or nothing."""

import math
import re

import numpy as np
import pandas as pd

from lepage.data import oddities
from lepage.data.columns import row_name
from lepage.data.design import Design
from lepage.inference.estimate import Estimate
from lepage.inference.remarks import SAMPLE, rank_correlation
from lepage.models.regression.predictor import CENTRE_IT, LinearPredictor
from lepage.models.residuals import by_weight, standardised
from lepage.noise.family import PEAK
from lepage.numerics.types import Bools

GROWS = 0.15, 4.0  # the least rank correlation of a residual's size with its centre, and in errors
LOGGED = re.compile(r"(np\.)?log\w*\(")
PEAKED, ON_LINE = 0.55, 0.15  # a tail's power, and a share of the rows, that mark a spike
NAMED = 12  # rows that a note lists


def minority(index: pd.Index, rows: Bools) -> str:
    """That the data hold two answers."""
    places = np.flatnonzero(rows)
    names = [row_name(index, place).removeprefix("row ") for place in places[:NAMED]]
    more = f" and {len(places) - NAMED:,} more" if len(places) > NAMED else ""
    return (
        f"TWO ANSWERS: a minority of {len(places):,} of the {len(rows):,} rows decides this fit "
        f"(rows {', '.join(names)}{more}), and the others follow a different line. No row was "
        "dropped. The fit without that minority is shown too; decide whether those rows belong."
    )


def uncentred(found: Estimate) -> str:
    """Whether the scale is reported at regressors so far from the data that it says nothing."""
    linear = found.problem.predictor
    if not isinstance(linear, LinearPredictor) or not linear.scale_names:
        return ""
    slopes = slice(linear.p, len(linear.centres))
    if np.abs(linear.centres[slopes]) @ found.stderr.to_numpy()[slopes] < 1:
        return ""
    return f"{linear.uncentred()}, so it says little; {CENTRE_IT}."


def growing_spread(found: Estimate, design: Design) -> str:
    """Whether the residuals' sizes follow the centre, under a model of one scale for all rows."""
    problem = found.problem
    if problem.predictor.varying or problem.n < 20:
        return ""
    rows = by_weight(problem)
    rows = rows[:: len(rows) // SAMPLE + 1]
    centres = problem.locate(found.theta[None])[0][0, rows]
    correlation = rank_correlation(centres, np.abs(standardised(problem, found.theta, rows)))
    if abs(correlation) < max(GROWS[0], GROWS[1] / math.sqrt(len(np.unique(rows)))):
        return ""
    cure = "model it"
    if terms := [term for term in design.terms if term not in ("1", "Intercept")]:
        cure = f"write `scale={'~ ' + ' + '.join(terms)!r}`"
    if correlation > 0 and problem.response.min() > 0 and not LOGGED.match(problem.name):
        cure += f", or fit the logarithm of {problem.name!r}"
    return (
        f"The spread {'grows' if correlation > 0 else 'shrinks'} with the centre (rank correlation "
        f"{correlation:.2f}). One scale for all rows takes that for heavy tails, and misjudges the "
        f"intervals of new values; {cure}."
    )


def exact_rows(found: Estimate) -> str:
    """Whether many rounded rows lie on the line itself, in a peak that the others hardly move."""
    problem = found.problem
    if not problem.recording.rounded or problem.tail_power(found.theta) > PEAKED:
        return ""
    rows, peak = problem.observed, problem.frame(found.theta)[PEAK]
    residuals, scales = problem.residuals(found.theta)
    on_line = (np.abs(residuals - peak * scales) < rows.widths / 2) & np.isfinite(rows.widths)
    if (share := np.average(on_line, weights=rows.counts)) < ON_LINE:
        return ""
    return (
        f"{share:.0%} of the rows lie on the fitted line, to within their rounding. The "
        "coefficients and their errors describe those rows, and say little of the others. For "
        "effects on the mean, use `noise='normal'`."
    )


def fill_values(found: Estimate, design: Design) -> list[str]:
    """Whether a value such as −9999 stands far from all others in its column."""
    problem = found.problem
    response = pd.Series(problem.response.round(6), problem.index, name=problem.name)
    others = [] if design.variables is None else oddities.fill_values(design.variables)
    return [*oddities.fill_values(response.to_frame()), *others]


def is_timed(design: Design) -> bool:
    """Whether the rows are in the order of their dates."""
    dates = [design.index] if isinstance(design.index, pd.DatetimeIndex | pd.PeriodIndex) else []
    if design.variables is not None:
        columns = design.variables.select_dtypes(["datetime", "datetimetz"])
        dates += [column for _, column in columns.items()]
    return any(times.is_monotonic_increasing for times in dates)
