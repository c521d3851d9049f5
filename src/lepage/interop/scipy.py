"""``levy_stable``: SciPy's stable distribution, on lepage's kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from lepage.numerics.types import Bools, Floats, Values
from lepage.stable import forms, tiles
from lepage.stable.contour import MIN_ALPHA
from lepage.stable.law import Stable
from lepage.stable.slopes import draws

__all__ = ["levy_stable"]

_FIXED = {  # the keywords of ``fit`` that fix each parameter
    "alpha": ("f0", "falpha", "fix_alpha"),
    "beta": ("f1", "fbeta", "fix_beta"),
    "loc": ("floc",),
    "scale": ("fscale",),
}


def _at_points(name: str) -> Callable[..., Values]:
    def method(
        self: "LevyStable",
        x: ArrayLike,
        alpha: ArrayLike,
        beta: ArrayLike,
        loc: ArrayLike = 0,
        scale: ArrayLike = 1,
    ) -> Values:
        return self._apply(lambda law: getattr(law, name)(x), alpha, beta, loc, scale)

    method.__name__, method.__doc__ = name, getattr(Stable, name).__doc__
    return method


def _at_probabilities(name: str) -> Callable[..., Values]:
    def method(
        self: "LevyStable",
        q: ArrayLike,
        alpha: ArrayLike,
        beta: ArrayLike,
        loc: ArrayLike = 0,
        scale: ArrayLike = 1,
    ) -> Values:
        p = np.where(np.greater_equal(q, 0) & np.less_equal(q, 1), q, np.nan)
        return self._apply(lambda law: getattr(law, name)(p), alpha, beta, loc, scale)

    method.__name__, method.__doc__ = name, getattr(Stable, name).__doc__
    return method


class LevyStable(type(stats.levy_stable)):  # type: ignore[misc]
    """The stable law, with the interface of ``scipy.stats.levy_stable``.

    ``parameterization`` is "S1" unless it is set to "S0", on this object or on a frozen law.
    SciPy's settings of method and tolerance are accepted and have no effect.
    """

    # The public methods are replaced, not only SciPy's hooks for the standard law: S1 at α = 1 is
    # no location-scale family, and the hooks would get each parameter spread over all points.
    pdf = _pdf = _at_points("pdf")
    logpdf = _logpdf = _at_points("logpdf")
    cdf = _cdf = _at_points("cdf")
    logcdf = _logcdf = _at_points("logcdf")
    sf = _sf = _at_points("sf")
    logsf = _logsf = _at_points("logsf")
    ppf = _ppf = _at_probabilities("ppf")
    isf = _isf = _at_probabilities("isf")

    def _apply(self, function: Callable[[Stable], Values], *parameters: ArrayLike) -> Values:
        """A function of the law, or ``badvalue`` where the parameters are not those of a law."""
        alpha, beta, loc, scale = given = [np.asarray(value, float) for value in parameters]
        valid: Bools = (
            super()._argcheck(alpha, beta) & np.isfinite(loc) & (scale > 0) & (scale < np.inf)
        )
        if valid.all():
            return function(Stable(alpha, beta, loc, scale, self._parameterization()))
        alpha, beta, loc, scale = (np.where(valid, value, 1.0) for value in given)
        values: Floats = function(Stable(alpha, beta, loc, scale, self._parameterization()))
        return np.where(valid, values, float(self.badvalue))[()]

    def _origin(self, alpha: Values, beta: Values, loc: Values, scale: Values) -> Values:
        """Where the standard law's 0 lies."""
        if self._parameterization() == "S0" or not np.any(alpha == 1):
            return loc
        with np.errstate(all="ignore"):
            return loc + np.where(
                (alpha == 1) & (scale > 0), forms.s0_minus_s1(1.0, beta, scale), 0
            )

    def freeze(self, *args: Any, **kwds: Any) -> Any:
        """The law with these parameters, in the present parameterization."""
        return self(*args, **kwds)

    def rvs(
        self,
        alpha: ArrayLike,
        beta: ArrayLike,
        loc: ArrayLike = 0,
        scale: ArrayLike = 1,
        size: Any = None,
        random_state: Any = None,
    ) -> Values:
        """Exact draws. They are not the ones that SciPy makes from the same seed."""
        origin = self._origin(*map(np.asarray, (alpha, beta, loc, scale)))
        return stats.rv_continuous.rvs(
            self, alpha, beta, origin, scale, size, random_state=random_state
        )

    def _rvs(self, alpha: Values, beta: Values, size: Any, random_state: Any) -> Values:
        seed = int.from_bytes(random_state.bytes(16))  # of a Generator or a RandomState
        return draws(alpha, beta, self._parameterization() == "S1", size, seed)

    def support(self, *args: Any, **kwds: Any) -> tuple[Values, Values]:
        """The whole line, or a half line if α < 1 and β = ±1."""
        shapes, loc, scale = self._parse_args(*args, **kwds)
        low, high = self._apply(Stable.support, *shapes, loc, scale)
        return low, high

    def _stats(self, alpha: Values, beta: Values) -> tuple[Values, ...]:
        law, normal = Stable(alpha, beta, 0, 1, self._parameterization()), alpha == 2
        return law.mean(), law.var(), np.where(normal, 0, np.nan), np.where(normal, 0, np.nan)

    def moment(self, order: int, *args: Any, **kwds: Any) -> Values:
        """E X^order: ±∞ where it diverges, and NaN where both tails make it so."""
        shapes, loc, scale = self._parse_args(*args, **kwds)
        return self._apply(lambda law: law.moment(order), *shapes, loc, scale)

    def entropy(self, *args: Any, **kwds: Any) -> Values:
        """The differential entropy, in nats."""
        shapes, loc, scale = self._parse_args(*args, **kwds)
        return self._apply(Stable.entropy, *shapes, loc, scale)

    def fit(self, data: Any, *args: Any, **kwds: Any) -> tuple[float, ...]:
        """α, β, the location and the scale by maximum likelihood, with SciPy's keywords.

        ``lepage.fit_stable`` finds them, and needs no guesses. SciPy's general search runs instead
        for censored data, for α below 0.3, and if ``optimizer`` or another ``method`` is given.
        """
        from lepage.inference.estimate import SmallAlphaError
        from lepage.models.stable_fit.model import fit_stable

        given = [(name, key) for name, keys in _FIXED.items() for key in keys if key in kwds]
        fixed = {name: kwds[key] for name, key in given if kwds[key] is not None}
        usual = {"loc", "scale", "method", *dict(given).values()}
        if (
            isinstance(data, stats.CensoredData)
            or len(args) > self.numargs
            or not usual.issuperset(kwds)
            or kwds.get("method", "mle").lower() != "mle"
            or fixed.get("alpha", 2) < tiles.MIN_ALPHA
        ):
            return super().fit(data, *args, **kwds)
        if not np.isfinite(data := np.asarray(data, float).ravel()).all():
            raise ValueError("the data contain values that are not finite")
        try:
            fit = fit_stable(
                data,
                parameterization=self._parameterization(),
                fixed=fixed,
                censored=False,
                resolution=0,
            )
        except SmallAlphaError:
            pass
        else:
            if fit.law.alpha > tiles.MIN_ALPHA or "alpha" in fixed:
                return tuple(fit.params.tolist())
        return super().fit(data, *args, **kwds)

    def _fitstart(self, data: Any) -> tuple[float, ...]:
        from lepage.stable.estimators import quantile_estimate

        values = data._uncensor() if isinstance(data, stats.CensoredData) else data
        law = quantile_estimate(values).to(self._parameterization())
        return law.alpha, law.beta, law.loc, law.scale

    # What SciPy's searches see: their range of α, and the location that standardises the data.

    def _argcheck(self, alpha: Values, beta: Values) -> Values:
        return super()._argcheck(alpha, beta) & (alpha >= MIN_ALPHA)

    def _unpack_loc_scale(self, theta: Any) -> tuple[Values, Values, Any]:
        loc, scale, shapes = super()._unpack_loc_scale(theta)
        return self._origin(shapes[0], shapes[1], loc, scale), scale, shapes


levy_stable = LevyStable(name="levy_stable", shapes="alpha, beta")
