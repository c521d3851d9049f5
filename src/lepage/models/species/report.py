"""The summary of a species fit, with its doubts."""

import numpy as np

from lepage.inference.summary import Summary, show
from lepage.models.species.extrapolation import Extrapolation
from lepage.partitions.counts import Counts

CHECKED = 3  # the rare counts that decide a forecast
ALARM = 3.0  # Poisson standard deviations; fitting shrinks the gaps, so false alarms are rare
SINGLE = 0.9  # a share of singletons among the species, above which a sample says little
WORTH = 0.05  # the least share of a forecast, owed to clumping, that gets a note
TESTED = 50  # the farthest forecast of the hold-out experiment, in sample sizes


def summarise(fit: Extrapolation) -> Summary:
    """The summary of ``fit``."""
    counts, level = fit.counts, f"{100 * fit.level:g}%"
    size = "draws" if counts.units is None else "units"
    chao, (low, high) = (
        "Chao1" if counts.units is None else "Chao2",
        counts.chao_interval(fit.level),
    )
    facts = {
        size.capitalize(): counts.n,
        "Species seen": counts.k,
        "Seen once, twice": f"{counts[1]:,}, {counts[2]:,}",
        "Chance that the next is new": (
            f"{show(fit.discovery_probability())} (Good–Turing: {show(counts.good_turing())})"
        ),
        "Sample coverage": fit.coverage(),
        "Richness, lower bound": (
            f"{show(counts.chao1())} ({chao}; {level} interval {show(low)} to {show(high)})"
        ),
        "Richness, by the model": _richness(fit, level),
    }
    tables = {
        f"New species if this sample goes on for m {size}, with {level} intervals": fit.table(),
        "Parameters": fit.parameters(),
    }
    if fit.backtested is not None:
        tables["Back-test on subsamples, as shares of the species seen"] = fit.backtested.drop(
            columns=["n", "observed"]
        ).set_index("model")
    how = "Bayes" if fit.method == "bayes" else "maximum likelihood"
    return Summary(f"Species: {fit._title} model, {how}", facts, tables, remarks(fit))


def remarks(fit: Extrapolation) -> list[str]:
    """What a reader of the fit should know, the gravest first."""
    notes = [*_misfit(fit), *doubts(fit.counts), *_clumping(fit), *fit.notes, *fit.counts.notes]
    if fit.method == "ml":
        notes.append("These intervals take the parameters as known; `method='bayes'` does not.")
    if max(fit.m) > TESTED * fit.n:
        notes.append(f"Forecasts beyond {TESTED} times the sample's size have not been validated.")
    return notes


def doubts(counts: Counts) -> list[str]:
    """Signs that the numbers are not counts of draws."""
    notes = []
    if counts.units is None and counts[1] > SINGLE * counts.k:
        notes.append(
            "Nearly every species was seen only once, so the sample says little of the rest. If "
            "the rows are a list of species, presences or reads with duplicates removed, they are "
            "not draws, and the forecast means nothing."
        )
    if counts.units is None and counts.n == 100:
        notes.append(
            "The counts add up to 100. If they are percentages, they have lost the number of "
            "draws, and the forecast means nothing: give the raw counts."
        )
    return notes


def _clumping(fit: Extrapolation) -> list[str]:
    """What the allowance for clumping does to the forecast."""
    if fit.clumping is None:
        return []
    plain, clumped = (futures.mean(fit.n).mean() for futures in (fit._particles, fit._futures))
    if clumped - plain < max(WORTH * clumped, 0.5):
        return []
    return [
        "The forecast is of going on in the same order. It allows for clumping, for a change along "
        f"the way (seen with probability {fit.clumping.ordered:.2f}), and for the chance that "
        "something quite different comes next. Doubling the sample then finds "
        f"{show(clumped)} new species, where independent sampling (`clumping=False`) would find "
        f"{show(plain)}."
    ]


def _richness(fit: Extrapolation, level: str) -> str:
    median, low, high, unbounded = fit.richness()
    if np.isinf(low):
        return "unbounded: the model sees no end to new species"
    if np.isfinite(high):
        return f"{median:,.0f} ({level} interval {low:,.0f} to {high:,.0f})"
    middle = f"median {median:,.0f}, " if np.isfinite(median) else ""
    return f"at least {low:,.0f}, {middle}unbounded with probability {unbounded:.2f}"


def _misfit(fit: Extrapolation) -> list[str]:
    """A warning if a Pitman–Yor or Dirichlet fit misses the rare counts."""
    if "theta" not in fit.params:
        return []
    table = fit.frequencies(CHECKED).loc[1 if fit.singletons else 2 :]
    gaps = (table["observed"] - table["fitted"]).abs() / np.sqrt(table["fitted"] + 1)
    missed = [
        f"f{r} is {observed:,} where the model expects {fitted:,.0f}"
        for r, observed, fitted in table[gaps > ALARM].itertuples()
    ]
    if not missed:
        return []
    return [
        f"POOR FIT: the {fit._title} model misses the observed rare counts (the numbers of "
        f"species seen once, twice, ...): {'; '.join(missed)}. Its forecast is probably biased and "
        "its intervals too narrow. Prefer the default model, and see the back-test."
    ]
