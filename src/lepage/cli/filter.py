"""``lepage filter``."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from lepage.cli.model_options import Estimation
from lepage.cli.options import File, Options, SeriesOptions

if TYPE_CHECKING:
    from lepage.inference.results import Result

Kind = Literal["stable", "normal"]


def filter(
    file: File,
    /,
    *,
    model: Literal["local-level", "local-trend", "langevin"] = "local-level",
    state_noise: Kind = "stable",
    observation_noise: Kind = "stable",
    filtered: bool = False,
    particles: int = 200,
    estimation: Estimation = Estimation(),
    series: SeriesOptions = SeriesOptions(),
    options: Options = Options(),
) -> None:
    """Track a level through jumps and outliers.

    Parameters
    ----------
    model
        A level, a level with a slope, or a position with a velocity at irregular times.
    state_noise
        A normal state cannot jump. For a symmetric one, add --fixed state_beta=0.
    observation_noise
        A normal observation is never an outlier.
    filtered
        Estimate each state from the rows up to its time, and not from all of them.
    particles
        For each run of the filter while fitting. More make the Monte Carlo error smaller.
    """
    from lepage.cli.runner import run_series

    noises = {"state_noise": state_noise, "observation_noise": observation_noise}
    keywords = {"model": model, "particles": particles} | noises | estimation.keywords()
    spacing = "irregular" if model == "langevin" else "regular"
    job = partial(_track, keywords, filtered)
    run_series(file, job, series, options, spacing=spacing, walk_hint=False)


def _track(keywords: dict[str, Any], filtered: bool, y: Any, rng: Any) -> "Result":
    """The fit, with its states as the main table: smoothed, unless ``filtered``."""
    from lepage.cli.report import compose
    from lepage.models.statespace.fit import fit_state_space

    fit = replace(fit_state_space(y, rng=rng, **keywords), _smoothed=not filtered)
    return compose(fit, table=lambda: fit.states.table())
