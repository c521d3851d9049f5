"""The options of the commands that run on the regression's machinery."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from lepage.cli.options import Options

Pairs = Annotated[tuple[str, ...], Parameter(show_default=False)]


@Parameter(name="*", group=Group("Estimation", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class Estimation:
    """What is known beforehand, and how long to sample.

    Parameters
    ----------
    fixed
        NAME=VALUE holds a parameter still. May be repeated.
    priors
        NAME=LAW replaces a prior, as in 'x=norm(0, 2)', with SciPy's names. May be repeated.
    draws
        The draws to keep from each chain.
    chains
        The number of chains.
    """

    fixed: Pairs = ()
    priors: Pairs = ()
    draws: int = 1000
    chains: int = 4

    def keywords(self) -> dict[str, Any]:
        """The Python arguments of the same names."""
        return {
            "fixed": read_numbers("fixed", self.fixed),
            "priors": {name: _law(name, text) for name, text in _pairs("priors", self.priors)},
            "draws": self.draws,
            "chains": self.chains,
        }


@Parameter(name="*", group=Group("Observations", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class Recorded:
    """How the values were recorded.

    Parameters
    ----------
    censored
        LOW,HIGH: a value at or past a limit is censored. Each is a number, a column or empty, as in
        '0,'. By default heaps at the ends of the range are found; 'no' takes none.
    resolution
        The step to which values are rounded, or 0 if they are exact. By default it is found.
    """

    censored: str = "auto"
    resolution: str = "auto"

    def keywords(self) -> dict[str, Any]:
        """The Python arguments of the same names."""
        step = "auto" if self.resolution == "auto" else _number("--resolution", self.resolution)
        return {"censored": _limits(self.censored), "resolution": step}


@Parameter(name="*", group=Group("Model", sort_key=-1))
@dataclass(frozen=True, kw_only=True)
class Model:
    """The noise and the method.

    Parameters
    ----------
    noise
        The family of the noise: stable, skew-t, student-t or normal. By default regress takes
        stable, and forecast chooses.
    method
        The exact posterior, maximum likelihood, or the Gibbs sampler on the Poisson series.
    cutoff
        For --method series: where the series ends.
    tolerance
        For --method series: the truncation error that sets the cutoff.
    proposal
        For --method series: how arrivals are proposed.
    """

    noise: str | None = None
    method: Literal["bayes", "ml", "series"] = "bayes"
    cutoff: float | None = None
    tolerance: float | None = None
    proposal: str | None = None
    recorded: Recorded = Recorded()
    estimation: Estimation = Estimation()

    def keywords(self) -> dict[str, Any]:
        """The Python arguments of the same names."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        return given.pop("recorded").keywords() | given.pop("estimation").keywords() | given


def check_netcdf(method: str, options: Options) -> None:
    """Refuse, before any fit, to write draws that this method does not make."""
    if options.output.netcdf and method not in ("bayes", "series"):
        raise ValueError(
            f"--method {method} has no posterior draws for --netcdf; use --method bayes"
        )


def read_numbers(option: str, texts: tuple[str, ...]) -> dict[str, float]:
    """The values of an option that takes NAME=VALUE."""
    return {name: _number(name, text) for name, text in _pairs(option, texts)}


def _pairs(option: str, texts: tuple[str, ...]) -> list[tuple[str, str]]:
    for text in texts:
        if "=" not in text:
            raise ValueError(f"--{option} takes NAME=VALUE, not {text!r}")
    return [(name.strip(), value) for name, _, value in (text.rpartition("=") for text in texts)]


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{name} needs a number, not {text!r}") from None


def _limits(text: str) -> Any:
    if text.lower() in ("auto", "no", "none", "false"):
        return "auto" if text.lower() == "auto" else False
    if text.count(",") != 1:
        raise ValueError(f"--censored takes LOW,HIGH, as in '0,' or ',100', or 'no', not {text!r}")
    limits: list[Any] = [part.strip() or None for part in text.split(",")]
    for side, limit in enumerate(limits):
        with suppress(TypeError, ValueError):  # none, or a column's name
            limits[side] = float(limit)
    return tuple(limits)


def _law(name: str, text: str) -> Any:
    from scipy import stats

    match = re.fullmatch(r"\s*(\w+)\((.*)\)\s*", text)
    if not (match and isinstance(family := getattr(stats, match[1], None), stats.rv_continuous)):
        raise ValueError(f"the prior of {name} must look like norm(0, 2), not {text!r}")
    numbers = [_number(name, part) for part in match[2].split(",") if part.strip()]
    if not family.numargs <= len(numbers) <= family.numargs + 2:
        order = ", ".join(filter(None, [family.shapes, "loc", "scale"]))
        raise ValueError(f"the prior of {name} must look like {match[1]}({order}), not {text!r}")
    return family(*numbers)
