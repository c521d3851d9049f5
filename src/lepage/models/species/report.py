"""The summary of a species fit, with its doubts."""

from typing import TYPE_CHECKING

import numpy as np

from lepage.inference.summary import Summary, show

if TYPE_CHECKING:
    from lepage.models.species.results import SpeciesFit

CHECKED = 3  # the rare counts that decide a forecast
ALARM = 3.0  # Poisson standard deviations; fitting shrinks the gaps, so false alarms are rare
TESTED = 50  # the farthest forecast of the hold-out experiment, in sample sizes


def summarise(fit: "SpeciesFit") -> Summary:
    """The summary of ``fit``."""
    counts, level = fit.counts, f"{100 * fit.level:g}%"
    facts = {
        "Draws": counts.n,
        "Species seen": counts.k,
        "Seen once, twice": f"{counts[1]:,}, {counts[2]:,}",
        "Chance that the next is new": fit.discovery_probability(),
        "Sample coverage": fit.coverage(),
        "Total richness": _richness(fit, level),
        "For reference": (
            f"Chao1 richness {show(counts.chao1())}; "
            f"Good–Turing chance of a new species {show(counts.good_turing())}"
        ),
    }
    tables = {
        f"New species in m more draws, with {level} intervals": fit.table(),
        "Parameters": fit.parameters(),
    }
    if fit.backtested is not None:
        tables["Back-test on subsamples, as shares of the species seen"] = fit.backtested.drop(
            columns=["n", "observed"]
        ).set_index("model")
    how = "Bayes" if fit.method == "bayes" else "maximum likelihood"
    return Summary(f"Species: {fit._title} model, {how}", facts, tables, remarks(fit))


def remarks(fit: "SpeciesFit") -> list[str]:
    """What a reader of the fit should know, the gravest first."""
    notes = [*_misfit(fit), *fit.notes, *fit.counts.notes]
    if fit.method == "ml":
        notes.append("These intervals take the parameters as known; method='bayes' does not.")
    if max(fit.m) > TESTED * fit.n:
        notes.append(f"Forecasts beyond {TESTED} times the sample's size have not been validated.")
    return notes


def _richness(fit: "SpeciesFit", level: str) -> str:
    median, low, high, unbounded = fit.richness()
    if np.isinf(low):
        return "unbounded: the model sees no end to new species"
    if np.isfinite(high):
        return f"{median:,.0f} ({level} interval {low:,.0f} to {high:,.0f})"
    middle = f"median {median:,.0f}, " if np.isfinite(median) else ""
    return f"at least {low:,.0f}, {middle}unbounded with probability {unbounded:.2f}"


def _misfit(fit: "SpeciesFit") -> list[str]:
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
