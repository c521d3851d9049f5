"""What an autoregression's summary says in words."""

from lepage.inference.problem import Problem
from lepage.models.autoregression.pose import CONSTANT, Model
from lepage.models.autoregression.structure import Structure
from lepage.models.forecasting.backtest import fitted_breaches
from lepage.models.model_fit import ModelFit
from lepage.models.residuals import clustering
from lepage.models.risk import RISKS, breach_note, percent
from lepage.numerics.types import Floats

DOUBTFUL = 0.95  # a probability of stationarity below this gets a note
WALK = -14, 5  # n·(root − 1) of a random walk is seldom outside these


def log_jacobian(problem: Problem, model: Model) -> Floats:
    """By how much each row's log-likelihood exceeds that of the value as the user gave it."""
    return problem.response * ((problem.observed.widths == 0) & model.structure.log)


def choices(model: Model, problem: Problem, chosen: tuple[str, ...]) -> str:
    """What was chosen, of all that was open."""
    structure = model.structure
    words = {
        "structure": ("logarithm; " if structure.log else "") + str(structure),
        "order": "" if "structure" in chosen else str(Structure(structure.lags)),
        "volatility": f"{model.volatility} volatility",
        "noise": f"{problem.family.name} noise",
    }
    return "; ".join(filter(None, map(words.get, chosen)))


def stationarity(n: int, root: float, probability: float) -> list[str]:
    excess = n * (root - 1)
    if probability >= DOUBTFUL and (excess < WALK[0] or root < 0.9):
        return []
    if excess > WALK[1]:
        kind = "is explosive, so its forecasts grow without bound"
    else:
        kind = "may be a random walk, whose changes or returns are the better thing to model"
    return [
        f"The series {kind}: the largest root is {root:.4f}, and the probability of stationarity "
        f"is {probability:.2f}."
    ]


def of_risk(fit: ModelFit, model: Model) -> list[str]:
    """Whether the fitted value at risk is breached at its rate, and at random."""
    notes = [
        breach_note(f"fitted {percent(p)} value at risk", count, fit.n, p)
        for p, count in zip(RISKS, fitted_breaches(fit, RISKS, "lower"), strict=True)
        if fit.problem.exact or count > fit.n * p  # rounding hides some breaches
    ]
    if model.volatility == CONSTANT and (note := clustering(fit.estimate, timed=True)):
        notes.append(f"{note} `volatility='score'` allows for it.")
    return notes
