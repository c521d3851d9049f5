"""Forecasts of an autoregression.

Given the parameters, the value h steps ahead is a known centre plus Σ ψⱼ·εⱼ over j < h, where ψ is
the response to a unit shock. Paths are simulated; the risk comes from the law of that sum.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lepage.data.columns import counted, listing
from lepage.data.dates import next_dates
from lepage.data.design import complete_rows
from lepage.models.autoregression.lags import spread_out
from lepage.models.autoregression.sums import StableSums, StratifiedSums
from lepage.models.forecast import Forecast
from lepage.numerics.checks import check_count, check_memory, check_range
from lepage.numerics.types import Floats, Seed

if TYPE_CHECKING:
    from lepage.models.autoregression.fit import AutoregressionFit

DRAWS = 200  # of the parameters: their sampling error is 0.07 posterior deviations
MAX_STEPS = 10_000
PATHS = 10_000
STUDENT_VALUES, STUDENT_PATHS = 4_000_000, 400_000  # more, where the quantiles rest on them
LARGEST_RESPONSE = 1e100  # its square, and its product with a shock, must fit in a float
PARTICLES = 10_000  # that fill in missing values just before the forecast


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AutoregressionForecast(Forecast):
    """A forecast whose ``law`` at each step gives the quantiles, free of the paths' noise.

    With Student-t noise there is no such law, and the paths give them.
    """

    law: StableSums | None

    @cached_property
    def _quantiles(self) -> Callable[..., Floats]:
        assert self.law is not None
        return _Remembered(partial(_law_quantiles, self.law))

    def quantile(self, q: float | Sequence[float]) -> Any:
        if self.law is None:
            return super().quantile(q)
        levels = check_range("q", q, 0, 1)
        values = self._quantiles(*np.ravel(levels))
        table = pd.DataFrame(values, self.paths.index, np.ravel(levels), copy=True)
        return table if np.ndim(levels) else table[levels]


def _law_quantiles(law: StableSums, *levels: float) -> Floats:
    return law.ppf(np.array(levels)[:, None]).T


@dataclass(frozen=True, eq=False)
class _Remembered:
    """A function with its results so far. Unlike ``functools.cache``, it can be pickled."""

    function: Callable[..., Floats]
    results: dict[tuple[Any, ...], Floats] = field(default_factory=dict)

    def __call__(self, *arguments: Any) -> Floats:
        if arguments not in self.results:
            self.results[arguments] = self.function(*arguments)
        return self.results[arguments]


def forecast(
    fit: "AutoregressionFit", steps: int, exog: Any, paths: int | None, seed: Seed
) -> AutoregressionForecast:
    """See ``AutoregressionFit.forecast``."""
    steps, rng = check_count("steps", steps, 1, MAX_STEPS), np.random.default_rng(seed)
    problem, series, family = fit.problem, fit.history.series, fit.problem.family
    thetas = fit.estimate.sample(DRAWS)
    stable = family.as_stable(*problem.shapes(thetas))
    if paths is None:
        paths = max(PATHS, min(STUDENT_VALUES // steps, STUDENT_PATHS) if stable is None else 0)
    paths = check_count("paths", paths, 1)
    check_memory(f"{paths:,} paths of {steps:,} steps", 32.0 * max(paths, DRAWS) * steps)
    coefficients, drift = _split(fit, thetas, _future_exog(fit, exog, steps))
    scales = problem.values(thetas)[:, problem.scale_index]
    centres = _propagate(coefficients, drift, _last_values(fit, len(thetas), rng))
    response = _propagate(coefficients, np.eye(steps, 1) * np.ones(len(thetas)))
    if not (fine := np.isfinite(centres) & (np.abs(response) < LARGEST_RESPONSE)).all():
        raise ValueError(
            f"the forecast is explosive (the largest root is {fit.largest_root:.4f}) and overflows "
            f"after {counted(int(fine.all(axis=1).argmin()), 'step')}; ask for fewer, or model the "
            "series' changes or logarithm"
        )
    shocks = problem.law(thetas).rvs((steps, -(-paths // len(thetas)), len(thetas)), rng)
    values = _propagate(coefficients, shocks * scales) + centres[:, None]

    law = None if stable is None else StableSums.of(centres, response, scales, stable)
    sums = law or StratifiedSums(centres, response, scales, family, problem.shapes(thetas))
    notes = [*fit._convergence_notes(), *fit._stationarity_notes()]
    if series.iloc[len(series) - fit.order :].hasnans:
        notes.append(
            "Some of the last values are missing. The quantiles and the paths average over them; "
            "the expected shortfall takes them as more parameters."
        )
    return AutoregressionForecast(
        n=fit.n,
        params=fit.params,
        notes=tuple(notes),
        paths=pd.DataFrame(
            values.swapaxes(1, 2).reshape(steps, -1), next_dates(series.index, steps), copy=False
        ),
        history=series,
        tail_index=sums.powers(),
        shortfalls=_Remembered(sums.shortfalls),
        law=law,
    )


def _split(fit: "AutoregressionFit", thetas: Floats, exog: Floats) -> tuple[Floats, Floats]:
    """The coefficients (lag, draw), and the rest of the centre (time, draw) given ``exog``."""
    problem, end = fit.problem, 1 + len(fit.lags)
    values = problem.values(thetas)
    drift = (
        values[:, 0] + (problem.noise_loc or 0.0) + exog @ values[:, end : len(fit.design.names)].T
    )
    return spread_out(fit.lags, values[:, 1:end]).T, drift


@np.errstate(over="ignore", invalid="ignore")
def _propagate(coefficients: Floats, inputs: Floats, before: Floats | float = 0.0) -> Floats:
    """yₜ = Σ φⱼ·yₜ₋ⱼ + inputₜ along the first axis, after the values ``before``."""
    order, used = len(coefficients), np.flatnonzero(coefficients.any(axis=1))
    values = np.empty((order + len(inputs), *inputs.shape[1:]))
    values[:order], values[order:] = before, inputs
    for t in range(order, len(values)):
        for j in used:
            values[t] += coefficients[j] * values[t - 1 - j]
    return values[order:]


def _future_exog(fit: "AutoregressionFit", exog: Any, steps: int) -> Floats:
    """The regressors (step, regressor) from the argument, or else from the fit's own data."""
    own = fit.history.exog
    if not own.shape[1]:
        if exog is not None:
            raise ValueError("this fit has no regressors, so its forecast takes no exog")
        return np.empty((steps, 0))
    if exog is None:
        exog = own.iloc[len(fit.history.series) :]
    # A design on the regressors alone reads new rows as the fit's would, by name or by place.
    reader = complete_rows(pd.Series(dtype=float), {name: np.empty(0) for name in own})
    _, complete, columns, _ = reader.read(exog)
    if (known := int(np.argmin(np.append(complete, False)))) < steps:
        raise ValueError(
            f"a forecast of {counted(steps, 'step')} needs the values of {listing(own)} at those "
            f"times, and has them for {known:,}: give exog, or end the data with rows that have "
            "the regressors but no value"
        )
    return columns[1:, :steps].T


def _last_values(fit: "AutoregressionFit", count: int, rng: np.random.Generator) -> Floats:
    """The values that the first step looks back on, (time, draw).

    Missing ones are drawn given their neighbours on both sides, by a particle filter at ``params``
    over the last few windows. Its own start, and missing regressors, take the nearest values.
    """
    series, order = fit.history.series, fit.order
    y = series.to_numpy()
    if not np.isnan(last := y[len(y) - order :]).any():
        return last[:, None]
    first = max(len(y) - 2 * order, order)
    exog = fit.history.exog.ffill().bfill().to_numpy()[first : len(y)]
    coefficients, drift = _split(fit, fit.estimate.theta[None], exog)
    law, scale = fit.problem.law(fit.estimate.theta), fit.params["noise_scale"]
    window = np.tile(series.ffill().to_numpy()[first - order : first, None], PARTICLES)
    for value, rest in zip(y[first:], drift, strict=True):
        centres = rest + coefficients[::-1, 0] @ window
        if np.isnan(value):
            value = centres + scale * law.rvs(PARTICLES, rng)
        else:
            log = np.maximum(law.logpdf((value - centres) / scale), -1e300)
            weights = np.exp(log - log.max())
            window = rng.choice(window, PARTICLES, p=weights / weights.sum(), axis=1)
        window = np.vstack([window[1:], np.broadcast_to(value, PARTICLES)])
    return window[:, :count]
