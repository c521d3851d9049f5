"""Any of lepage's laws as an instance of SciPy's new distribution classes.

SciPy's searches and integrals reshape the points and drop those that are finished, and do the same
to the parameters. So that this works on a law with arrays of parameters, the one parameter that
SciPy sees is ``member``, which numbers their elements.
"""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import stats

from lepage.numerics.law import DiscreteLaw, Law
from lepage.numerics.types import Values

_NAMES = {  # ours, and SciPy's for a continuous law
    "pdf": "pdf",
    "logpdf": "logpdf",
    "cdf": "cdf",
    "logcdf": "logcdf",
    "sf": "ccdf",
    "logsf": "logccdf",
    "ppf": "icdf",
    "isf": "iccdf",
}


class _Members:
    """A law's methods as functions of ``member``."""

    def __init__(self, law: Any) -> None:
        self.law, self.shape = law, np.broadcast(*law.support(), law.mean()).shape
        self.size = math.prod(self.shape)

    def pick(self, values: Values, member: Values) -> Values:
        """From one value for each element, those of these members."""
        return np.broadcast_to(values, self.shape).ravel()[np.asarray(member, int)]

    def at(self, name: str) -> Callable[..., Values]:
        """A method that takes points. They are set in a table with a column for each member."""
        method = getattr(self.law, name)

        def at(_: Any, x: Values, member: Values) -> Values:
            if not self.shape:
                return method(x)
            x, member = np.broadcast_arrays(x, member)
            columns = member.astype(int).ravel()
            counts, rows = np.bincount(columns, minlength=1), np.empty_like(columns)
            rows[np.argsort(columns)] = np.arange(x.size) - (counts.cumsum() - counts).repeat(
                counts
            )
            table = np.full((counts.max(), self.size), np.nan)
            table[rows, columns] = x.ravel()
            values = method(table.reshape(-1, *self.shape)).reshape(table.shape)
            return values[rows, columns].reshape(x.shape)

        return at

    def moment(self, order: int, kind: str, member: Values) -> Values:
        """A moment that the law knows, or None for SciPy to work it out."""
        if (kind, order) == ("central", 2):
            return self.pick(self.law.var(), member)
        if kind == "raw" and (order == 1 or hasattr(self.law, "moment")):
            return self.pick(self.law.mean() if order == 1 else self.law.moment(order), member)
        return None


def to_scipy(law: Law) -> Any:
    """See ``Law.to_scipy``."""
    members = _Members(law)
    family = _on_whole_numbers(members) if isinstance(law, DiscreteLaw) else _on_the_line(members)
    body: dict[str, Any] = {
        "__repr__": lambda _: repr(law),
        "__str__": lambda _: repr(law),
        "__reduce__": lambda _: (to_scipy, (law,)),
    }
    if hasattr(law, "pmf") and not isinstance(law, DiscreteLaw):
        body |= {name: staticmethod(getattr(law, name)) for name in ("pmf", "logpmf")}
    distribution = type(type(law).__name__, (stats.make_distribution(family),), body)
    return distribution(member=np.arange(members.size).reshape(members.shape))


def _on_the_line(members: _Members) -> Any:
    """A law with a density, or with atoms off the whole numbers, for which SciPy has no class."""
    law, pick = members.law, members.pick
    body: dict[str, Any] = {
        new: members.at(old) for old, new in _NAMES.items() if hasattr(law, old)
    }
    for name in ("mode", "entropy"):
        if own := getattr(law, name, None):
            body[name] = lambda _, member, own=own: pick(own(), member)
    low, high = law.support()
    if not hasattr(law, "pdf"):
        low = np.nextafter(low, -np.inf)  # SciPy takes the cdf to be 0 at the lower end
    ends = [lambda member, end=end, **_: pick(end, member) for end in (low, high)]
    body |= {
        "__make_distribution_version__": "1.16.0",
        "parameters": {"member": (-1, members.size)},
        "support": {"endpoints": ends, "inclusive": (True, True)},
        "sample": lambda _, shape, rng, member: np.asarray(law.rvs(shape, rng)),
        "moment": staticmethod(members.moment),
    }
    return type(type(law).__name__, (), body)()


def _on_whole_numbers(members: _Members) -> Any:
    """SciPy makes its new discrete classes only from its old ones."""
    law, pick = members.law, members.pick
    names = [name.replace("pdf", "pmf") for name in _NAMES]
    numbering = SimpleNamespace(name="member", endpoints=(0, members.size), inclusive=(True, False))
    body = {f"_{name}": members.at(name) for name in names} | {
        "_shape_info": lambda _: [numbering],
        "_get_support": lambda _, member: [pick(end, member) for end in law.support()],
        "_rvs": lambda _, member, size, random_state: np.asarray(law.rvs(size, random_state)),
        "_stats": lambda _, member: (pick(law.mean(), member), pick(law.var(), member), None, None),
    }
    return type(type(law).__name__, (stats.rv_discrete,), body)(shapes="member")
