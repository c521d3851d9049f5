"""The choice of a model by evidence: its structure, then volatility, lags and noise."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from lepage.inference.estimate import Estimate
from lepage.inference.priors import log_prior, tabulate
from lepage.inference.remarks import rank_correlation
from lepage.models.autoregression.candidates import candidates, ladder
from lepage.models.autoregression.contest import PATIENCE, Contest, climbed, row_logliks
from lepage.models.autoregression.history import PLACE, History
from lepage.models.autoregression.options import Options, is_auto
from lepage.models.autoregression.pose import CONSTANT, Model
from lepage.models.autoregression.score import ScorePredictor
from lepage.models.autoregression.structure import Structure
from lepage.models.residuals import standardised
from lepage.noise.families import FAMILIES
from lepage.numerics.progress import progress
from lepage.numerics.types import Floats

RECENT = 20_000  # rows that decide
WORKING_NOISE = "student-t"  # until the family is chosen: robust, and quick to fit
RECENT_SHARE = 1 / 3  # of the rows, which decide on a logarithm: what counts is the spread today
EXACT = 1e-12  # differences that vary by less than this share of the range are constant
FOLLOWS = 2.0  # standard errors of the rank correlation of the residuals' sizes with the level
FEWEST_VARYING = 100  # rows in which volatility is sought
MEMORY = 10  # rows whose sizes are set against the next one's, to see if volatility is worth a fit
# The lead in log-likelihood that volatility needs. Its priors make a constant series lose. A
# seasonal series needs more, since a calm or a storm seldom lasts until the season comes round.
VARYING_LEAD, SEASONAL_VARYING_LEAD = 2.0, 5.0
# Returns have it by default: on a year or two of real ones it forecasts far better even where it
# fits a little worse. With its priors' charge, 97% of those have this lead, and 4% of stable series
# of 500 rows. From LONG rows the sample speaks for itself.
RETURNS_LEAD, LONG = -3.0, 1000
# They centre within so many median deviations of 0, and have little autocorrelation and a variance.
RETURNS_CENTRE, RETURNS_CORRELATION, RETURNS_DF = 0.5, 0.25, 2.5
# Where it is not the favourite, stable noise is tried only if Student's df are as few as α = 1.7
# would give. With lighter tails its lead comes from a row or two, and it overstates the shortfall.
STABLE, STABLE_BELOW = "stable", 4.0
EXTREMES, FEWEST_EXTREMES = 0.01, 8  # the share of the residuals that show the tail's own power
FAVOUR = 4.0  # a wrong family leads the right one by so much at most once in e⁴ = 55 times


class Choice(NamedTuple):
    model: Model
    orders: pd.DataFrame | None
    chosen: tuple[str, ...]  # what was left open


def choose(history: History, options: Options) -> Choice:
    """The best model among those that the options leave open."""
    history, assumed = history.take(slice(-RECENT, None)), options.assumed
    open_noise = is_auto(assumed.noise)
    working = replace(assumed, noise=WORKING_NOISE if open_noise else assumed.noise)
    ladders = [ladder(history, options, one) for one in candidates(history, options)]
    model, orders = Model(ladders[0][0], CONSTANT, working), None
    open_ = {
        "structure": len(ladders) > 1,
        "order": options.lags is None,
        "volatility": options.volatility is None,
        "noise": open_noise,
    }
    if not (any(open_.values()) or options.log is None):
        return Choice(Model(model.structure, options.volatility or CONSTANT, assumed), None, ())
    with progress("Choosing the model", 4) as advance:
        model = _recorded_alike(history, model, ladders[-1][0])
        contest, steps = _structure(history, model, ladders, options)
        model = replace(model, structure=contest.best([contest.first_look(steps)]))
        advance(1)
        model, found = _volatility(history, model, options)
        advance(1)
        if options.lags is None:
            if model.volatility != CONSTANT and not model.structure.averages:
                places = history.design(model.structure).extra[PLACE]
                log_scales = pd.Series(found.problem.locate(found.theta[None])[1][0], places)
                contest = replace(contest, log_scales=log_scales)
            evidence, loglik = np.transpose([contest[step][:2] for step in steps])
            probability = np.exp(evidence - np.logaddexp.reduce(evidence))
            orders = pd.DataFrame({"loglik": loglik, "probability": probability})
            orders = orders.rename_axis("order").dropna()
            if (best := contest.best(steps)) != model.structure:
                model = replace(model, structure=best)
                found = climbed(model, model.design(history))
        advance(1)
        if open_noise:
            assumed = replace(assumed, noise=_family(history, model, found))
    open_["structure"] |= model.structure.log and options.log is None
    chosen = tuple(name for name, is_open in open_.items() if is_open)
    return Choice(replace(model, assumed=assumed), orders, chosen)


def _recorded_alike(history: History, model: Model, richest: Structure) -> Model:
    """With any rounding or censoring that a close fit shows, so that likelihoods compare."""
    assumed, recording = replace(model.assumed, fixed={}, priors=None), None
    for structure in (Structure((1,), log=richest.log), richest):
        pilot = Model(structure, CONSTANT, assumed)
        with suppress(ValueError):  # each candidate will say why it fails, if it does
            recording = pilot.pose(pilot.design(history)).recording
            if recording.rounded:
                break
    return replace(model, assumed=replace(model.assumed, recording=recording))


def _structure(
    history: History, model: Model, ladders: list[list[Structure]], options: Options
) -> tuple[Contest, list[Structure]]:
    """The contest, and the ladder of orders of the best structure."""
    places = model.design(history).extra[PLACE]
    for steps in ladders:
        design = history.design(steps[-1])
        places = np.intersect1d(places, design.extra[PLACE], True)
        if design.offset is not None and np.ptp(design.y - design.offset) < EXACT * np.ptp(
            design.y
        ):
            raise ValueError(
                f"{design.response!r} follows a trend or a season exactly: it has no noise"
            )
    contest = Contest(history, model, places)
    recording, series = model.assumed.recording, history.series
    exact = recording is not None and not (recording.rounded or recording.censored)
    if options.log is None and exact and series.min() > 0:
        # On the richest structure, whose residuals show best whether the spread follows the level.
        plain = contest.first_look(ladders[-1][:PATIENCE])
        if _wants_log(contest, plain):
            ladders = [[step._replace(log=True) for step in steps] for steps in ladders]
    if len(ladders) == 1:
        return contest, ladders[0]
    best = contest.best([contest.first_look(steps) for steps in ladders])
    return contest, next(steps for steps in ladders if best in steps)


def _wants_log(contest: Contest, plain: Structure) -> bool:
    """Whether the spread follows the level, and the logarithm fits the latest rows better."""
    if (found := contest[plain].found) is None:
        return False
    sizes = np.abs(np.divide(*found.problem.residuals(found.theta)))
    centres = found.problem.locate(found.theta[None])[0][0]
    if rank_correlation(sizes, centres) < FOLLOWS / math.sqrt(len(sizes)):
        return False
    logged, recent = (
        contest[plain._replace(log=True)],
        math.ceil(RECENT_SHARE * len(contest.places)),
    )
    return logged.found is not None and (logged.logs - contest[plain].logs)[-recent:].sum() > 0


def _volatility(history: History, model: Model, options: Options) -> tuple[Model, Estimate]:
    found = climbed(model, model.design(history))
    varying = replace(model, volatility=options.volatility or "score")
    if varying == model:
        return model, found
    expected = options.lags is None and _short_returns(history, model, found)
    if not (options.volatility or expected or _clusters(found)):
        return model, found
    rival = climbed(varying, model.design(history), found)
    lead = row_logliks(rival).sum() - row_logliks(found).sum()
    needed = SEASONAL_VARYING_LEAD if model.structure.seasonal_difference else VARYING_LEAD
    if options.volatility or lead > needed or (expected and lead - _surprise(rival) > RETURNS_LEAD):
        return varying, rival
    return model, found


def _short_returns(history: History, model: Model, found: Estimate) -> bool:
    """Whether the series is like returns, and too short to show a volatility that it has."""
    if model.structure.differences or not FEWEST_VARYING <= found.problem.n < LONG:
        return False
    y = history.series.dropna().to_numpy()
    return bool(
        abs(np.median(y)) < RETURNS_CENTRE * np.median(np.abs(y - np.median(y)))
        and abs(rank_correlation(y[1:], y[:-1])) < RETURNS_CORRELATION
        and found.problem.tail_power(found.theta) > RETURNS_DF
    )


def _surprise(found: Estimate) -> float:
    """The log of the priors' density at their centres, over that at the volatility's estimate."""
    problem, theta = found.problem, found.theta
    centres = ScorePredictor.parameters
    values = (theta[problem.names.index(one.name)] for one in centres)
    priors = tabulate([one.prior for one in centres])
    return sum(
        log_prior(prior, centre)[0] - log_prior(prior, value)[0]
        for prior, centre, value in zip(priors, centres.values(), values, strict=True)
    )


def _sizes(found: Estimate) -> Floats:
    return np.abs(standardised(found.problem, found.theta, np.arange(found.problem.n)))


def _clusters(found: Estimate) -> bool:
    """Whether residuals' sizes follow those before them, by a standard error or more."""
    if found.problem.n < FEWEST_VARYING:
        return False
    ranks = pd.Series(_sizes(found)).rank()
    recent = ranks.ewm(com=MEMORY).mean().to_numpy()
    return rank_correlation(ranks.to_numpy()[1:], recent[:-1]) > 1 / math.sqrt(len(ranks))


def _may_be_stable(found: Estimate) -> bool:
    """Whether the tails are heavy, and by Hill's estimate their power may be under 2."""
    if found.problem.tail_power(found.theta) > STABLE_BELOW:
        return False
    count = max(round(EXTREMES * found.problem.n), FEWEST_EXTREMES)
    least, *largest = np.sort(_sizes(found))[-count - 1 :]
    return bool(least <= 0 or 2 * np.log(largest / least).mean() > 1 - 2 / math.sqrt(count))


def contenders(model: Model, found: Estimate) -> list[str]:
    """The families with heavy tails that are worth a fit."""
    return [
        name
        for name, family in FAMILIES.items()
        if family.heavy and (name != STABLE or _favourite(model) == STABLE or _may_be_stable(found))
    ]


def _favourite(model: Model) -> str:
    """The family that forecasts real series of this kind best, where a sample cannot yet tell."""
    if model.structure.seasonal_difference or model.structure.log:
        return "student-t"
    return STABLE if model.volatility == CONSTANT else "skew-t"


def _family(history: History, model: Model, found: Estimate) -> str:
    """Among those with heavy tails, each of which has the normal law as a limit."""
    favourite, scores = _favourite(model), {}
    for name in contenders(model, found):
        try:
            rival = replace(model, assumed=replace(model.assumed, noise=name))
            own = found if name == WORKING_NOISE else climbed(rival, model.design(history), found)
        except ValueError:  # tails too heavy for the family, say
            continue
        scores[name] = (
            row_logliks(own).sum() - len(FAMILIES[name].shapes) + FAVOUR * (name == favourite)
        )
    return max(scores, key=scores.__getitem__)
