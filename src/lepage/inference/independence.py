"""Independence Metropolis sampling from a mixture of Student-t laws fitted to the target.

Proposals do not depend on the chain, so they are drawn and evaluated in bulk, without gradients.
The mixture starts at the modes and is refined by importance-weighted EM (population Monte Carlo:
Cappé, Douc, Guillin, Marin and Robert, 2008), which ends before any kept draw is made.
Products go through ``einsum``: BLAS would wake threads that cost more than they save here.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from lepage.inference.target import SLICE, Target
from lepage.numerics.compile import kernel
from lepage.numerics.threads import blocks, checkpoint, thread_map
from lepage.numerics.types import Floats, Ints


class Tails(NamedTuple):
    """Each component has a wide, heavy-tailed, defensive part that keeps the weights bounded."""

    share: float  # of that part
    df: float
    body_df: float  # of the rest


DEFENSIVE_WIDTH = 1.3
# For targets that a quadratic fits closely, for nearly normal ones, and for the others.
TIGHT, MILD, ROUGH = Tails(0.025, 7.0, 1000.0), Tails(0.08, 7.0, 60.0), Tails(0.25, 3.0, 60.0)
QUADRATIC = 0.25  # root mean square of what such a quadratic leaves of the log-density
NEARLY_NORMAL = 0.8  # efficiency
GOOD = 0.6  # efficiency past which more fitting costs more than it gains
FAIR, COSTLY = 0.45, 2e-5  # the same after one refit, where a value takes so many seconds
MAX_ROUNDS = 6
MAX_COMPONENTS = 12
SPLIT_BELOW = 20  # dimensions in which a pilot sample can tell components apart
BATCH = 1 << 14  # most proposals in memory for a chain


class Proposal(Protocol):
    """A law of points, whose log-density is known up to a constant."""

    def draw(self, size: int, rng: np.random.Generator) -> Floats: ...

    def logpdf(self, points: Floats) -> Floats: ...


@dataclass(frozen=True)
class Mixture:
    """Components with these weights and means, whose scale matrices are root @ root.T."""

    weights: Floats
    means: Floats
    roots: Floats
    tails: Tails = ROUGH

    def draw(self, size: int, rng: np.random.Generator) -> Floats:
        component = np.searchsorted(np.cumsum(self.weights[:-1]), rng.random(size))
        wide = rng.random(size) < self.tails.share
        df = np.where(wide, self.tails.df, self.tails.body_df)
        points = rng.standard_normal((self.means.shape[1], size))
        points *= np.where(wide, DEFENSIVE_WIDTH, 1) * np.sqrt(df / rng.chisquare(df))
        for k, (mean, root) in enumerate(zip(self.means, self.roots, strict=True)):
            own = component == k if len(self.weights) > 1 else slice(None)
            points[:, own] = np.einsum("ij,jn->in", root, points[:, own]) + mean[:, None]
        return np.ascontiguousarray(points.T)

    def parts(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """By component and point: the log-density, the whitened point, and t's EM weight."""
        d = points.shape[1]
        centred = np.ascontiguousarray(points.T) - self.means[:, :, None]
        white = np.einsum("kij,kjn->kin", np.linalg.inv(self.roots), centred)
        square = np.einsum("kin,kin->kn", white, white)

        def part(share: float, df: float, width: float) -> tuple[Floats, Floats]:
            constant = math.lgamma((df + d) / 2) - math.lgamma(df / 2) + math.log(share)
            spread = 1 + square / (df * width**2)
            log = constant - d / 2 * math.log(df * width**2) - (df + d) / 2 * np.log(spread)
            return log, (df + d) / (df * width**2 * spread)

        body, body_pull = part(1 - self.tails.share, self.tails.body_df, 1)
        wide, wide_pull = part(self.tails.share, self.tails.df, DEFENSIVE_WIDTH)
        odds = np.exp(body - wide)  # bounded, since the defensive part has the heavier tail
        log = wide + np.log1p(odds)
        log += (np.log(self.weights) - np.linalg.slogdet(self.roots)[1])[:, None]
        return log, white, (odds * body_pull + wide_pull) / (1 + odds)

    def logpdf(self, points: Floats) -> Floats:
        """The log-density, up to a constant that depends on the dimension alone."""
        return np.logaddexp.reduce(self.parts(points)[0])

    def refitted(self, points: Floats, weights: Floats) -> "Mixture":
        """One EM step, shrunk toward the present components where few points support it."""
        log, white, pull = self.parts(points)
        share = np.exp(log - np.logaddexp.reduce(log)) * weights
        kept = share.sum(axis=1) > 1e-4
        share, white, pull, roots = share[kept], white[kept], pull[kept], self.roots[kept]
        mass, d = share.sum(axis=1), points.shape[1]
        count = mass**2 / (share**2).sum(axis=1)
        trust = (count / (count + 2 * d))[:, None]
        pull *= share / mass[:, None]
        shift = trust * np.einsum("kn,kin->ki", pull, white) / pull.sum(axis=1)[:, None]
        white -= shift[:, :, None]
        scatter = np.einsum("kin,kjn->kij", white * pull[:, None], white)
        scatter = trust[:, :, None] * scatter + (1 - trust[:, :, None]) * np.eye(d)
        mass = np.maximum(mass, 0.01)  # a small mode is visited often enough to be weighed
        means = self.means[kept] + np.einsum("kij,kj->ki", roots, shift)
        return Mixture(mass / mass.sum(), means, roots @ np.linalg.cholesky(scatter), self.tails)

    def extended(self, point: Floats) -> "Mixture":
        """With one more component at ``point``, shaped like the one that covers it best."""
        nearest = np.argmax(self.parts(point[None])[0])
        return Mixture(
            np.append(0.9 * self.weights, 0.1),
            np.vstack([self.means, point]),
            np.concatenate([self.roots, self.roots[nearest][None]]),
            self.tails,
        )


def _evaluate(target: Target, points: Floats) -> Floats:
    return np.concatenate(thread_map(target.values, np.array_split(points, 2)))


def _weigh(mixture: Mixture, points: Floats, values: Floats) -> tuple[Floats, float]:
    """The importance weights of the mixture's draws, and the share of them that are effective."""
    log = values - mixture.logpdf(points)
    weights = np.exp(log - log.max())
    efficiency = float(weights.mean() ** 2 / np.mean(weights**2))
    weights = np.minimum(weights, weights.mean() * math.sqrt(len(points)))  # Ionides (2008)
    return weights / weights.sum(), efficiency


def _by_regression(mixture: Mixture, points: Floats, values: Floats) -> Mixture | None:
    """The normal law whose log-density fits these values, if it does so closely.

    The values are exact, so this needs far fewer points than their weighted moments do.
    """
    d, white = points.shape[1], mixture.parts(points)[1][0]
    if d >= SPLIT_BELOW or not np.isfinite(values).all():
        return None
    weights, efficiency = _weigh(mixture, points, values)
    if efficiency < NEARLY_NORMAL:
        return None
    i, j = np.triu_indices(d)
    features = np.vstack([np.ones(len(values)), white, white[i] * white[j]])
    values, weighted = values - values.max(), features * weights
    gram = np.einsum("in,jn->ij", weighted, features)
    terms = np.linalg.solve(gram, np.einsum("in,n->i", weighted, values))
    precision = np.zeros((d, d))
    precision[i, j] = -terms[1 + d :]
    precision += precision.T
    misfit = weights @ (values - np.einsum("i,in->n", terms, features)) ** 2
    misfit /= 1 - len(features) / len(values)
    if misfit > QUADRATIC**2 or np.linalg.eigvalsh(precision)[0] < 0.5:
        return None
    cov, root = np.linalg.inv(precision), mixture.roots[0]
    mean = mixture.means + root @ cov @ terms[1 : 1 + d]
    return Mixture(mixture.weights, mean, (root @ np.linalg.cholesky(cov))[None], TIGHT)


def adapt(target: Target, mixture: Mixture, rng: np.random.Generator) -> tuple[Mixture, float]:
    """Fit the mixture to the target. Also gives the share of its draws that are effective."""
    d = mixture.means.shape[1]
    size = 600 + 80 * d
    best, best_efficiency = mixture, 0.0
    for round_ in range(MAX_ROUNDS):
        points = mixture.draw(size, rng)
        values = _evaluate(target, some := points[: size // 3 if mixture.tails == MILD else size])
        if mixture.tails == MILD:
            if tight := _by_regression(mixture, some, values):
                return tight, 1.0
            values = np.concatenate([values, _evaluate(target, points[len(some) :])])
        if values.max() == -np.inf:
            break
        weights, efficiency = _weigh(mixture, points, values)
        if efficiency < NEARLY_NORMAL:
            mixture = replace(mixture, tails=ROUGH)
        if efficiency > (FAIR if round_ and target.cost > COSTLY else GOOD):
            return (mixture.refitted(points, weights) if d < SPLIT_BELOW else mixture), efficiency
        if efficiency > best_efficiency:
            best, best_efficiency = mixture, efficiency
        if d >= SPLIT_BELOW and (efficiency < 0.02 or round_ == 2):
            break
        mixture = mixture.refitted(points, weights)
        for _ in range(2 if d < SPLIT_BELOW else 0):
            if len(mixture.weights) < MAX_COMPONENTS:
                mixture = mixture.extended(points[np.argmax(values - mixture.logpdf(points))])
            for _ in range(3):
                mixture = mixture.refitted(points, weights)
    return best, best_efficiency


@kernel
def _scan(log_weight: Floats, threshold: Floats, held: Ints) -> None:
    """Which proposal the chain holds after each step, starting from proposal 0."""
    current = 0
    for i in range(1, len(log_weight)):
        if log_weight[i] + threshold[i] > log_weight[current]:
            current = i
        held[i - 1] = current


class IndependenceChains:
    """Chains that share one proposal."""

    def __init__(
        self, target: Target, mixture: Proposal, start: Floats, rngs: Sequence[np.random.Generator]
    ) -> None:
        self.target, self.mixture, self.rngs = target, mixture, rngs
        self.points = np.tile(start, (len(rngs), 1))

    def run(self, chain: int, draws: int, thin: int, advance: Callable[[float], None]) -> Floats:
        """Every ``thin``-th of the chain's next states."""
        rng, kept = self.rngs[chain], []
        batch = int(np.clip(SLICE / self.target.cost, 32, BATCH))
        for rows in blocks(draws, max(batch // thin, 1)):
            checkpoint()
            count = rows.stop - rows.start
            points = self.mixture.draw(count * thin + 1, rng)
            points[0] = self.points[chain]
            held = np.empty(count * thin, np.int64)
            log = self.target.values(points) - self.mixture.logpdf(points)
            _scan(log, rng.standard_exponential(len(log)), held)
            kept.append(points[held[thin - 1 :: thin]])
            self.points[chain] = kept[-1][-1]
            advance(count)
        return np.concatenate(kept)
