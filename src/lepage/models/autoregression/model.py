"""``autoregress``: from the user's arguments to a fit."""

from collections.abc import Mapping, Sequence
from typing import Any

from lepage.data.observations import as_mapping
from lepage.inference.estimate import CHAINS, DRAWS
from lepage.models.autoregression.choice import choose
from lepage.models.autoregression.fit import AutoregressionFit
from lepage.models.autoregression.history import History
from lepage.models.autoregression.options import Options
from lepage.models.autoregression.pose import run
from lepage.models.regression.pose import Assumptions
from lepage.models.regression.regress import Method
from lepage.numerics.types import Seed


def autoregress(
    y: Any,
    order: int | Sequence[int] | None = None,
    *,
    exog: Any = None,
    max_order: int | None = None,
    volatility: str = "auto",
    season: int | str | None = "auto",
    difference: int | Sequence[int] | str | None = "auto",
    moving_average: int | Sequence[int] | str | None = "auto",
    log: bool | str = "auto",
    method: str = "bayes",
    noise: Any = "auto",
    censored: Any = "auto",
    resolution: float | str = "auto",
    fixed: Mapping[str, float] | None = None,
    priors: Mapping[str, Any] | None = None,
    draws: int = DRAWS,
    chains: int = CHAINS,
    rng: Seed = None,
    **options: Any,
) -> AutoregressionFit:
    """A model of a series with heavy-tailed noise: yₜ = c + Σ φⱼ·yₜ₋ⱼ + xₜb + scaleₜ·εₜ.

    Whatever is ``"auto"`` is chosen by evidence, and the summary says what was. The likelihood is
    conditional on the first values, and stationarity is not imposed. The coefficients are called
    ``Intercept``, ``lag1``, ``lag2``, ..., and then as the regressors.

    Parameters
    ----------
    y
        The series. An index of dates puts it in order, and is continued by forecasts. No lag spans
        a missing value or a gap in the dates; weekends and market holidays are no gaps.
    order
        The number of lags, or a list of them such as ``[1, 12]``. By default it is chosen from 0 to
        ``max_order``: see ``AutoregressionFit.orders``. If it is given, they are lags of y
        itself: no season, difference, moving average or logarithm is chosen.
    exog
        Regressors, with a row for each row of ``y``. Rows after the last value of ``y`` serve
        forecasts. They are differenced as ``y`` is.
    max_order
        By default 10, or less for a short series.
    volatility
        How the scale moves: ``"constant"``, ``"score"`` (a slow and a fast part, with a bounded
        response to each residual) or ``"garch"`` (threshold GARCH with a power). ``"auto"``
        chooses between the first two.
    season
        The steps in a season, or None. By default the dates suggest periods to try.
    difference
        The number of ordinary differences, or the lags of all of them, such as ``[1, 12]``.
    moving_average
        The lags k of at most three factors 1 + θBᵏ on the noise, such as ``[1, 12]``, or None.
        Their coefficients are called ``ma1``, ``ma12``, ...
    log
        Whether to model the logarithm. Forecasts and densities are always of ``y`` itself.
    noise
        As for ``regress``; ``"auto"`` chooses among stable, skew-t and Student-t.
    method, censored, resolution, fixed, priors, draws, chains, rng, options
        As for ``regress``. With score volatility, ``"ml"`` is penalised by the default priors.
    """
    fixed, priors = as_mapping(fixed, "fixed"), as_mapping(priors, "priors")
    how = Method(method, draws, chains, rng, options)
    assumed = how.suited(Assumptions(noise, "S0", fixed, priors, censored, resolution))
    if assumed.columns:
        raise ValueError("`censored=` takes numbers here; for limits that vary, use regress")
    history = History.read(y, exog)
    given = Options.read(
        order, max_order, season, difference, moving_average, log, volatility, assumed
    )
    given = given.settled(method, history.exog.shape[1] > 0)
    model, orders, chosen = choose(history, given)
    found, series = run(model.pose(design := model.design(history)), how)
    return AutoregressionFit.made(
        found, design, history, model, series=series, orders=orders, chosen=chosen, options=given
    )
