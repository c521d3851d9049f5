"""``lepage filter``."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from cyclopts import Group, Parameter

from lepage.cli.model_options import Estimation
from lepage.cli.options import File, Options, SeriesOptions

Kind = Literal["stable", "skewed", "normal"]


@Parameter(name="*", group=Group("Estimation", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class ShortChains(Estimation):
    """Each draw costs a run of the filter, so there are fewer than in a regression."""

    draws: int = 500


def filter(
    file: File,
    /,
    *,
    model: Literal["local-level", "local-trend", "langevin"] = "local-level",
    state_noise: Kind = "stable",
    observation_noise: Kind = "stable",
    filtered: bool = False,
    particles: int | None = None,
    estimation: ShortChains = ShortChains(),
    series: SeriesOptions = SeriesOptions(),
    options: Options = Options(),
) -> None:
    """Track a level through jumps and outliers.

    Parameters
    ----------
    model
        A level, a level with a slope, or a position with a velocity at irregular times.
    state_noise
        Stable and symmetric, stable and skewed, or normal: without jumps.
    observation_noise
        Stable and symmetric, stable and skewed, or normal: without outliers.
    filtered
        Estimate each state from the rows up to its time, and not from all of them.
    particles
        For each run of the filter while sampling. By default the most efficient number.
    """
    from lepage.cli.runner import run_series
    from lepage.cli.track import track

    noises = {"state_noise": state_noise, "observation_noise": observation_noise}
    keywords = {"model": model, "particles": particles} | noises | estimation.keywords()
    spacing = "irregular" if model == "langevin" else "regular"
    job = partial(track, keywords, filtered)
    run_series(file, job, series, options, spacing=spacing, walk_hint=False)
