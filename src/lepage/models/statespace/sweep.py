"""A filter in motion: it takes the observations a stretch at a time, and keeps the last cloud."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lepage.inference.particles import lattice, new_classes
from lepage.models.statespace.cells import REACH, Cells, join, source_cells
from lepage.models.statespace.ending import Ending, square_roots
from lepage.models.statespace.forward import forward
from lepage.models.statespace.kalman import Clouds, Steps, new_clouds, new_joint
from lepage.models.statespace.proposal import LABELS
from lepage.models.statespace.system import System
from lepage.numerics.checks import check_memory
from lepage.numerics.threads import blocks, checkpoint
from lepage.numerics.types import Floats

MARGIN = 1e3  # cells this many spans wide add under 1e-3 of the density of a jump across the span
RARE = 0.2  # half of the particles that replace a mixture follow this power of its weights
STRETCH = 1 << 18  # numbers in the clouds of one call of a kernel: they stay in the cache


class Stretch(NamedTuple):
    """Filtered steps. ``clouds`` starts with the one before the first step."""

    steps: Steps
    clouds: Clouds
    loglik: Floats
    jumps: Floats


@dataclass(frozen=True, eq=False)
class Sweep:
    """The filter after ``n`` steps. Without a finite ``threshold`` it looks for no jumps."""

    system: System
    cells: Cells
    cloud: Clouds
    threshold: float
    n: int = 0
    loglik: float = 0.0

    @classmethod
    def start(cls, system: System, particles: int, threshold: float = np.inf) -> "Sweep":
        """Before any observation."""
        sources = system.sources
        cells = join([source_cells(source) for source in sources])
        particles, states = 1 if system.normal else particles, len(system.mean)
        check_memory(f"{particles:,} particles", 64 * particles * (states + len(sources)) ** 2)
        cloud = new_clouds(1, states, len(sources), particles)
        cloud.weight[:] = 1 / particles
        cloud.mean[:], cloud.pivot[:] = system.mean[:, None], system.pivot[:, None]
        cloud.var[:] = (system.factor**2 @ system.pivot)[:, None]
        cloud.factor[:] = system.factor[..., None]
        return cls(system, cells, cloud, threshold)

    @property
    def particles(self) -> int:
        return self.cloud.weight.shape[1]

    def stretches(self, length: int, least: int = 1) -> list[slice]:
        """Cut a series into the stretches that ``advance`` should take."""
        size = sum(part.size for part in self.cloud) + 8 * self.cloud.cell.shape[1] ** 2
        return blocks(length, max(STRETCH // size, least))

    def uniforms(self, length: int, rng: np.random.Generator) -> Floats:
        """All the randomness of this many steps."""
        return rng.random((length, 2 * self.cloud.cell.shape[1] + 1))

    def advance(
        self, y: Floats, gaps: Floats, uniforms: Floats, design: Floats | None = None
    ) -> tuple["Sweep", Stretch]:
        """The filter after the observations ``y`` (time, series), and the steps on the way.

        ``design`` replaces the model's own observation matrices.
        """
        checkpoint()
        least = min((noise.scale for noise in self.system.sources if noise.heavy), default=np.inf)
        if (far := np.abs(y) / least > REACH / MARGIN).any():
            raise ValueError(
                f"the value {y[far][0]:g} is too far out: the limit is {REACH / MARGIN:g} scales"
            )
        design = self.system.design(self.n, len(y)) if design is None else design
        steps, sources = self.system.steps(gaps, design, self.threshold), self.system.sources
        steps.limit[:, -y.shape[1] :][np.isnan(y)] = np.inf  # a missing value is no outlier
        clouds = new_clouds(len(y) + 1, len(self.system.mean), len(sources), self.particles)
        for part, first in zip(clouds, self.cloud, strict=True):
            part[0] = first[0]
        drawn = np.diff(self.cells.start) > 1
        strides = np.zeros(len(sources))
        strides[drawn] = lattice(drawn.sum())
        loglik, jumps = np.zeros(len(y)), np.zeros((len(y), 1 + y.shape[1]))
        scratch = new_joint(steps, self.particles), new_classes(self.particles, LABELS)
        power = min(min(noise.powers) for noise in self.system.state_noise)
        forward(y, steps, self.cells, clouds, *scratch, power, strides, uniforms, loglik, jumps)
        if not (finite := np.isfinite(loglik)).all():
            raise ValueError(
                f"at observation {self.n + finite.argmin() + 1:,} the model's variance is zero or "
                "has overflowed: an observation needs some noise, and an explosive state must be "
                "observed"
            )
        last = Clouds._make(part[-1:].copy() for part in clouds)
        moved = replace(self, cloud=last, n=self.n + len(y), loglik=self.loglik + loglik.sum())
        return moved, Stretch(steps, clouds, loglik, jumps)

    def through(self, y: Floats, gaps: Floats, rng: np.random.Generator) -> "Sweep":
        """The filter at the end of a series."""
        for rows in self.stretches(len(y)):
            self, _ = self.advance(y[rows], gaps[rows], self.uniforms(len(y[rows]), rng))
        return self

    def at(self, weight: Floats, means: Floats, covs: Floats) -> "Sweep":
        """With particles that stand for this sum of normal laws, its light components included."""
        spare = weight**RARE
        priority, n = weight + spare / spare.sum(), self.particles
        places = (np.arange(n) + 0.5) / n * priority.sum()
        picks = np.searchsorted(np.cumsum(priority)[:-1], places, side="right")
        share = weight[picks] / np.bincount(picks)[picks]
        # QR of a root is Cholesky's method for a covariance that may be singular.
        lower = np.linalg.qr(square_roots(covs).mT).R.mT[picks]
        sd = np.einsum("naa->na", lower)
        cloud = Clouds._make(part.copy() for part in self.cloud)
        cloud.weight[0], cloud.mean[0] = share / share.sum(), means[picks].T
        cloud.var[0], cloud.pivot[0] = np.einsum("naa->an", covs[picks]), sd.T**2
        cloud.factor[0] = np.moveaxis(lower / np.where(sd == 0, 1, sd)[:, None], 0, 2)
        return replace(self, cloud=cloud)

    def ending(self) -> Ending:
        """The law of the last state."""
        weight, mean, _, factor, pivot, _, _ = (part[0] for part in self.cloud)
        unit = np.where(np.eye(len(mean), dtype=bool)[..., None], 1.0, factor)
        return Ending(self.system, self.n, weight, mean.T, np.moveaxis(unit * np.sqrt(pivot), 2, 0))
