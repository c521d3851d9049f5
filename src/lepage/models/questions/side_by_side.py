"""Several fits as one table for a paper."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from lepage.inference.results import Fit
from lepage.inference.summary import show
from lepage.numerics.checks import check_count, check_number

PLAIN = 1e-5, 1e9  # sizes of the last digit that is shown, beyond which exponents read better


class TextTable(pd.DataFrame):
    """A frame of text, whose ``to_latex`` escapes it unless told otherwise."""

    @property
    def _constructor(self) -> "type[TextTable]":
        return TextTable

    def to_latex(self, buf: Any = None, **options: Any) -> Any:
        if "escape" in options:
            return super().to_latex(buf, **options)
        table = pd.DataFrame(self).map(_latex).rename(index=_latex, columns=_latex)
        return table.to_latex(buf, escape=False, **options)


# pandas' own escaping leaves < > |, which print as other signs, and a leading [ or *, which the
# line break before it would take for its own.
_SPECIAL = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {"[": "{[}", "]": "{]}", "*": "{*}"}
_NAMED = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater"}
_SPECIAL |= {sign: f"\\text{name}{{}}" for sign, name in (_NAMED | {"|": "bar"}).items()}


def _latex(cell: Any) -> Any:
    return show(cell).translate(str.maketrans(_SPECIAL)) if isinstance(cell, str) else cell  # type: ignore[arg-type]


def side_by_side(
    fits: Mapping[str, Fit], *, digits: int = 2, level: float | None = None
) -> pd.DataFrame:
    """A table of text with a column for each fit: "estimate (standard error)" for each parameter.

    Its ``to_latex()`` escapes the names. Estimates are rounded to ``digits`` significant digits of
    their errors. With a ``level``, intervals stand in place of the errors. A large factor takes
    one row, which counts its levels.
    """
    if not isinstance(fits, Mapping) or not fits:
        raise ValueError("side_by_side takes a mapping of names to fits, such as {'a': fit_a}")
    if wrong := [name for name, fit in fits.items() if not isinstance(fit, Fit)]:
        raise ValueError(f"{wrong[0]!r} is not a fit with standard errors")
    digits = check_count("digits", digits, 1, 15)
    cells, facts = {}, {}
    for label, fit in fits.items():
        table = fit.table(0.95 if level is None else check_number("level", level, 0, 1))
        levels = [name for factor in _parts(fit, "factors") for name in factor.names]
        table = table.drop(levels, errors="ignore")
        cells[label] = {name: _cell(row, digits, level) for name, row in table.iterrows()}
        facts[label] = _facts(fit)
    names = dict.fromkeys(name for column in cells.values() for name in column)
    order = sorted(names, key=lambda name: (str(name).startswith("noise_"), name == "noise_scale"))
    table = pd.concat([pd.DataFrame(cells).reindex(order), pd.DataFrame(facts)])
    return TextTable(table.fillna(""))


def _parts(fit: Any, kind: str) -> Any:
    """The large ``factors`` or the group ``terms``, of a fit that may have them."""
    return getattr(fit.problem.predictor, kind, ()) if hasattr(fit, "effects") else ()


def _facts(fit: Any) -> dict[str, str]:
    facts = {"Noise": fit.problem.family.name} if hasattr(fit, "problem") else {}
    facts["Rows"] = f"{fit.n:,}"
    facts |= {f"Levels of {one.name}": f"{len(one.levels):,}" for one in _parts(fit, "factors")}
    facts |= {f"Groups of {one.name}": f"{one.count:,}" for one in _parts(fit, "terms")}
    if hasattr(fit, "loglik"):
        grouped = _parts(fit, "terms")
        facts["Log-likelihood" + (", given the effects" if grouped else "")] = f"{fit.loglik:,.1f}"
    return facts | ({} if fit.converged else {"Warning": "NOT CONVERGED"})


def _cell(row: pd.Series, digits: int, level: float | None) -> str:
    if not 0 < (error := row["stderr"]) < math.inf:
        return f"{row['estimate']:.4g} ({'fixed' if error == 0 else 'boundary'})"
    last = math.floor(math.log10(float(f"{error:.{digits}g}"))) - digits + 1

    def rounded(value: float) -> str:
        value = round(float(value), -last) + 0.0
        if PLAIN[0] <= 10.0**last <= PLAIN[1]:
            return f"{value:,.{max(-last, 0)}f}"
        return f"{value:.{math.floor(math.log10(abs(value))) - last}e}" if value else "0"

    if level is None:
        return f"{rounded(row['estimate'])} ({rounded(error)})"
    return f"{rounded(row['estimate'])} ({rounded(row['low'])} to {rounded(row['high'])})"
