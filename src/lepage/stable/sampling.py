"""Exact draws, by the method of Chambers, Mallows and Stuck.

With θ uniform on (−π/2, π/2), E exponential, e = α − 1 and b = β tan(πα/2), the S1 draw is

    (tan θ · N + sin eθ + b cos eθ) · W,   N = cos eθ − b sin eθ,   W = (E cos θ / N)^(e/α).

For S0, b is taken off term by term, so that nothing cancels as b grows without bound at α = 1.
"""

import math

import numpy as np

from lepage.numerics.checks import check_memory
from lepage.numerics.compile import inline, kernel
from lepage.numerics.threads import blocks, thread_map
from lepage.numerics.types import Floats, Seed, Values
from lepage.numerics.vectormath import exp, expm1, log, sin
from lepage.stable.contour import bend_of, tan_half_pi

_BLOCK = 65536  # draws from one stream


@inline
def one_draw(alpha: float, shift: float, s1: bool, uniform: float, exponential: float) -> float:
    """The standard draw from its two ingredients. ``shift`` is b; ``s1`` is false at α = 1."""
    bend, centred = bend_of(alpha), uniform - 0.5 + 2.0**-54  # symmetric, and never at an end
    cos = sin(math.pi * (0.5 - abs(centred)))
    turn, half = sin(math.pi * bend * centred), sin(math.pi / 2 * bend * centred)
    fall = 2 * half * half  # 1 − cos eθ
    n = 1 - fall - shift * turn
    ratio = (n if n > 1e-17 else 1e-17) / cos  # positive but for rounding
    body = sin(math.pi * centred) * ratio + turn - shift * fall
    power = bend / alpha * log(exponential / ratio)
    factor = exp(power)
    return (body + shift) * factor if s1 or power > 700 else body * factor + shift * expm1(power)


@kernel
def _draw_alike(alpha: float, beta: float, s1: bool, out: Floats, exponential: Floats) -> None:
    shift, s1 = beta * tan_half_pi(alpha), s1 and alpha != 1
    for i in range(len(out)):
        out[i] = one_draw(alpha, shift, s1, out[i], exponential[i])


@kernel
def _draw_each(alpha: Floats, beta: Floats, s1: bool, out: Floats, exponential: Floats) -> None:
    for i in range(len(out)):
        shift = beta[i] * tan_half_pi(alpha[i])
        out[i] = one_draw(alpha[i], shift, s1 and alpha[i] != 1, out[i], exponential[i])


def standard_draws(
    alpha: Values, beta: Values, s1: bool, shape: tuple[int, ...], rng: Seed
) -> Floats:
    """Draws at scale 1 and location 0. They do not depend on the number of threads."""
    check_memory("the draws", 8.0 * math.prod(shape))
    generator, draws = np.random.default_rng(rng), np.empty(shape)
    flat, alike = draws.reshape(-1), isinstance(alpha, float) and isinstance(beta, float)
    if not alike:
        alpha, beta = (np.broadcast_to(value, shape).flatten() for value in (alpha, beta))

    def fill(task: tuple[slice, Seed]) -> None:
        block, stream = task[0], np.random.default_rng(task[1])
        out = stream.random(out=flat[block])
        exponential = stream.standard_exponential(len(out))
        if alike:
            _draw_alike(alpha, beta, s1, out, exponential)
        else:
            _draw_each(alpha[block], beta[block], s1, out, exponential)

    parts = blocks(len(flat), _BLOCK)
    streams = generator.integers(2**63, size=(len(parts), 2)) if len(parts) > 1 else [generator]
    thread_map(fill, zip(parts, streams, strict=False))
    return draws
