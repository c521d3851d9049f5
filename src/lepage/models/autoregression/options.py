"""What the user has settled, and what is left to choose."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lepage.data.design import INTERCEPT, MAX_COEFFICIENTS
from lepage.inference.parameters import names_in
from lepage.models.autoregression.pose import CONSTANT, VOLATILITIES
from lepage.models.autoregression.serial import MAX_AVERAGES
from lepage.models.regression.pose import Assumptions
from lepage.noise.families import FAMILIES
from lepage.noise.family import SCALE
from lepage.numerics.checks import check_choice, check_count

AUTO = "auto"
LONGEST = 10_000  # of a season, or any other lag


def is_auto(option: Any) -> bool:
    return isinstance(option, str) and option == AUTO


def _lags(name: str, given: Any) -> tuple[int, ...]:
    return tuple(sorted(check_count(f"a lag in `{name}=`", lag, 1, LONGEST) for lag in given))


def read_order(order: Any, name: str = "order") -> tuple[int, ...]:
    """A list of lags, or all up to a number."""
    if np.ndim(order):
        return tuple(dict.fromkeys(_lags(name, order)))
    return tuple(range(1, check_count(name, order, 0, MAX_COEFFICIENTS) + 1))


@dataclass(frozen=True)
class Options:
    """None leaves a choice open, but for ``max_order``. A ``season`` of 0 is none."""

    lags: tuple[int, ...] | None
    max_order: int | None
    season: int | None
    differences: tuple[int, ...] | None
    ordinary: int | None  # the number of differences at lag 1, if only that is given
    averages: tuple[int, ...] | None
    log: bool | None
    volatility: str | None
    assumed: Assumptions

    @classmethod
    def read(
        cls,
        order: Any,
        max_order: Any,
        season: Any,
        difference: Any,
        moving_average: Any,
        log: Any,
        volatility: Any,
        assumed: Assumptions,
    ) -> "Options":
        """From the arguments of ``autoregress``."""
        if order is not None and max_order is not None:
            raise ValueError("give `order=` or `max_order=`, not both")
        differences = ordinary = averages = None
        if np.ndim(difference):
            differences = _lags("difference", difference)
        elif not is_auto(difference):
            ordinary = check_count("difference", 1 if difference is True else difference or 0, 0, 2)
            differences = None if ordinary else ()
        if not is_auto(moving_average):
            averages = (
                () if moving_average is None else read_order(moving_average, "moving_average")
            )
            if len(averages) > MAX_AVERAGES:
                raise ValueError(f"`moving_average=` takes at most {MAX_AVERAGES} lags")
        if not (is_auto(log) or isinstance(log, bool | np.bool_)):
            raise ValueError(f"`log=` must be 'auto', True or False, not {log!r}")
        check_choice("volatility", volatility, [AUTO, *VOLATILITIES])
        if isinstance(assumed.noise, str):
            check_choice("noise", assumed.noise, [AUTO, *FAMILIES])
        if not is_auto(season):
            season = check_count("season", season, 2, LONGEST) if season else 0
        return cls(
            None if order is None else read_order(order),
            None if max_order is None else check_count("max_order", max_order, 0, MAX_COEFFICIENTS),
            None if is_auto(season) else season,
            differences,
            ordinary,
            averages,
            None if is_auto(log) else bool(log),
            None if is_auto(volatility) else volatility,
            assumed,
        )

    def _closed(self, **values: Any) -> "Options":
        """With these values for the choices that are still open."""
        if self.ordinary:
            values.pop("differences", None)
        return replace(self, **{k: v for k, v in values.items() if getattr(self, k) is None})

    def _noise(self, name: str) -> "Options":
        if not is_auto(self.assumed.noise):
            return self
        return replace(self, assumed=replace(self.assumed, noise=name))

    def settled(self, method: str, regressors: bool) -> "Options":
        """Without each choice that would change the meaning of something that is given."""
        assumed, options = self.assumed, self
        named = [*map(str, assumed.fixed), *map(str, names_in(assumed.priors))]
        for name in named:
            if self.lags is None and re.fullmatch(r"lag\d+", name):
                raise ValueError(f"give the order, since fixed or priors names {name!r}")
            for family in FAMILIES.values():
                if name in [shape.name for shape in family.shapes]:
                    options = options._noise(family.name)
            for volatility, kind in VOLATILITIES.items():
                if name in [one.name for one in kind.parameters]:
                    options = options._closed(volatility=volatility)
        if self.lags is not None or INTERCEPT in named:
            options = options._closed(season=0, differences=(), averages=(), log=False)
        if method == "series":
            options = options._noise("stable")._closed(volatility=CONSTANT, averages=())
        if SCALE in named or not isinstance(assumed.noise, str):
            options = options._noise("stable")._closed(volatility=CONSTANT, log=False)
        limits = assumed.limits != (None, None)
        if limits or not (is_auto(assumed.resolution) or assumed.resolution == 0):
            if self.log:
                raise ValueError("`log=True` cannot be combined with `censored=` or `resolution=`")
            options = options._closed(log=False)
        return options._closed(log=False) if regressors else options
