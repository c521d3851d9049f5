"""The stable law as a PyMC distribution."""

from functools import partial
from typing import Any

import numpy as np

from lepage.numerics.checks import check_choice
from lepage.numerics.extras import require
from lepage.stable.contour import MIN_ALPHA
from lepage.stable.law import PARAMETERIZATIONS

require("pymc", extra="pymc")

from pymc.distributions.dist_math import (  # noqa: E402
    check_icdf_parameters,
    check_parameters,
)
from pymc.distributions.distribution import Continuous  # noqa: E402
from pymc.distributions.shape_utils import rv_size_is_none  # noqa: E402
from pytensor import tensor as pt  # noqa: E402

from lepage.interop.pytensor import StableRV, StableS1RV, Standard  # noqa: E402

__all__ = ["Stable"]


class Stable(Continuous):
    """The stable law: ``Stable(name, alpha, beta=0, loc=0, scale=1, parameterization="S0")``.

    The arguments after the name are those of ``lepage.Stable``, and may be variables of the model.
    The density and the cdf are differentiable in all four parameters, so NUTS samples them, also
    inside ``Censored``, ``Truncated`` and ``Mixture``.
    """

    rv_op = StableRV()

    @classmethod
    def dist(
        cls,
        alpha: Any,
        beta: Any = 0.0,
        loc: Any = 0.0,
        scale: Any = 1.0,
        parameterization: str = "S0",
        **keywords: Any,
    ) -> Any:
        """The distribution outside a model."""
        s1 = check_choice("parameterization", parameterization, PARAMETERIZATIONS) == "S1"
        alpha, beta, loc, scale = (_as_floats(value) for value in (alpha, beta, loc, scale))
        if s1:
            loc = loc + pt.switch(pt.eq(alpha, 1), 2 / np.pi * beta * scale * pt.log(scale), 0)
            return _StableS1.dist([alpha, beta, loc, scale], **keywords)
        return super().dist([alpha, beta, loc, scale], **keywords)

    def support_point(
        rv, size: Any, alpha: Any, beta: Any, loc: Any, scale: Any, s1: bool = False
    ) -> Any:
        """The S0 location, which lies in the bulk of the law."""
        if s1:
            loc = loc + pt.switch(pt.eq(alpha, 1), 0, beta * scale * pt.tan(np.pi / 2 * alpha))
        loc = pt.broadcast_arrays(loc, alpha, beta, scale)[0]
        return loc if rv_size_is_none(size) else pt.full(size, loc)

    def logp(value, alpha: Any, beta: Any, loc: Any, scale: Any, s1: bool = False) -> Any:
        """The log-density."""
        standard = _standard("log_density", _standardize(value, loc, scale), alpha, beta, s1)
        return _checked(standard - pt.log(scale), alpha, beta, scale)

    def logcdf(value, alpha: Any, beta: Any, loc: Any, scale: Any, s1: bool = False) -> Any:
        """log P(X ≤ value)."""
        standard = _standard("log_cdf", _standardize(value, loc, scale), alpha, beta, s1)
        return _checked(standard, alpha, beta, scale)

    def logccdf(value, alpha: Any, beta: Any, loc: Any, scale: Any, s1: bool = False) -> Any:
        """log P(X > value)."""
        standard = _standard("log_cdf", -_standardize(value, loc, scale), alpha, -beta, s1)
        return _checked(standard, alpha, beta, scale)

    def icdf(value, alpha: Any, beta: Any, loc: Any, scale: Any, s1: bool = False) -> Any:
        """The quantile."""
        standard = _standard("quantile", value, alpha, beta, s1)
        return _checked(loc + scale * standard, alpha, beta, scale, check_icdf_parameters)


class _StableS1(Continuous):
    """PyMC tells a law's methods nothing but its parameters, so S1 needs a class of its own."""

    rv_op = StableS1RV()
    support_point = partial(Stable.support_point, s1=True)
    logp = partial(Stable.logp, s1=True)
    logcdf = partial(Stable.logcdf, s1=True)
    logccdf = partial(Stable.logccdf, s1=True)
    icdf = partial(Stable.icdf, s1=True)


def _as_floats(value: Any) -> Any:
    tensor = pt.as_tensor_variable(value)
    return tensor if tensor.dtype == "float64" else tensor.astype("floatX")


def _standardize(x: Any, loc: Any, scale: Any) -> Any:
    """(x − loc)/scale. An infinite x, as an open end of an interval, has no say in a gradient."""
    infinite = pt.isinf(x)
    return pt.switch(infinite, x, (pt.switch(infinite, 0, x) - loc) / scale)


def _standard(name: str, x: Any, alpha: Any, beta: Any, s1: bool) -> Any:
    return Standard(name, s1)(x, alpha, beta)[0]


def _checked(result: Any, alpha: Any, beta: Any, scale: Any, check: Any = check_parameters) -> Any:
    conditions = alpha >= MIN_ALPHA, alpha <= 2, abs(beta) <= 1, scale > 0
    return check(result, *conditions, msg=f"{MIN_ALPHA} <= alpha <= 2, -1 <= beta <= 1, scale > 0")
