"""``lepage species``."""

from dataclasses import asdict, replace
from functools import partial
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from lepage.cli.many import report_many
from lepage.cli.options import File, Options
from lepage.cli.report import compose
from lepage.cli.runner import present
from lepage.inference.results import Result
from lepage.io.counts import read_counts
from lepage.models.species.fit import compare_species, fit_each, fit_species
from lepage.models.species.results import SpeciesFit
from lepage.models.species.samples import Samples
from lepage.numerics.types import Seed

Layout = Literal[
    "abundances", "frequencies", "labels", "text", "samples-in-rows", "samples-in-columns"
]


def species(
    file: File,
    /,
    *,
    m: Annotated[tuple[float, ...], Parameter(show_default=False)] = (),
    model: Literal["generalized-gamma", "pitman-yor", "dirichlet"] = "generalized-gamma",
    method: Literal["bayes", "ml"] = "bayes",
    singletons: bool | None = None,
    level: float = 0.95,
    coverage: float | None = None,
    new: float | None = None,
    compare: bool = False,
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
        The number of further draws; may be repeated. By default n and 10n.
    model
        The default fits the rare species, and allows for its own error.
    method
        Bayes, or maximum likelihood.
    singletons
        Whether to fit the species seen once. By default yes, unless they seem to be removed.
    level
        The probability of the intervals.
    coverage
        Give the further draws needed for this coverage, or with --compare, compare at it.
    new
        Give the further draws needed for so many new species.
    compare
        Compare the samples' richness at equal coverage.
    backtest
        Forecast the sample from subsamples of it, with every model.
    layout
        What the file holds, if it does not show it.
    column
        The column of counts, if there are several.
    species
        The column that names the species.
    """
    how = {"model": model, "method": method, "singletons": singletons, "level": level}
    job = partial(_fit, how | {"m": m or None}, coverage, new, backtest)
    scheduler, by = options.many.scheduler, options.many.by or None

    def compute(seed: int) -> Result:
        reading = asdict(options.reading)
        counts = read_counts(file, layout, column=column, species=species, by=by, **reading)
        if compare:
            rows = compare_species(counts, coverage, **how)
        elif isinstance(counts, Samples):
            if backtest:
                raise ValueError("--backtest takes one sample; choose it with --column")
            rows = fit_each(partial(_row, job), counts, scheduler=scheduler, rng=seed)
        else:
            fit, facts = job(counts, seed)
            return compose(fit, **facts)
        report = report_many(rows)
        # By sample, as params is: samples may share species, so k has no sum.
        k = {name: row.get("k") for name, row in report.record["params"].items()}
        return compose(report, rows.attrs["notes"], record={"k": k})

    present(compute, options.output, [file])


def _fit(
    how: dict[str, Any],
    coverage: float | None,
    new: float | None,
    backtest: bool,
    counts: Any,
    rng: Seed,
) -> tuple[SpeciesFit, dict[str, Any]]:
    """The fit, and the further draws that the goals need."""
    fit, facts = fit_species(counts, rng=rng, **how), {}
    if coverage is not None:
        facts["draws_for_coverage"] = fit.draws_for_coverage(coverage)
    if new is not None:
        facts["draws_for_species"] = fit.draws_for_species(new)
    return replace(fit, backtested=fit.backtest(rng=rng)) if backtest else fit, facts


def _row(job: Any, counts: Any, rng: Seed) -> dict[str, Any]:
    fit, facts = job(counts, rng)
    return {"n": fit.n, "k": fit.k} | facts | fit.row()
