"""``lepage species``."""

import io
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any, Literal

import pandas as pd
from cyclopts import Parameter

from lepage.cli.many import report_many
from lepage.cli.options import File, Options
from lepage.cli.report import Report, compose
from lepage.cli.runner import present
from lepage.inference.results import Result
from lepage.inference.summary import Summary
from lepage.io.count_formats import is_biom
from lepage.io.count_pairs import pair_from_biom, pair_from_records, take_pair
from lepage.io.counts import read_counts
from lepage.io.sources import read_bytes
from lepage.io.tables import read_table
from lepage.models.diversity import diversity as hill
from lepage.models.diversity.shared import shared_species
from lepage.models.species.fit import fit_each, fit_species
from lepage.models.species.results import SpeciesFit
from lepage.models.species.samples import Samples
from lepage.numerics.types import Seed

Layout = Literal[
    "abundances",
    "frequencies",
    "labels",
    "text",
    "samples-in-rows",
    "samples-in-columns",
    "units-in-rows",
    "units-in-columns",
    "pooled-rows",
    "pooled-columns",
    "incidence-frequencies",
]
SEEN = {"low": "species_seen_low", "high": "species_seen_high"}  # beside the forecast's own ends


def species(
    file: File,
    /,
    *,
    m: Annotated[tuple[float, ...], Parameter(show_default=False)] = (),
    model: Literal["generalized-gamma", "pitman-yor", "dirichlet"] = "generalized-gamma",
    method: Literal["bayes", "ml"] = "bayes",
    singletons: bool | None = None,
    clumping: bool = True,
    level: float = 0.95,
    coverage: float | None = None,
    new: float | None = None,
    at_least: int | None = None,
    share: float | None = None,
    compare: bool = False,
    diversity: bool = False,
    q: Annotated[tuple[float, ...], Parameter(show_default=False)] = (),
    size: Annotated[tuple[float, ...], Parameter(show_default=False)] = (),
    shared: tuple[str, str] | None = None,
    backtest: bool = False,
    layout: Layout | None = None,
    column: str | None = None,
    species: str | None = None,
    options: Options = Options(),
) -> None:
    """Forecast the new species that more sampling will find, in a table of counts or a text.

    Parameters
    ----------
    m
        The number of further draws, or units; may be repeated. By default n and 10n.
    model
        The default fits the rare species, and allows for its own error.
    method
        Bayes, or maximum likelihood.
    singletons
        Whether to fit the species seen once. By default yes, unless they seem to be removed.
        Given, it also takes a table whose rare species were filtered out as it stands.
    clumping
        Whether to allow for the clumping that a text or a table of units shows.
    level
        The probability of the intervals.
    coverage
        Give the further draws needed for this coverage, or compare the samples at it.
    new
        Give the further draws needed for so many new species.
    at_least
        Also forecast the species seen at least so many times.
    share
        Give the further draws that bring this share of the species seen to --at-least times.
    compare
        Compare the samples' richness at equal coverage; --plot draws their Hill numbers.
    diversity
        Give Hill numbers, rarefied and extrapolated, in place of the forecast.
    q
        An order of the Hill numbers; may be repeated. By default 0, 1 and 2.
    size
        A size at which to give them; may be repeated.
    shared
        The names of two samples: give their shared species and their similarity.
    backtest
        Forecast the sample from subsamples of it, with every model.
    layout
        What the file holds, if it does not show it.
    column
        The column of counts, if there are several.
    species
        The column that names the species.
    """
    if compare + diversity + (shared is not None) + backtest > 1:
        raise ValueError("choose one of --compare, --diversity, --shared and --backtest")
    if (size and not diversity) or (q and not (diversity or compare)):
        raise ValueError("--q and --size are for Hill numbers, so they need --diversity")
    if share is not None and at_least is None:
        raise ValueError("--share needs --at-least, the number of times to see each species")
    if (m or new is not None or at_least is not None) and (diversity or shared):
        raise ValueError("--m, --new and --at-least are not for --diversity or --shared")
    how: dict[str, Any] = {
        "model": model,
        "method": method,
        "singletons": singletons,
        "clumping": clumping,
        "level": level,
    }
    job = _Job(how | {"m": m or None}, coverage, new, at_least, share)
    orders, by = q or (0, 1, 2), options.many.by or None

    def compute(seed: int) -> Result:
        reading = asdict(options.reading)
        if shared is not None:
            if is_biom(data := read_bytes(file)):
                return shared_species(*pair_from_biom(data, shared), level=level)
            frame = read_table(io.BytesIO(data), **reading)
            if by and (species is None or len(by) > 1):
                raise ValueError(
                    "--shared compares two samples, not groups of them; in a long table it needs "
                    "--species and one --by"
                )
            if by and species:
                both = pair_from_records(frame, shared, by[0], species, column)
            else:
                both = take_pair(frame, shared)
            pair = shared_species(*both, level=level)
            return compose(pair, frame.attrs["notes"])
        counts = read_counts(file, layout, column=column, species=species, by=by, **reading)
        if diversity:
            return hill.diversity(counts, orders, size or None, coverage, **how)
        if compare:
            return _comparison(counts, coverage, how | {"q": orders})
        if not isinstance(counts, Samples):
            return job.report(counts, backtest, seed)
        if backtest:
            raise ValueError("--backtest takes one sample; choose it with --column")
        return _by_sample(fit_each(job.row, counts, scheduler=options.many.scheduler, rng=seed))

    present(compute, options.output, [file])


def _by_sample(rows: pd.DataFrame, title: str | None = None) -> Report:
    report = report_many(rows, title)
    # By sample, as params is: samples may share species, so k has no sum.
    k = {name: row.get("k") for name, row in report.record["params"].items()}
    return compose(report, rows.attrs["notes"], record={"k": k})


def _comparison(counts: Any, coverage: float | None, how: dict[str, Any]) -> Report:
    """Richness at equal coverage, with the figures of the Hill numbers."""
    if not isinstance(counts, Samples):
        raise ValueError("--compare needs several samples; for one, give --diversity")
    found = hill.diversity(counts, **how)
    rows = found.compare(coverage)
    note = "The intervals are about each community, and include the sample's own sampling error."
    told = [each for each in found.notes if "No result" not in each]
    report = compose(_by_sample(rows, "Richness at equal coverage"), [note, *told])
    return replace(report, plots={**found._plots(), **report.plots})


@dataclass(frozen=True)
class _Job:
    """A fit with these arguments, and the questions that it is to answer."""

    how: dict[str, Any]
    coverage: float | None
    new: float | None
    at_least: int | None
    share: float | None

    def _draws(self, fit: SpeciesFit) -> dict[str, Any]:
        """The further draws that the goals need."""
        facts = {}
        if self.coverage is not None:
            facts["draws_for_coverage"] = fit.draws_for_coverage(self.coverage)
        if self.new is not None:
            facts["draws_for_species"] = fit.draws_for_species(self.new)
        if self.share is not None and self.at_least is not None:
            facts["draws_for_share"] = fit.draws_for_share(self.share, self.at_least)
        return facts

    def _seen(self, fit: SpeciesFit, at_least: int) -> pd.DataFrame:
        law = fit.species_seen(m := [0, *fit.m], at_least)
        low, high = (end.astype(int) for end in law.interval(fit.level))
        columns = {"species_seen": law.mean(), "low": low, "high": high}
        return pd.DataFrame(columns, pd.Index(m, name="m"))

    def report(self, counts: Any, backtest: bool, rng: Seed) -> Report:
        fit = fit_species(counts, rng=rng, **self.how)
        fit = replace(fit, backtested=fit.backtest(rng=rng)) if backtest else fit
        report = compose(fit, **self._draws(fit))
        if self.at_least is None:
            return report
        seen = self._seen(fit, self.at_least)
        shown = Summary("", tables={f"Species seen at least {self.at_least} times in all": seen})
        record = {"at_least": self.at_least, "species_seen": seen.reset_index().to_dict("records")}
        table = pd.concat([fit.table(), seen.iloc[1:].rename(columns=SEEN)], axis=1)
        return compose(report, shown=shown, record=record, table=lambda: table)

    def row(self, counts: Any, rng: Seed) -> dict[str, Any]:
        fit = fit_species(counts, rng=rng, **self.how)
        row = {"n": fit.n, "k": fit.k} | self._draws(fit)
        if self.at_least is not None:
            row |= self._seen(fit, self.at_least).rename(columns=SEEN).to_dict("records")[1]
        return row | fit.row()
