"""``lepage growth``."""

from typing import Any

from lepage.cli.options import Output
from lepage.cli.runner import present


def growth(
    *,
    alpha: float = 0.5,
    theta: float = 1.0,
    sigma: float = 0.5,
    beta: float = 0.1,
    m: float | None = None,
    n: float | None = None,
    k: float | None = None,
    level: float = 0.95,
    draws: int = 20_000,
    output: Output = Output(),
) -> None:
    """Output against innovations in the Pitman–Yor growth model.

    Give --n to follow an economy from nothing, or --n, --k and --m to continue a given one.

    Parameters
    ----------
    alpha
        The discount, below 1: the number of sectors grows as n^alpha.
    theta
        The concentration, above -alpha.
    sigma
        Between 0 and 1: the gains from all innovations grow as n^sigma.
    beta
        The log of the growth factor.
    m
        Further innovations to forecast; 1000 unless given.
    n
        Innovations so far, with --k. Without --k, the innovations to forecast from nothing.
    k
        Sectors so far. The output is then that of the sectors still to open.
    level
        The probability in each interval.
    draws
        Draws behind the intervals of a given economy, where they are not exact.
    """
    from lepage.models.growth.model import GrowthModel
    from lepage.numerics.checks import check_count
    from lepage.partitions.state import MAX_COUNT

    if k is None:
        if m is not None and n is not None:
            raise ValueError("--m continues an economy of --n innovations, so it needs --k sectors")
        m, n, k = m if n is None else check_count("n", n, 1, MAX_COUNT), 0, 0
    elif n is None:
        raise ValueError("--k needs --n, the number of innovations in those sectors")
    model = GrowthModel(alpha, theta, sigma, beta)
    how: dict[str, Any] = {"m": 1000 if m is None else m, "n": n, "k": k}
    present(lambda seed: model.forecast(**how, level=level, draws=draws, rng=seed), output)
