"""``autoregress``: from the user's arguments to a fit, and the choice of order."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import counted
from lepage.data.design import MAX_COEFFICIENTS, Design
from lepage.data.observations import as_mapping
from lepage.inference.estimate import maximum_likelihood
from lepage.models.autoregression.fit import AutoregressionFit
from lepage.models.autoregression.lags import History, part_of
from lepage.models.regression.pose import Assumptions, pose
from lepage.models.regression.regress import Method
from lepage.numerics.checks import check_count
from lepage.numerics.progress import progress
from lepage.numerics.types import Seed

MAX_ORDER = 10  # that is tried by default
ROWS_PER_LAG = 15  # with fewer, the likelihood's spikes decide the order
SPARE_ROWS = 5  # beyond one for each coefficient: the noise has up to three parameters


def autoregress(
    y: Any,
    order: int | Sequence[int] | None = None,
    *,
    exog: Any = None,
    max_order: int | None = None,
    method: str = "bayes",
    noise: Any = "stable",
    censored: Any = "auto",
    resolution: float | str = "auto",
    fixed: Mapping[str, float] | None = None,
    priors: Mapping[str, Any] | None = None,
    draws: int = 1000,
    chains: int = 4,
    rng: Seed = None,
    **options: Any,
) -> AutoregressionFit:
    """Autoregression with heavy-tailed noise: yₜ = c + Σ φⱼ·yₜ₋ⱼ + xₜb + scale·εₜ.

    The likelihood is conditional on the first values, and stationarity is not imposed. The
    coefficients are called ``Intercept``, ``lag1``, ``lag2``, ..., and then as the regressors.

    Parameters
    ----------
    y
        The series. An index of dates puts it in order, and is continued by forecasts. No lag spans
        a missing value or a gap in the dates; weekends and market holidays are no gaps.
    order
        The number of lags, or a list of them such as ``[1, 12]``. By default it is chosen from 0 to
        ``max_order``: see ``AutoregressionFit.orders``.
    exog
        Regressors, with a row for each row of ``y``. Rows after the last value of ``y`` serve
        forecasts.
    max_order
        By default 10, or less for a short series.
    method, noise, censored, resolution, fixed, priors, draws, chains, rng, options
        As for ``regress``.
    """
    fixed, priors = as_mapping(fixed, "fixed"), as_mapping(priors, "priors")
    how = Method(method, draws, chains, rng, options)
    assumed = how.suited(Assumptions(noise, "S0", fixed, priors, censored, resolution))
    if assumed.columns:
        raise ValueError("`censored=` takes numbers here; for limits that vary, use regress")
    history, orders = History.read(y, exog), None
    if order is None:
        if named := [name for name in fixed | priors if re.fullmatch(r"lag\d+", str(name))]:
            raise ValueError(f"give the order, since fixed or priors names {named[0]!r}")
        orders = _score_orders(history, max_order, replace(assumed, priors=None))
        order = int(orders["probability"].argmax())
    elif max_order is not None:
        raise ValueError("give order or max_order, not both")
    lags = _read_lags(order)
    found, series = how.run(pose(design := _design(history, lags), assumed))
    own = {"history": history, "lags": lags, "orders": orders, "assumed": assumed}
    return AutoregressionFit._of(
        found,
        history.notes,
        dropped=design.dropped,
        design=design,
        series=series,
        splits=False,
        **own,
    )


def _read_lags(order: Any) -> tuple[int, ...]:
    if not np.ndim(order):
        return tuple(range(1, check_count("order", order, 0, MAX_COEFFICIENTS) + 1))
    return tuple(sorted({check_count("a lag", lag, 1, MAX_COEFFICIENTS) for lag in order}))


def _design(history: History, lags: tuple[int, ...]) -> Design:
    design = history.design(lags)
    if len(design.y) < (needed := len(design.names) + SPARE_ROWS):
        raise ValueError(
            f"the series is too short: it has {counted(history.series.count(), 'value')}, and "
            f"{counted(len(design.y), 'complete row')} at order {max(lags, default=0):,}, where "
            f"{needed:,} are needed"
        )
    return design


def _score_orders(history: History, max_order: int | None, assumed: Assumptions) -> pd.DataFrame:
    """The table of ``AutoregressionFit.orders``.

    BIC charges log n for a lag, which assumes that its variance falls like 1/n. Heavy tails make
    it fall faster, so BIC takes too many. Laplace's approximation charges the measured variance.
    """
    if max_order is None:
        max_order = min(MAX_ORDER, history.series.count() // ROWS_PER_LAG)
        # Each missing value costs a row for every lag.
        while max_order and len(history.design(_read_lags(max_order)).y) < max(
            history.series.count() / 2, ROWS_PER_LAG * (max_order - 1)
        ):
            max_order -= 1
    max_order = check_count("max_order", max_order, 0, MAX_COEFFICIENTS)
    design, rows = _design(history, _read_lags(max_order)), []
    with progress("Choosing the order", max_order + 1) as advance:
        for order in range(max_order + 1):
            kept = np.r_[: order + 1, max_order + 1 : len(design.names)]
            try:
                found = maximum_likelihood(pose(part_of(design, slice(None), kept), assumed))
            except ValueError as error:
                raise ValueError(
                    f"no order can be chosen, since at order {order}, {error}"
                ) from None
            assert found.maximum is not None
            problem = found.problem
            assumed = replace(assumed, recording=problem.recording)  # so that likelihoods compare
            free = (problem.free >= 1) & (problem.free <= order)
            root = found.maximum.root[free] * problem.parameters.factor[1 : order + 1, None]
            loglik = problem.pointwise(found.theta[None]).sum()
            # Each lag has prior density 1/2, as if uniform on (−1, 1).
            volume = np.linalg.slogdet(root @ root.T * math.pi / 2)[1] / 2
            rows.append((loglik, loglik + volume))
            advance(1)
    loglik, evidence = np.transpose(rows)
    table = {"loglik": loglik, "probability": np.exp(evidence - np.logaddexp.reduce(evidence))}
    return pd.DataFrame(table).rename_axis("order")
