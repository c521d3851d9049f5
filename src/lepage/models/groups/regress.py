"""From a design with groups or large factors to its fit.

``pose`` lays out θ, ``chains`` runs the compiled ``sweep``, and ``posterior`` collects the draws.
"""

from typing import Any

import numpy as np

from lepage.data.design import Design
from lepage.models.groups.confounding import check_identified
from lepage.models.groups.fit import GroupedFit
from lepage.models.groups.levels import maximum_likelihood
from lepage.models.groups.pose import pose_groups
from lepage.models.groups.posterior import posterior
from lepage.models.regression.pose import Assumptions
from lepage.noise.student_t import StudentT
from lepage.numerics.checks import check_choice

# Few studies have enough groups to estimate the df. Four is the usual choice for a robust fit: one
# odd group has almost no pull, and the law still has a variance.
EFFECTS = {"normal": 0.0, "student-t": 4.0}


def fit_groups(design: Design, assumed: Assumptions, method: Any, effects: Any) -> GroupedFit:
    """``regress``, for a design that is ready, by a ``Method``. The design is rescaled in place."""
    df = _degrees_of_freedom(effects)
    if design.groups and method.name != "bayes":
        raise ValueError(
            f"`method={method.name!r}` cannot fit group effects such as those of "
            f"{design.groups[0].name!r}; use `method='bayes'`, or a fixed factor"
        )
    posed = pose_groups(design, assumed, df)
    method.check(posed.shared)
    _ = posed.shared.starts  # it names regressors that are collinear among themselves
    check_identified(posed.shared, posed.coded)
    if method.name == "ml":
        found = maximum_likelihood(posed)
    else:
        found = posterior(posed, method.draws, method.chains, method.rng)
    return GroupedFit._of(found, design.notes, dropped=design.dropped, design=design)


def _degrees_of_freedom(effects: Any) -> float:
    if not isinstance(effects, StudentT):
        return EFFECTS[check_choice("effects", effects, EFFECTS)]
    if np.ndim(effects.df) or np.any(effects.loc != 0) or np.any(effects.scale != 1):
        raise ValueError("a law in `effects=` gives only one df: its scale is estimated")
    return float(effects.df)
