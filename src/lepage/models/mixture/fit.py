"""Fit a Dirichlet or Pitman–Yor mixture."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lepage.inference.diagnostics import MIN_ESS, unconverged
from lepage.inference.sample import MAX_CHAINS, chain_generators, run_on
from lepage.models.mixture.agreement import CHAINS, SLOW_CHAINS
from lepage.models.mixture.base import NormalInverseWishart
from lepage.models.mixture.chain import TRACE
from lepage.models.mixture.data import Data
from lepage.models.mixture.model import MOVES, Model, standardise_base
from lepage.models.mixture.partition_prior import LEARNED, tabulate
from lepage.models.mixture.pilot import run_pilot
from lepage.models.mixture.result import MixtureFit
from lepage.models.mixture.sampler import BOOST, Chains
from lepage.models.mixture.scouts import scout, second_opinions
from lepage.models.mixture.ties import originals
from lepage.models.mixture.warm_up import warm_up
from lepage.numerics.checks import check_choice, check_count, check_memory
from lepage.numerics.threads import thread_map
from lepage.numerics.types import Floats, Seed
from lepage.partitions.gibbs import GibbsProcess

COMPONENTS = ("skewed", "student-t", "normal")
DRAWS, MIN_DRAWS = 1000, 110  # four chains then have just enough draws to converge
WORK = 5.5e10  # the limit of ``Chain.cost`` over a whole run: under a minute of one core
QUICK = 2.5e9  # up to this much goes to draws beyond what the answers need
SEARCH = 0.15  # the share of that which the warm-up's search may take
MAX_DOUBLINGS = 6
# Partitions are kept up to this many labels in all, but no fewer or more than these counts.
KEPT_LABELS, MIN_KEPT, MAX_KEPT = 400_000, 200, 1000


def fit_mixture(
    X: Any,
    prior: GibbsProcess | str = "pitman-yor",
    base: NormalInverseWishart | None = None,
    *,
    components: str | None = None,
    covariance: str | None = None,
    draws: int | None = None,
    chains: int = 4,
    moves: Collection[str] | str = MOVES,
    rng: Seed = None,
) -> MixtureFit:
    """Cluster the rows of X and estimate their density, with no fixed number of clusters.

    Rows come from a mixture of skewed, heavy-tailed components, and their partition has a
    Pitman–Yor prior. Components that overlap make one cluster. The sampler is exact: nothing is
    truncated.

    Parameters
    ----------
    X
        A vector, a matrix with one row for each point, or a pandas or Polars frame of numbers.
        Rows with missing cells (NaN) are clustered from the cells that they have.
    prior
        A ``PitmanYor``, ``DirichletProcess`` or ``NormalizedGeneralizedGamma``, whose parameters
        are then fixed. ``"pitman-yor"`` learns α and θ, under α ~ Beta(1, 4) and θ + α ~
        Exponential(1). ``"dirichlet"`` learns θ with α = 0.
    base
        The prior of a component's mean and covariance. By default it is learned, whatever the
        data's units, and constant columns are left out. ``fit.base`` shows it.
    components
        ``"skewed"``: Student t laws of the columns, each bent toward its logarithm as far as the
        data ask. ``"student-t"``: the same with no bends. ``"normal"``: normal laws, each of which
        is a cluster. By default skewed, or normal if there is a ``base``.
    covariance
        ``"full"`` or ``"diagonal"``. By default full if there is a ``base``. Otherwise short pilot
        chains choose, and ``fit.covariance`` shows their choice.
    draws
        Draws from each chain. By default 1,000, or fewer where they would take some seconds.
        Chains that have not converged run on, thinned to this number, for up to about a minute.
    chains
        The number of chains. They run on threads. If there are fewer than four, short ones make up
        that number for ``converged`` to compare, and their draws are not kept. If four or more
        agree but miss R-hat or ESS, short ones make up twelve.
    moves
        Any of ``"gibbs"``, ``"split-merge"``, ``"birth-death"`` and ``"hamiltonian"``. Each of the
        first three is exact alone; all four together mix best.
    rng
        A seed or a NumPy Generator.
    """
    if not isinstance(base, NormalInverseWishart | None):
        raise ValueError(f"base must be a NormalInverseWishart, not {type(base).__name__}")
    if not (isinstance(prior, GibbsProcess) or (isinstance(prior, str) and prior in LEARNED)):
        raise ValueError(
            "prior must be a PitmanYor, a DirichletProcess, a NormalizedGeneralizedGamma, "
            f"'pitman-yor' or 'dirichlet', not {prior!r}"
        )
    if components is None:
        components = "skewed" if base is None else "normal"
    if check_choice("components", components, COMPONENTS) == "skewed" and base is not None:
        raise ValueError(
            "a base is in the data's units, and skewed components bend those; leave out `base=`, "
            "or use `components='student-t'`"
        )
    listed = moves if isinstance(moves, list | tuple | set) else [moves]
    moves = {check_choice("moves", move, MOVES) for move in listed}
    if moves <= {"hamiltonian"}:
        raise ValueError("moves must include one that can change the number of clusters")
    chains = check_count("chains", chains, 1, MAX_CHAINS)
    draws = None if draws is None else check_count("draws", draws, 1)
    data = Data.read(X, keep_constant=base is not None)
    rows, owners = originals(data.points) if base is None else (np.arange(len(data.index)),) * 2
    values = data.points[rows]
    n, d = values.shape
    if covariance is not None:
        check_choice("covariance", covariance, ("full", "diagonal"))
    if covariance == "full" or (covariance is None and base is not None):
        check_memory(f"Full covariances for {n:,} rows of {d:,} columns", 8 * (d + 1) ** 2 * n)
    check_memory(f"{chains} chains of {draws or 0:,} draws", 100 * chains * (draws or 0))
    given = None
    if base is None:
        coordinates, points, diagonal, _ = run_pilot(values, covariance, components)
    else:
        diagonal = covariance == "diagonal"
        coordinates, given = standardise_base(base, d, diagonal)
        points = coordinates.checked(values)
    model = Model(points, diagonal, components != "normal", given, *tabulate(prior, n), moves)
    # Scouts make up the number of chains, unless the draws are too few to converge anyway.
    count = max(chains, CHAINS) if draws is None or chains * draws > MIN_ESS else chains
    rng = np.random.default_rng(rng)
    warmed = warm_up(model, chain_generators(rng, count), SEARCH * WORK)
    states, scouts = warmed[:chains], thread_map(scout, warmed[chains:])

    first, later = (sum(chain.cost(boost) for chain in states) for boost in (1, BOOST))
    work = max(WORK - sum(chain.work for chain in warmed), WORK / 2)
    wanted = max(QUICK / first, DRAWS / chains)
    draws = draws or int(np.clip(min(wanted, work / first) // 50 * 50, MIN_DRAWS, DRAWS))
    entries = 4 * d if diagonal else (d + 1) ** 2  # of a component's factors
    kept = np.clip(KEPT_LABELS // max(n, 20 * entries), MIN_KEPT, MAX_KEPT)
    sampler = Chains(states, stride=math.ceil(chains * draws / kept))
    log_jacobian = np.nansum(coordinates(values)[1])

    def finish(trace: Floats) -> MixtureFit:
        series = dict(zip(TRACE, np.moveaxis(trace, 2, 0).copy(), strict=False))
        series["n_clusters"] = series["n_clusters"].astype(np.int64)
        # Unrounded, a partition that never changes would differ between chains in its last digits.
        density = series["log_posterior"].round(7 - int(math.log10(n)))
        series["log_posterior"] = density + log_jacobian
        names = ["n_clusters", *("alpha", "theta")[2 - model.prior.learned :]]
        return MixtureFit(
            n=len(owners),
            params=pd.Series({name: series[name].mean() for name in names}),
            stderr=pd.Series({name: series[name].std() for name in names}),
            draws={name: series[name] for name in [*names, "log_posterior", "rand_distance"]},
            prior=prior,
            components=components,
            covariance="diagonal" if diagonal else "full",
            _data=data,
            _coordinates=coordinates,
            _base=base,
            _points=states[0].points()[owners],
            _owners=owners,
            _chains=tuple(tuple(chain.kept) for chain in states),
            _scouts=tuple(scouts),
        )

    def enough(fit: MixtureFit) -> bool:
        return sum(chain.work for chain in states) > QUICK and not fit._disputed

    doublings = int(np.clip(math.log2(work / later / draws), 0, MAX_DOUBLINGS))
    fit = run_on(sampler, chains, draws, finish, doublings=doublings, enough=enough)[0]
    slow = chains * draws > MIN_ESS and unconverged(fit.diagnostics)
    if slow and CHAINS <= chains < SLOW_CHAINS and not fit._disputed:
        rngs = chain_generators(rng, SLOW_CHAINS - chains)
        for opinions in second_opinions(states[0], rngs, SEARCH * WORK):
            if (fit := replace(fit, _scouts=tuple(opinions))).converged:
                break
    return fit
