"""Posterior draws in ArviZ's format."""

import warnings
from typing import Any

import numpy as np

from lepage import __version__
from lepage.inference.results import Fit
from lepage.numerics.checks import MEMORY_LIMIT
from lepage.numerics.extras import require


def to_arviz(fit: Fit, max_terms: float = MEMORY_LIMIT / 8) -> Any:
    """An ``InferenceData`` under ArviZ 0.23, and a ``DataTree`` under ArviZ 1.

    The rows' log-likelihoods are left out if there are more than ``max_terms``, draws times rows.
    """
    if not fit.draws:
        raise ValueError("this fit has no posterior draws for ArviZ; use method='bayes'")
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # 0.23 advertises 1.0
        arviz = require("arviz", "arviz")
    terms = fit.n * next(iter(fit.draws.values())).size
    others = fit._arviz_groups() if terms <= max_terms else {}
    if terms > max_terms and type(fit)._arviz_groups is not Fit._arviz_groups:
        warnings.warn(
            f"the draws come without the rows' log-likelihoods, which would take "
            f"{8 * terms / 1e6:,.0f} MB; ArviZ needs those only for LOO",
            stacklevel=3,
        )
    groups = {
        group: {_variable_name(name): np.asarray(values) for name, values in variables.items()}
        for group, variables in {"posterior": fit.draws, **others}.items()
    }
    if arviz.__version__.startswith("0."):
        data = arviz.from_dict(**groups)
    else:
        data = arviz.from_dict(groups)
    data.posterior.attrs.update(inference_library="lepage", inference_library_version=__version__)
    return data


def _variable_name(name: str) -> str:
    """The name, unless it is a dimension's or has a slash, which netCDF takes for a path."""
    return f"{name}_" if name in ("chain", "draw") else str(name).replace("/", "∕")
