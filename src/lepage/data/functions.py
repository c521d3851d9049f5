"""The functions that a formula knows: Formulaic's, NumPy's elementwise ones, and R's names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS, stateful_transform


@dataclass(frozen=True)
class Categories:
    """Values that stand for levels, whatever their type, and how those are to be coded."""

    values: Any
    contrasts: Any = None
    levels: Sequence[Any] | None = None
    spans_intercept: bool = True


def _categories(
    data: Any, contrasts: Any = None, *, levels: Any = None, spans_intercept: bool = True
) -> Categories:
    if isinstance(data, Categories):
        data, levels = data.values, data.levels if levels is None else levels
    return Categories(data, contrasts, levels, spans_intercept)


def _factor(data: Any, levels: Any = None) -> Categories:
    return _categories(data, levels=levels)


def _relevel(data: Any, ref: Any) -> Categories:
    return _categories(data, TRANSFORMS["Treatment"](ref))


def _log(x: Any, base: Any = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


def _lag(x: pd.Series, offset: int = 1, *, k: int | None = None) -> pd.Series:
    return x.shift(offset if k is None else k)


def _spline(basis: Any, spans_intercept: bool) -> pd.DataFrame:
    frame = pd.DataFrame(dict(basis))
    frame.attrs["spans_intercept"] = spans_intercept
    return frame


@stateful_transform
def _bs(x: Any, *args: Any, _state: Any, **options: Any) -> pd.DataFrame:
    if _state:  # a new row past the bounds is that row's fault alone
        options.setdefault("extrapolation", "na")
    basis = TRANSFORMS["bs"](x, *args, _state=_state, **options)
    return _spline(basis, basis.__formulaic_metadata__.spans_intercept)


def _cubic(name: str) -> Any:
    """Without constraints these bases add up to one, so an intercept replaces their first."""

    def basis(x: Any, *args: Any, _state: Any, **options: Any) -> pd.DataFrame:
        columns = TRANSFORMS[name](x, *args, _state=_state, **options)
        return _spline(columns, _state["constraints"] is None)

    return stateful_transform(basis)


@stateful_transform
def _ns(x: Any, df: int = 1, knots: Any = None, *, _state: Any) -> pd.DataFrame:
    """The span of R's natural spline: ``df`` columns, with knots at the quantiles."""
    if knots is None and not _state:
        knots = np.quantile(x, np.linspace(0, 1, df + 1)[1:-1])
    basis = list(TRANSFORMS["cr"](x, knots=knots, _state=_state).values())
    return _spline(dict(enumerate(basis[1:], 1)), False)


@stateful_transform
def _cut(x: Any, bins: Any, *args: Any, _state: Any, **options: Any) -> Any:
    if "edges" not in _state:
        _state["edges"] = pd.cut(x, bins, *args, **options, retbins=True)[1]
    return pd.cut(x, _state["edges"], *args, **options)


@stateful_transform
def _qcut(x: Any, q: Any, labels: Any = None, *, _state: Any, **options: Any) -> Any:
    if "edges" not in _state:
        _state["edges"] = pd.qcut(x, q, labels, **options, retbins=True)[1]
    return pd.cut(x, _state["edges"], labels=labels, include_lowest=True)


_ELEMENTWISE = {name: f for name, f in vars(np).items() if isinstance(f, np.ufunc) and f.nout == 1}
_SUMMARIES = ["mean", "median", "std", "var", "min", "max", "sum", "quantile", "percentile"]
_FROM_FORMULAIC = "center scale standardize poly hashed I Treatment Poly Sum Helmert Diff"
_CONTRASTS = "SAS", "custom", "diff", "helmert", "poly", "sum", "treatment"
_BARE = "exp exp2 expm1 log2 log10 log1p sqrt abs sign floor sin cos tan sinh cosh tanh"

# Nothing here reads a file, imports a module or calls a function by its name: a saved fit may
# use all of it. Each is elementwise, a lag, a summary (which is kept from the fit) or stateful.
FUNCTIONS: dict[str, Any] = {
    **{f"np.{name}": f for name, f in _ELEMENTWISE.items() if f.signature is None},
    **{f"np.{name}": getattr(np, name) for name in [*_SUMMARIES, "where", "clip", "round"]},
    **{f"np.nan{name}": getattr(np, f"nan{name}") for name in _SUMMARIES},
    **{name: getattr(np, name) for name in [*_BARE.split(), "mean", "median", "quantile"]},
    **{name: TRANSFORMS[name] for name in _FROM_FORMULAIC.split()},
    **{f"contr.{name}": getattr(TRANSFORMS["contr"], name) for name in _CONTRASTS},
    **{f.__name__: f for f in (min, max, len, round, int, float, str, bool)},
    **dict.fromkeys(["factor", "as.factor"], _factor),
    **dict.fromkeys(["is.na", "pd.isna", "pd.isnull"], pd.isna),
    **dict.fromkeys(["cut", "pd.cut"], _cut),
    **dict.fromkeys(["cr", "cs"], _cubic("cr")),
    "cc": _cubic("cc"),
    "bs": _bs,
    "ns": _ns,
    "C": _categories,
    "relevel": _relevel,
    "lag": _lag,
    "log": _log,
    "offset": TRANSFORMS["I"],
    "pd.qcut": _qcut,
    "pd.notna": pd.notna,
    "np.nan_to_num": np.nan_to_num,
    "exp10": lambda x: 10.0**x,
    "plogis": lambda x: 1 / (1 + np.exp(-x)),
    "qlogis": lambda p: np.log(p / (1 - p)),
    "as.numeric": lambda x: x.astype(float),
    "sd": lambda x: x.std(),
    "c": lambda *values: list(values),
    "ifelse": np.where,
    "pmin": np.minimum,
    "pmax": np.maximum,
    "atan": np.arctan,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "ceiling": np.ceil,
}
CONSTANTS: dict[str, Any] = {
    **{f"np.{name}": getattr(np, name) for name in ("pi", "e", "nan", "inf")},
    "pi": np.pi,
    "TRUE": True,
    "FALSE": False,
    "NA": np.nan,
    "Inf": np.inf,
}
KNOWN = FUNCTIONS | CONSTANTS

# These take a row's value from other rows, so they also take its being missing from them.
LAGS = {"lag", "shift", "diff", "pct_change", "rolling", "groupby", "ffill"}
# These say what a missing value means.
FILLS = {"fillna", "isna", "isnull", "notna", "notnull", "isnan", "is.na", "nan_to_num", "replace"}
FILLS |= {"combine_first", "interpolate", "bfill", "isfinite", "fmin", "fmax"}
CHOICES = {"where", "mask", "ifelse"}
# These answer NaN for a value that they do not cover, which the user means as missing.
RECODES = {"map", "apply", "cut", "qcut"}

# What a saved fit may ask of a column, under the same conditions as FUNCTIONS.
METHODS = {
    *LAGS - {"lag"},
    *_SUMMARIES,
    *("fillna", "isna", "isnull", "notna", "notnull", "replace", "combine_first", "where", "mask"),
    *("map", "astype", "abs", "clip", "round", "pow", "isin", "between", "iloc", "values"),
    *("str", "lower", "upper", "casefold", "title", "strip", "startswith", "endswith", "len"),
    *("dt", "year", "quarter", "month", "day", "days", "hour", "minute", "total_seconds"),
    *("weekday", "dayofweek", "day_of_week", "dayofyear", "day_of_year", "day_name", "month_name"),
}
