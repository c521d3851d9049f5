"""A Hamiltonian move of several terms at once, for those that few rows connect.

If few workers change firms, a firm's effect and those of its workers can hardly move in turn, only
together. So the coarser terms and the coefficients move as one vector, and carry the finest term's
effects along, to where the surrogate likelihood wants them. The rows of workers who stay then feel
nothing. The mass matrix is the surrogate's precision of that vector.

Only terms with one effect in a group take part. The move's products of vectors avoid BLAS, whose
threads would spin beside the chains'.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from lepage.inference.priors import log_prior
from lepage.inference.rows import D_CENTRE
from lepage.models.groups.chain import LOGLIK, Chain
from lepage.models.groups.model import Model
from lepage.models.groups.shared_moves import DURATION, MAX_STEPS
from lepage.models.groups.sweep import Guide, State
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Floats

ROUNDS = 25  # of the terms in turn, after which the slowest error is most of what is left
SLOW = 0.7  # share of it that a round leaves; the draws' correlation time is then about six
FACTORISED = 2000  # the largest mass matrix whose factors may fill in. Past that, its diagonal
RIDGE = 1e-11  # share of the diagonal, which keeps the matrix definite through rounding


def _singles(model: Model) -> list[int]:
    """The terms that take part, the finest last. A link's parent moves with its child already."""
    parents = {link[0] for link in model.layout.links}
    singles = [t for t, term in enumerate(model.coded) if len(term.columns) == 1]
    singles = [t for t in singles if t not in parents]
    return sorted(singles, key=lambda t: model.coded[t].count)


def _precisions(model: Model, state: State, t: int) -> Floats:
    """Of term t's effects under their prior."""
    term = model.coded[t]
    return state.mixing[t, : term.count] / (term.sd or state.theta[term.places[0, 0]]) ** 2


def are_tangled(model: Model, guide: Guide, state: State) -> bool:
    """Whether an error dies slowly if each term in turn takes its best place, with the line."""
    if len(singles := _singles(model)) < 2:
        return False
    columns, weights = model.density.problem.predictor.inputs.columns, guide.weights
    gram, rng = np.array([columns @ (weights * x) for x in columns]), np.random.default_rng(0)
    steps, parts, energies = [], {}, []
    for t in singles:
        term, prior = model.coded[t], _precisions(model, state, t)
        own = guide.curvature[t, 0, 0, : term.count] + prior
        cross = guide.cross[t, 0, : len(columns), : term.count]
        inverse = np.linalg.pinv(gram.reshape(len(cross), len(cross)) - cross / own @ cross.T)
        steps.append((t, term, prior, own, cross, inverse))
        effects = rng.standard_normal(term.count) / np.sqrt(own)
        parts[t] = term.columns[0] * effects[term.codes], 0.0
    for _ in range(ROUNDS):
        checkpoint()
        for t, term, prior, own, cross, inverse in steps:
            rest: Any = sum(part[0] for s, part in parts.items() if s != t)
            sums = term.sums(weights * rest)[0]
            line = inverse @ (cross @ (sums / own) - columns @ (weights * rest))
            effects = -(sums + line @ cross) / own
            parts[t] = term.columns[0] * effects[term.codes], prior @ effects**2
        rest += parts[t][0] + line @ columns
        energies.append(weights @ rest**2 + sum(part[1] for part in parts.values()))
        if energies[-1] < 1e-12:  # in units of the log-density, and far above rounding
            return False
    return energies[-1] > SLOW**2 * energies[-2]


class JointMove:
    """Its vector lists the coordinates ``slopes``, and then the coarser terms' effects.

    ``spread`` adds the finest term's to that, and ``matrix`` gives the rows' centres from both.
    """

    def __init__(self, model: Model, guide: Guide, state: State) -> None:
        self.model, self.guide, density = model, guide, model.density
        columns, joint = density.problem.predictor.inputs.columns, density.data.joint.places
        self.slopes = [
            k
            for k, j in enumerate(density.free)
            if density.problem.predictor.has_intercept <= j < len(columns) and j not in joint
            if np.isinf(density.priors[k][:2]).all()
        ]
        self.terms = _singles(model)
        *coarse, fine = (model.coded[t].matrix for t in self.terms)
        *priors, own = (_precisions(model, state, t) for t in self.terms)
        coarse = sparse.hstack([columns[density.free[self.slopes]].T, *coarse], "csr")
        prior = np.concatenate([[density.priors[k].scale ** -2 for k in self.slopes], *priors])
        weighted = sparse.diags_array(guide.weights) @ coarse
        cross = fine.T @ weighted
        carried = sparse.diags_array(-1 / (fine.power(2).T @ guide.weights + own)) @ cross
        diagonal = coarse.power(2).T @ guide.weights
        mass = sparse.diags_array(prior + RIDGE * diagonal)
        if len(prior) <= FACTORISED:
            mass += coarse.T @ weighted + cross.T @ carried
        else:
            mass += sparse.diags_array(diagonal + cross.multiply(carried).sum(axis=0))
        options = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
        self.mass = splu(sparse.csc_array(mass), "MMD_AT_PLUS_A", **options)
        root = self.mass.L @ sparse.diags_array(np.sqrt(self.mass.U.diagonal()))
        self.root = sparse.csr_array(root)[self.mass.perm_r]
        self.spread = sparse.vstack([sparse.eye_array(len(prior)), carried], "csr")
        self.matrix = sparse.hstack([coarse, fine], "csr")
        self.gather, self.matrix_t = self.spread.T, self.matrix.T

    def __call__(self, chain: Chain, state: State, climbing: bool, rng: Any) -> float:
        """One trajectory, with the leaps of ``move_shared``. Gives the acceptance."""
        model, count, offset = self.model, len(self.slopes), chain.data.predictor.inputs.offsets[0]
        places, last = model.density.free[self.slopes], len(model.coded) - 1
        effects = [state.effects[t, 0, : model.coded[t].count] for t in self.terms]
        start, base = np.concatenate([state.theta[places], *effects]), model.offset(state, last)
        precisions = np.concatenate([_precisions(model, state, t) for t in self.terms])
        given, spare = (chain, model.batches(self.guide, state, last)), state.point.copy()
        model.ask(*given, state.point, True, spare)

        def evaluate(move: Floats) -> tuple[float, Floats]:
            """The whole move goes into the offset, so the chain's own term stays as it is."""
            there, offset[:] = start + move, base + self.matrix @ move
            if model.ask(*given, state.point, False, spare) == -math.inf:
                return -math.inf, np.zeros(self.spread.shape[1])
            slopes, pull = self.matrix_t @ chain.seen[D_CENTRE], precisions * there[count:]
            value = np.sum(chain.seen[LOGLIK] * chain.counts) - 0.5 * np.sum(pull * there[count:])
            slopes[count:] -= pull
            for j, k in enumerate(self.slopes):
                prior = log_prior(chain.data.priors[k], there[j])
                value, slopes[j] = value + prior[0], slopes[j] + prior[1]
            return value, self.gather @ slopes

        angle = state.angles[-1] * rng.uniform(0.85, 1.15)
        leaps = min(max(round(DURATION / angle * rng.uniform(0.6, 1.0)), 1), MAX_STEPS)
        move, kick = np.zeros(len(start)), math.tan(angle / 2)
        momentum = self.root @ (normal := rng.standard_normal(self.root.shape[1]))
        first, slopes = evaluate(move)
        for _ in range(leaps):
            momentum += kick * slopes
            move += self.spread @ (math.sin(angle) * self.mass.solve(momentum))
            value, slopes = evaluate(move)
            momentum += kick * slopes
            if not np.isfinite(value + slopes.sum()):
                return 0.0
        error = 0.5 * np.sum(momentum * self.mass.solve(momentum) - normal**2) - value + first
        acceptance = 1.0 if error <= 0 or (climbing and value > first) else math.exp(-error)
        if rng.random() < acceptance:
            own, *others = np.split(move, np.cumsum([count, *map(len, effects[:-1])]))
            state.theta[places] += own
            state.point[self.slopes] += own
            for effect, other in zip(effects, others, strict=True):
                effect += other
        return acceptance
