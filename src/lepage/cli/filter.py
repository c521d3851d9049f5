"""``lepage filter``."""

from functools import partial
from typing import Literal

from lepage.cli.model_options import Estimation
from lepage.cli.options import File, Options, SeriesOptions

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
    from lepage.cli.track import track

    noises = {"state_noise": state_noise, "observation_noise": observation_noise}
    keywords = {"model": model, "particles": particles} | noises | estimation.keywords()
    spacing = "irregular" if model == "langevin" else "regular"
    job = partial(track, keywords, filtered)
    run_series(file, job, series, options, spacing=spacing, walk_hint=False)
