"""A grouped model as the compiled moves take it, and memory for them."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from lepage.inference.density import Density
from lepage.inference.likelihood import PAD, log_density
from lepage.inference.predictor import NO_ROWS, Inputs
from lepage.inference.rows import BLOCK_ROWS, NOTHING
from lepage.models.groups.chain import (
    CUBES,
    LOGLIK,
    VECTORS,
    Addresses,
    Chain,
    exchange,
    no_rows,
    score,
)
from lepage.models.groups.group_moves import draw_mixing, jump_groups
from lepage.models.groups.links import Link, move_link
from lepage.models.groups.shared_moves import conditional
from lepage.models.groups.start import Coded
from lepage.models.groups.sweep import Guide, Layout, State, batch_of
from lepage.noise.family import BLOCK
from lepage.numerics.packed import Packed
from lepage.numerics.pointers import address_of
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Floats, Ints

KEPT_ROWS = 50_000  # up to which a chain keeps its memory, as making it takes longer than a pass


@dataclass(frozen=True, eq=False)
class Model:
    """``density`` is that of the shared parameters, given the effects. ``first`` is any state."""

    density: Density
    coded: list[Coded]
    layout: Layout
    first: State
    _chains: dict[int, Any] = field(default_factory=dict)  # by state; those last as long as this

    @cached_property
    def of_noise(self) -> Ints:
        """The coordinates of the noise's scale and shapes."""
        coefficients = np.arange(len(self.density.data.predictor.inputs.columns))
        others = np.concatenate([coefficients, *(term.places.ravel() for term in self.coded)])
        return np.flatnonzero(~np.isin(self.density.free, others))

    @cached_property
    def carriers(self) -> Ints:
        """The coefficients, with the noise's peak for the intercept, and ``of_noise``."""
        data = self.density.data
        coefficients = np.arange(len(data.predictor.inputs.columns))
        if data.peaked:
            coefficients[0] = len(data.theta)
        return np.r_[coefficients, len(data.theta) + self.of_noise]

    @property
    def blank_guide(self) -> Guide:
        """One of the right types."""
        cube = self.first.effects
        roots, row = np.zeros((len(cube), *self.first.point.shape * 2)), cube[0, 0]
        return Guide(row, row, 1.0, cube[:, None], cube[:, None], cube[0], roots, row)

    @cached_property
    def _addresses(self) -> tuple[Addresses, int, int]:
        """Compile the moves that are needed. Then follow ``exchange`` and ``no_rows``."""
        data, layout, problem, v = self.density.data, self.layout, self.density.problem, NOTHING
        chain, rng = self._chain(self.first, Addresses(*[0] * 8), 0, 0), np.random.default_rng(0)
        batch, ints = self.batches(self.blank_guide, self.first), self.carriers
        mixed, link = layout.laws[:, 0].any(), Link(0, 0, 0, NO_ROWS, ints)
        jumps = problem.family.heavy or not problem.exact or mixed
        at = Addresses(
            address_of(log_density, data, v, v),
            data.predictor.address,
            data.noise.observe,
            address_of(score, chain, batch, v, NO_ROWS),
            address_of(conditional, chain, batch, v, False, v),
            address_of(jump_groups, chain, batch, ints, ints, v, 0.0, 0.0, rng) if jumps else 0,
            address_of(draw_mixing, chain, batch, rng) if mixed else 0,
            address_of(move_link, chain, link, batch, batch, rng) if len(layout.links) else 0,
        )
        rows = data.noise, data.observed, v, v, 0, 0, NO_ROWS, 0, False, NO_ROWS, v
        predictor = address_of(exchange, Inputs(), v, v, 0, 0, NO_ROWS, v)
        return at, predictor, address_of(no_rows, *rows)

    def chain(self, state: State) -> Any:
        """With memory of its own. Its point and θ are the state's."""
        chain = self._chains.get(id(state)) or self._chain(state, *self._addresses)
        if self.density.problem.n <= KEPT_ROWS:
            self._chains[id(state)] = chain
        return chain

    def _chain(self, state: State, at: Addresses, predictor: int, observe: int) -> Any:
        data, (_, q, count) = self.density.data, state.effects.shape
        inputs, n = data.predictor.inputs, len(data.observed.y)
        numbers: Floats = np.zeros((2, len(state.theta) + len(state.point)))
        offsets = np.vstack([self.layout.offset, *inputs.offsets[1:]])
        inputs = inputs._replace(offsets=offsets, numbers=numbers.ravel())
        data = data._replace(
            predictor=data.predictor._replace(address=predictor, inputs=inputs),
            noise=data.noise._replace(observe=observe),
            last=1,
        )
        rows, seen = np.zeros((2, LOGLIK + 1 + data.noise.shapes, n))
        (counts, ones), (values, slopes) = self._counts, numbers
        chain = Chain(
            at=at,
            data=data,
            counts=counts,
            ones=ones,
            carriers=self.carriers,
            point=state.point,
            theta=state.theta,
            values=values,
            slopes=slopes,
            rows=rows,
            seen=seen,
            block=np.empty((BLOCK_ROWS, BLOCK + PAD)),
            table=np.empty(data.noise.state_size),
            precision=np.zeros((3, q, q)),
            lower=np.empty((q, q, count)),
            cubes=np.empty((CUBES, q, count)),
            vectors=np.empty((VECTORS, count)),
        )
        return Packed(chain)

    def batches(self, guide: Guide, state: State, first: int = 0) -> Any:
        """The terms from the ``first`` on."""
        terms = range(first, len(self.coded))
        return Packed(*(batch_of(self.layout, guide, state, t) for t in terms))

    @cached_property
    def _counts(self) -> tuple[Floats, Floats]:
        """The rows' weights, and ones."""
        observed = self.density.data.observed
        ones = np.ones(len(observed.y))
        return observed.weights if len(observed.weights) else ones, ones

    def ask(self, *arguments: Any) -> float:
        """``conditional``, with the tables that it needs."""
        checkpoint()
        while math.isnan(value := conditional(*arguments)):
            self.density.supply()
        return value

    def offset(self, state: State, without: int = -1) -> Floats:
        """The user's, and the effects of the terms."""
        total = self.layout.offset
        for t, term in enumerate(self.coded):
            if t != without:
                effects = state.effects[t, : len(term.columns)][:, term.codes]
                total = total + np.einsum("jn,jn->n", term.columns, effects)
        return total
