"""``lepage cluster``."""

from functools import partial
from typing import Annotated, Literal

from cyclopts import Parameter

from lepage.cli.options import File, Options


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
    covariance
        By default whichever suits the data.
    draws
        Draws from each chain. By default 1,000, or fewer where they would take over a minute.
    chains
        The number of chains.
    """
    from lepage.cli.cluster_rows import cluster_rows
    from lepage.cli.runner import run
    from lepage.partitions.pitman_yor import DirichletProcess, PitmanYor

    if prior == "dirichlet" and alpha:
        raise ValueError("--prior dirichlet has alpha 0; leave out --prior or --alpha")
    law: PitmanYor | str = prior
    if alpha is not None or theta is not None:
        theta = 1.0 if theta is None else theta
        law = PitmanYor(alpha, theta) if alpha else DirichletProcess(theta)
    settings = {"prior": law, "covariance": covariance, "draws": draws, "chains": chains}
    run(file, partial(cluster_rows, columns, **settings), options)
