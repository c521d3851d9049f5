"""Compare the diversity of samples at equal size or at equal coverage."""

from collections.abc import Hashable
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from lepage.data.columns import listing
from lepage.models.diversity.curves import Curves
from lepage.models.diversity.results import Diversity
from lepage.models.species.cutoff import filtering
from lepage.models.species.fit import fit_species
from lepage.models.species.report import doubts
from lepage.models.species.results import SpeciesFit
from lepage.models.species.samples import Samples, as_samples
from lepage.numerics.checks import check_number, check_range
from lepage.numerics.progress import progress
from lepage.partitions.counts import Counts
from lepage.partitions.tallies import MAX_DRAWS, whole_numbers

MAX_ORDER = 20  # by then a Hill number is all but the inverse share of the commonest species


def diversity(
    samples: Any,
    q: ArrayLike = (0, 1, 2),
    size: ArrayLike | None = None,
    coverage: ArrayLike | None = None,
    *,
    level: float = 0.95,
    **options: Any,
) -> Diversity:
    """Hill numbers, rarefied and extrapolated, with bands about the communities.

    Parameters
    ----------
    samples
        One sample or many, as for ``fit_species``, or a mapping from names to fits.
    q
        The orders, from 0 to 20: 0 is richness, 1 the exponential of Shannon's entropy, and 2
        the inverse of Simpson's index.
    size
        The numbers of draws, or of units. By default a curve from 1 to twice each sample's size.
    coverage
        The coverages at which to compare, in place of sizes.
    level
        The probability of the bands.
    options
        Those of ``fit_species``.
    """
    if size is not None and coverage is not None:
        raise ValueError("give `size=` or `coverage=`, not both")
    orders = _listed("q", check_range("q", q, 0, MAX_ORDER, "[]"))
    if size is not None:
        size = _listed("size", whole_numbers("size", check_range("size", size, 1, MAX_DRAWS, "[]")))
    if coverage is not None:
        coverage = _listed("coverage", check_range("coverage", coverage, 0, 1))
    parts = samples if isinstance(samples, SpeciesFit) else as_samples(samples)
    if not isinstance(parts, Samples):
        parts = Samples(sample=parts)
    curves = _fit_curves(parts, level, options)
    about: dict[str, list[Hashable]] = {}
    for name, each in curves.items():
        for note in _remarks(each):
            about.setdefault(note, []).append(name)
    notes = [n if len(who) == len(curves) else f"{listing(who)}: {n}" for n, who in about.items()]
    return Diversity(
        n=sum(each.fit.n for each in curves.values() if isinstance(each, Curves)),
        params=pd.Series(dtype=float),
        notes=(*notes, *parts.notes),
        q=orders,
        size=size,
        coverage=coverage,
        level=level,
        _samples=curves,
    )


def compare_species(samples: Any, coverage: float | None = None, **options: Any) -> pd.DataFrame:
    """Compare the richness of communities at equal coverage, rather than at equal size.

    ``samples`` is as for ``fit_species``, which gets the ``options``, or maps names to fits. The
    default ``coverage`` is the highest that every sample reaches by doubling. A row holds the
    ``size`` at which its sample has that coverage, and the ``species`` expected there, with an
    interval about the community. It is ``diversity`` at order 0, with a row for each sample.
    """
    if not isinstance(parts := as_samples(samples), Samples):
        raise ValueError("a comparison needs several samples, such as a mapping from their names")
    return diversity(parts, q=0, **options).compare(coverage)


def _listed(name: str, values: Any) -> tuple[float, ...]:
    if not (listed := tuple(pd.unique(pd.Series(values, dtype=float)).tolist())):
        raise ValueError(f"{name} must hold at least one number")
    return listed


def _fit(part: Any, level: float, options: dict[str, Any]) -> Any:
    """The species that a filter kept are a community too, whose diversity can be compared."""
    if isinstance(sample := as_samples(part), Counts) and filtering(sample):
        options = options | {"singletons": True}
    return fit_species(sample, level=level, **options)


def _fit_curves(parts: Samples, level: float, options: dict[str, Any]) -> Samples:
    """Each sample's ``Curves``, or the error that says why it has none."""
    level, curves = check_number("level", level, 0, 1), Samples()
    curves.notes = parts.notes
    with progress("Fitting", len(parts)) as advance:
        for name, part in parts.items():
            try:
                fit = part if isinstance(part, SpeciesFit) else _fit(part, level, options)
                if not isinstance(fit, SpeciesFit):
                    raise ValueError("this is a table of several samples, not one sample")
                curves[name] = Curves(fit, level)
            except ValueError as error:
                curves[name] = error
            advance(1)
    kinds = {each.counts.units is None for each in curves.values() if isinstance(each, Curves)}
    if not kinds:
        raise ValueError(f"no sample can be fitted: {next(iter(curves.values()), 'none is given')}")
    if len(kinds) > 1:
        raise ValueError("incidence data cannot be compared with counts of draws")
    return curves


def _remarks(curves: Curves | ValueError) -> list[str]:
    if isinstance(curves, ValueError):
        return [f"No result: {curves}."]
    notes = [*doubts(curves.fit.counts), *curves.fit.notes, *curves.fit.counts.notes]
    if curves.units is not None:
        notes.append(
            "The intervals allow for the differences among a sample's units, or among the parts "
            "of its text. `clumping=False` takes the species and draws as independent."
        )
    return notes
