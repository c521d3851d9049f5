"""Fit a Dirichlet or Pitman–Yor mixture of normal laws."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from lepage.inference.sample import MAX_CHAINS, chain_generators, run_on
from lepage.models.mixture.base import NormalInverseWishart, Whitening
from lepage.models.mixture.chain import TRACE
from lepage.models.mixture.data import Data
from lepage.models.mixture.defaults import default_base
from lepage.models.mixture.result import MixtureFit
from lepage.models.mixture.sampler import BOOST, MOVES, Chain, Chains, Model
from lepage.numerics.checks import check_choice, check_count, check_memory
from lepage.numerics.progress import progress
from lepage.numerics.threads import thread_map
from lepage.numerics.types import Floats, Seed
from lepage.partitions.pitman_yor import PitmanYor

# For each prior given by name: the starting α and θ, and how many of them are learned.
LEARNED = {"pitman-yor": (0.1, 1.0, 2), "dirichlet": (0.0, 1.0, 1)}

DRAWS, MIN_DRAWS = 1000, 100
WORK = 6e10  # the limit of ``Chain.cost`` over a whole run: about a minute of one core
MAX_DOUBLINGS = 6
# Partitions are kept up to this many labels in all, but no fewer or more than these counts.
KEPT_LABELS, MIN_KEPT, MAX_KEPT = 400_000, 200, 1000


def fit_mixture(
    X: Any,
    prior: PitmanYor | str = "pitman-yor",
    base: NormalInverseWishart | None = None,
    *,
    covariance: str | None = None,
    draws: int | None = None,
    chains: int = 4,
    moves: Collection[str] | str = MOVES,
    rng: Seed = None,
) -> MixtureFit:
    """Cluster the rows of X and estimate their density, with no fixed number of clusters.

    Rows are normal within clusters, and the partition into clusters has a Pitman–Yor prior. The
    sampler is exact: nothing is truncated.

    Parameters
    ----------
    X
        A vector, a matrix with one row for each point, or a pandas or Polars frame of numbers.
    prior
        A ``PitmanYor`` or ``DirichletProcess``, whose parameters are then fixed. ``"pitman-yor"``
        learns α and θ, under α ~ Beta(1, 4) and θ + α ~ Exponential(1). ``"dirichlet"`` learns θ
        with α = 0.
    base
        The prior of a cluster's mean and covariance. By default it is set from the data, whatever
        their units, and constant columns are left out. ``fit.base`` shows it.
    covariance
        ``"full"`` or ``"diagonal"``. By default full if there is a ``base``. Otherwise short pilot
        chains choose, and ``fit.covariance`` shows their choice.
    draws
        Draws from each chain. By default 1,000, or fewer where they would take over a minute.
        Chains that have not converged run on, thinned to this number, up to about that time.
    chains
        The number of chains. They run on threads.
    moves
        Any of ``"gibbs"``, ``"split-merge"``, ``"birth-death"`` and ``"hamiltonian"``. Each of the
        first three is exact alone; all four together mix best.
    rng
        A seed or a NumPy Generator.
    """
    if not isinstance(base, NormalInverseWishart | None):
        raise ValueError(f"base must be a NormalInverseWishart, not {type(base).__name__}")
    if isinstance(prior, PitmanYor):
        start = float(prior.alpha), float(prior.theta), 0
    elif isinstance(prior, str) and prior in LEARNED:
        start = LEARNED[prior]
    else:
        raise ValueError(
            "prior must be a PitmanYor, a DirichletProcess, 'pitman-yor' or 'dirichlet', "
            f"not {prior!r}"
        )
    listed = moves if isinstance(moves, list | tuple | set) else [moves]
    moves = {check_choice("moves", move, MOVES) for move in listed}
    if moves <= {"hamiltonian"}:
        raise ValueError("moves must include one that can change the number of clusters")
    chains = check_count("chains", chains, 1, MAX_CHAINS)
    draws = None if draws is None else check_count("draws", draws, 1)
    data = Data.read(X, keep_constant=base is not None)
    n, d = data.points.shape
    if covariance is not None:
        check_choice("covariance", covariance, ("full", "diagonal"))
    if covariance == "full" or (covariance is None and base is not None):
        check_memory(f"Full covariances for {n:,} rows of {d:,} columns", 8 * (d + 1) ** 2 * n)
    check_memory(f"{chains} chains of {draws or 0:,} draws", 100 * chains * (draws or 0))
    if base is None:
        whiten = default_base(data.points, covariance)
    else:
        whiten = Whitening(base, d, covariance == "diagonal")
    model = Model(whiten.checked(data.points), whiten.base.kappa, whiten.base.df, *start, moves)
    rngs = chain_generators(np.random.default_rng(rng), chains)
    states = [Chain(model, stream) for stream in rngs]
    with progress("Warming up", chains) as advance:
        thread_map(lambda chain: chain.warm_up(advance), states)

    first, later = (sum(chain.cost(boost) for chain in states) for boost in (1, BOOST))
    draws = draws or int(np.clip(WORK / first // 100 * 100, MIN_DRAWS, DRAWS))
    entries = 4 * d if whiten.diagonal else (d + 1) ** 2  # of a cluster's factors
    kept = np.clip(KEPT_LABELS // max(n, 20 * entries), MIN_KEPT, MAX_KEPT)
    sampler = Chains(states, stride=math.ceil(chains * draws / kept))

    def finish(trace: Floats) -> MixtureFit:
        series = dict(zip(TRACE, np.moveaxis(trace, 2, 0).copy(), strict=False))
        series["n_clusters"] = series["n_clusters"].astype(np.int64)
        # Unrounded, a partition that never changes would differ between chains in its last digits.
        density = series["log_posterior"].round(7 - int(math.log10(n)))
        series["log_posterior"] = density + n * whiten.log_jacobian
        names = ["n_clusters", *("alpha", "theta")[2 - model.learned :]]
        partitions, alphas, thetas = zip(*(k for chain in states for k in chain.kept), strict=True)
        return MixtureFit(
            n=n,
            params=pd.Series({name: series[name].mean() for name in names}),
            stderr=pd.Series({name: series[name].std() for name in names}),
            draws={name: series[name] for name in [*names, "log_posterior"]},
            prior=prior,
            base=whiten.base,
            covariance="diagonal" if whiten.diagonal else "full",
            partitions=np.array(partitions),
            _data=data,
            _priors=np.array([alphas, thetas]),
        )

    doublings = int(np.clip(math.log2(WORK / later / draws), 0, MAX_DOUBLINGS))
    return run_on(sampler, chains, draws, finish, doublings=doublings)[0]
