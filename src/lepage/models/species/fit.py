"""Fit a model of species to one sample or to many."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lepage.models.many import fit_many
from lepage.models.species.allowance import Allowance
from lepage.models.species.clumping import measure_clumping
from lepage.models.species.community import fit_community
from lepage.models.species.cutoff import SINGLETONS, cutoff, filtering
from lepage.models.species.generalized_gamma import GeneralizedGamma
from lepage.models.species.model import MAX_SAMPLE, PARTICLES, Model
from lepage.models.species.pitman_yor import DirichletModel, PitmanYorModel
from lepage.models.species.results import SpeciesFit
from lepage.models.species.samples import Samples, as_samples
from lepage.numerics.checks import check_choice, check_count, check_memory, check_number
from lepage.numerics.types import Floats, Seed
from lepage.partitions.counts import Counts
from lepage.partitions.tallies import whole_numbers

MODELS: dict[str, type[Model]] = {
    "generalized-gamma": GeneralizedGamma,
    "pitman-yor": PitmanYorModel,
    "dirichlet": DirichletModel,
}
LOOSE = 30.0  # a relative standard error that means a flat likelihood
NUDGE = 1e-5  # of the differences for the delta method, in standard errors


def fit_species(
    counts: Any,
    model: str = "generalized-gamma",
    method: str = "bayes",
    *,
    singletons: bool | None = None,
    clumping: bool = True,
    m: ArrayLike | None = None,
    level: float = 0.95,
    draws: int = 1000,
    chains: int = 4,
    rng: Seed = None,
) -> Any:
    """Fit a model of how species accumulate, to forecast what more sampling will find.

    Parameters
    ----------
    counts
        One sample: ``Counts``, or a sequence, Series or mapping of abundances, or a sequence of
        text labels. Or many: what ``read_counts`` returns, a table that it could read, or a
        mapping from names to samples.
    model
        ``"generalized-gamma"`` fits the rare species, and its intervals allow for model error.
        ``"pitman-yor"`` and ``"dirichlet"`` fit all species, and trust the model.
    method
        ``"bayes"`` puts the parameters' uncertainty in every interval; ``"ml"`` does not.
    singletons
        False leaves out the species seen once, as denoised data need. By default they are left
        out, with a note, if they are far fewer than any community would give. A sample that lacks
        other rare species too is refused. True takes the counts as they stand.
    clumping
        Whether the default model's forecast allows for the clumping that a text or a table of
        units shows. False takes the draws, or units, as independent and in no order.
    m
        The numbers of further draws, or units, that to forecast; by default n and 10n.
    level
        The probability of the summary's intervals.
    draws, chains, rng
        The shape and order of ``fit.draws``. Nothing else is random.

    Returns
    -------
    A ``SpeciesFit``. For many samples, a table with a row for each, and the message of any that
    failed under ``error``.
    """
    check_choice("model", model, MODELS)
    check_choice("method", method, ("bayes", "ml"))
    if singletons not in (None, True, False):
        raise ValueError(f"singletons must be True, False or None, not {singletons!r}")
    horizons = None if m is None else tuple(int(x) for x in whole_numbers("m", m).ravel())
    if horizons == ():
        raise ValueError("m must hold at least one number of draws")
    level = check_number("level", level, 0, 1)
    shape = check_count("chains", chains, 1), check_count("draws", draws, 1)
    check_memory("the draws", 32.0 * shape[0] * shape[1])
    sample = as_samples(counts)
    if isinstance(sample, Samples):
        options = {"model": model, "method": method, "singletons": singletons, "level": level}
        return fit_each(_row, sample, m=m, clumping=clumping, **options)

    check_count("the number of draws", sample.n, 1, MAX_SAMPLE)
    chosen, notes = _choose(sample, model, singletons)
    measured = None
    if method == "bayes":
        share, scale = chosen.posterior()
        particles = chosen.particles(share, scale, exact=False)
        if isinstance(chosen, GeneralizedGamma):
            if chosen.singletons:
                particles = Allowance(particles, fit_community(sample))
            if clumping and sample.blocks is not None:
                measured = measure_clumping(sample, sample.blocks > 0)
        values = particles.parameters()
        order = np.resize(np.random.default_rng(rng).permutation(PARTICLES), shape)
        sampled = {name: column[order] for name, column in values.items()}
        table = {name: _describe(name, column) for name, column in values.items()}
    else:
        best, table, remarks = _maximise(chosen)
        share, scale = np.repeat(best[:, None], PARTICLES, axis=1)
        particles, sampled = chosen.particles(share, scale, exact=True), {}
        notes += remarks
    estimates, rivals = pd.DataFrame(table), MODELS if sample.units is None else [model]
    return SpeciesFit(
        n=sample.n,
        params=estimates.iloc[0].rename(None),
        stderr=estimates.iloc[1].rename(None),
        draws=sampled,
        notes=tuple(notes),
        counts=sample,
        model=model,
        method=method,
        singletons=chosen.singletons,
        clumping=measured,
        loglik=float(
            chosen.log_likelihood(share.mean(keepdims=True), scale.mean(keepdims=True))[0]
        ),
        m=horizons or (sample.n, 10 * sample.n),
        level=level,
        _particles=particles,
        _title=chosen.title,
        _rivals={name: partial(fit_species, model=name, singletons=True) for name in rivals},
    )


def _row(counts: Any, **options: Any) -> dict[str, Any]:
    return fit_species(counts, **options).row()


def fit_each(task: Any, samples: Samples, **options: Any) -> pd.DataFrame:
    """``fit_many`` over the samples, keeping the notes on how they were read."""
    table = fit_many(task, samples, **options).rename_axis("sample")
    table.attrs["notes"] = samples.notes
    return table


def _choose(counts: Counts, model: str, singletons: bool | None) -> tuple[Model, list[str]]:
    """The model, with or without the singletons, and a note on that choice."""
    if counts.units is not None and model != "generalized-gamma":
        raise ValueError(f"`model={model!r}` is one of draws; incidence data need the default")
    if (sign := filtering(counts)) and not singletons:
        raise ValueError(
            f"the rare species seem to have been filtered out: {sign}. Richness, coverage and "
            "forecasts rest on the rare ones, so give the unfiltered counts. "
            "`singletons=True` takes these as they stand, to describe only the species kept"
        )
    f1, f2, f3 = counts.head(3)
    removed = counts.units is None and cutoff(counts, SINGLETONS) == 2
    found = f"{f1:,.0f} species were seen once, {f2:,.0f} twice and {f3:,.0f} three times"
    notes = []
    if sign:
        notes.append(
            "FILTERED: every figure is about the species that a filter kept, and not about the "
            f"whole community, which is richer and less well covered: {sign}."
        )
    elif removed:
        notes.append(f"The singletons seem to have been removed, as denoising does: {found}.")
    elif singletons is None and f1 == 0 and f2 > 0 and counts.units is None:
        notes.append("No species was seen once. If those were removed, give `singletons=False`.")
    elif any(each.units is None and cutoff(each) == 2 for each in counts.margins):
        notes.append(
            "The species seen once in the whole table seem to have been removed. Forecasts and "
            "richness leave out such species, and so are too low."
        )
    kept = not removed if singletons is None else bool(singletons)
    if not kept:
        if counts.units is not None:
            raise ValueError("`singletons=False` is for denoised draws, not for incidence data")
        if f1 == counts.k:
            raise ValueError("every species is a singleton, so nothing is left without them")
        notes.append(
            "The fit leaves out the singletons (f1) and estimates their number; the forecast is "
            "of species beyond those, and the totals include them."
        )
    return MODELS[model](counts, kept), notes


def _describe(name: str, values: Floats) -> tuple[float, float]:
    """The mean and standard deviation; where alpha may be very negative, their robust forms."""
    if name == "alpha" and values.min() < 0:
        low, middle, high = np.quantile(values, [0.1587, 0.5, 0.8413])
        return middle, (high - low) / 2
    return values.mean(), values.std()


def _maximise(model: Model) -> tuple[Floats, dict[str, tuple[float, float]], list[str]]:
    """The most likely share and scale, each parameter with its standard error, and notes."""
    if model.counts.k == model.counts.total:
        raise ValueError(
            "every species was seen once, so the likelihood has its maximum at infinity; "
            "`method='bayes'` gives a forecast"
        )
    share, scale, root = model.maximum()
    best, notes = np.array([share, scale]), []
    if not 0 < np.hypot(*root[1]) < LOOSE * scale:
        root = np.zeros((2, 2))
        notes.append(
            "The likelihood is flat or has no inner maximum, so the estimates are arbitrary and "
            "have no standard errors. Prefer `method='bayes'`."
        )
    elif model.share_name and share in (0, 1):
        notes.append(f"The estimate of {model.share_name} lies on its boundary, {share:g}.")
    points = best[:, None] + NUDGE * np.column_stack([np.zeros(2), root])
    table = {}
    for name, values in model.particles(points[0], points[1], exact=True).parameters().items():
        error = np.hypot(*(values[1:] - values[0])) / NUDGE
        further = values[0] * model.further_errors().get(name, 0) if error else np.nan
        table[name] = values[0], np.hypot(error, further)
    return best, table, notes
