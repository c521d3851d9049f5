"""Whether a simulated model is self-averaging: its coefficient of variation against its size."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lepage.numerics.checks import as_floats, check_count
from lepage.numerics.types import Seed
from lepage.partitions.state import check_counts


def cv_curve(
    simulate: Callable[[int, int, np.random.Generator], ArrayLike],
    sizes: ArrayLike,
    draws: int = 10_000,
    rng: Seed = None,
) -> pd.DataFrame:
    """The coefficient of variation of any simulated model, at each size.

    A model is self-averaging if the curve falls to 0.

    Parameters
    ----------
    simulate
        ``simulate(n, draws, rng)`` returns that many independent outcomes of the model of size n.
    sizes
        The values of n.

    Returns
    -------
    A row for each n, with the columns ``mean``, ``sd``, ``cv`` and ``stderr``. The last is the
    Monte Carlo error of ``cv`` by the delta method, which needs a finite fourth moment.
    """
    rng, draws = np.random.default_rng(rng), check_count("draws", draws, 2)
    sizes, rows = np.ravel(check_counts("sizes", sizes, 1)), []
    for n in sizes.tolist():
        x = as_floats("the simulated outcomes", simulate(n, draws, rng))
        if x.shape != (draws,) or not np.isfinite(x).all():
            raise ValueError(
                f"simulate must return {draws:,} finite numbers; at n = {n:,} it did not"
            )
        if (mean := x.mean()) == 0:
            raise ValueError(f"the mean outcome is 0 at n = {n:,}, so its CV is undefined")
        relative = x / mean - 1
        cv = relative.std(ddof=1)
        influence = relative**2 / (2 * cv) - cv * relative if cv else relative
        rows.append((mean, cv * abs(mean), cv, influence.std() / np.sqrt(draws)))
    return pd.DataFrame(rows, pd.Index(sizes, name="n"), ["mean", "sd", "cv", "stderr"])
