"""``lepage cluster``."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from lepage.cli.options import File, Options

if TYPE_CHECKING:
    import pandas as pd

    from lepage.inference.results import Result


def cluster(
    file: File,
    /,
    *,
    columns: Annotated[
        tuple[str, ...],
        Parameter(name=["--columns", "--column"], consume_multiple=True, show_default=False),
    ] = (),
    prior: Literal["pitman-yor", "dirichlet"] = "pitman-yor",
    alpha: float | None = None,
    theta: float | None = None,
    mass: float | None = None,
    components: Literal["skewed", "student-t", "normal"] = "skewed",
    covariance: Literal["full", "diagonal"] | None = None,
    draws: int | None = None,
    chains: int = 4,
    options: Options = Options(),
) -> None:
    """Cluster rows and estimate their density. --csv writes the rows with their clusters.

    Parameters
    ----------
    columns
        The columns to cluster on. By default all numeric ones but times and row counters.
    prior
        The prior of the partition. Its parameters are learned unless --alpha or --theta is given.
    alpha
        Fix the discount; --theta is then 1 unless given.
    theta
        Fix the concentration; --alpha is then 0 unless given.
    mass
        Use the normalised generalized gamma prior of this mass; --alpha is then 0.5 unless given.
    components
        The laws of which clusters are made.
    covariance
        By default whichever suits the data.
    draws
        Draws from each chain. By default 1,000, or fewer where they would take some seconds.
    chains
        The number of chains.
    """
    from lepage.cli.runner import run
    from lepage.partitions.generalized_gamma import NormalizedGeneralizedGamma
    from lepage.partitions.gibbs import GibbsProcess
    from lepage.partitions.pitman_yor import DirichletProcess, PitmanYor

    if prior == "dirichlet" and alpha:
        raise ValueError("--prior dirichlet has alpha 0; leave out --prior or --alpha")
    law: GibbsProcess | str = prior
    if mass is not None:
        if prior == "dirichlet" or theta is not None:
            raise ValueError("--mass chooses a prior of its own; leave out --prior and --theta")
        law = NormalizedGeneralizedGamma(0.5 if alpha is None else alpha, mass)
    elif alpha is not None or theta is not None:
        theta = 1.0 if theta is None else theta
        law = PitmanYor(alpha, theta) if alpha else DirichletProcess(theta)
    model = {"prior": law, "components": components, "covariance": covariance}
    run(
        file,
        partial(_cluster_rows, columns, **model, draws=draws, chains=chains),
        options,
        rows_back=True,
    )


def _cluster_rows(columns: Sequence[str], frame: "pd.DataFrame", **options: Any) -> "Result":
    """``fit_mixture`` on some columns, in the rows that have any; the main table is the input's."""
    import pandas as pd

    from lepage.cli.report import compose
    from lepage.data.columns import counted, find_column, listing, numbers, row_name
    from lepage.io.series import series_columns
    from lepage.models.mixture.fit import fit_mixture

    if len(columns) == 1 and columns[0] not in frame:
        columns = columns[0].split(",")
    names = [find_column(frame, name) for name in columns] or series_columns(frame)
    if not names:
        raise ValueError(f"there is no column of numbers among {listing(frame.columns)}")
    notes = []
    if not columns and (unused := [name for name in frame if name not in names]):
        notes.append(f"Columns not used: {listing(unused)}. --columns chooses others.")
    values = pd.DataFrame({name: numbers(frame[name]) for name in names}, index=frame.index)
    if (gaps := values.isna().all(axis=1).to_numpy()).any():
        if gaps.all():
            raise ValueError(f"no row has a value in {listing(names)}; choose with --columns")
        notes.append(
            f"Left out for having no value in these columns: {counted(gaps.sum(), 'row')}, first "
            f"{row_name(frame.index, gaps.argmax())}."
        )
    fit = fit_mixture(values[~gaps], **options)
    # Blank in the rows that were left out.
    assignments = fit.assignments().astype({"cluster": "Int64"}).reindex(frame.index)
    labels, certainty = (column.tolist() for _, column in assignments.items())
    record = {"labels": labels, "certainty": certainty}
    return compose(fit, notes, record=record, table=partial(_beside, frame, assignments))


def _beside(frame: "pd.DataFrame", assignments: "pd.DataFrame") -> "pd.DataFrame":
    table = frame.copy(deep=False)
    for name, column in assignments.items():
        while name in table:
            name += "_new"
        table[name] = column
    return table.rename_axis("row")
