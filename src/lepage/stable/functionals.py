"""The mode of one standard stable law, and expectations under it by adaptive quadrature.

Each function takes floats α and β, and whether its x is in S1.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import legendre

from lepage.numerics.threads import blocks, thread_map
from lepage.numerics.types import Floats, Values
from lepage.stable.contour import far_point, tan_half_pi
from lepage.stable.integral import log_density, log_values
from lepage.stable.quantile import frame, quantiles
from lepage.stable.score import log_density_slopes

_NODES, _WEIGHTS = legendre.leggauss(16)
_LAST_TERMS = legendre.legvander(_NODES, 15)[:, 14:] * _WEIGHTS[:, None] * 15
_TOLERANCE = 1e-10  # on a panel's last Legendre terms; Gauss's rule is exact for twice as many
_MAX_PANELS = 2000  # reached only when rounding in x makes the integrand rough
_BLOCK = 4096  # points in one call of a kernel
_PANEL = 3.0  # the first panels' width, in the log of the distance
_NEAR = 1e-17  # of the law's finest width: the density is constant over so short a distance


def _integrate(function: Callable[[Floats], Floats], edges: Floats) -> Floats:
    """Integrate each row of ``function`` from the first edge to the last, halving rough panels."""
    middle, half = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
    total = size = np.zeros(1)
    while len(middle):
        values = function((middle[:, None] + half[:, None] * _NODES).ravel())
        values = values.reshape(-1, len(middle), len(_NODES)) * half[:, None]
        size = np.maximum(size, (np.abs(values) @ _WEIGHTS).sum(axis=1))
        error = np.abs(values @ _LAST_TERMS).sum(axis=2)
        rough = (error > _TOLERANCE * size[:, None]).any(axis=0) & (len(middle) < _MAX_PANELS)
        total = total + (values[:, ~rough] @ _WEIGHTS).sum(axis=1)
        middle, half = middle[rough], half[rough] / 2
        middle, half = np.append(middle - half, middle + half), np.tile(half, 2)
    return total


def _log_distances(alpha: float, width: float, point: float, sign: float) -> Floats:
    """Panel edges in log |z − point| on one side of a point, with more around the centre z = 0."""
    far = math.log(min(far_point(alpha) * max(abs(point), 1.0), 1e308))
    edges = np.append(np.arange(math.log(_NEAR * width), far, _PANEL), far)
    if sign * point < 0:
        steps = np.exp(edges[(math.log(width) - _PANEL < edges) & (edges < math.log(abs(point)))])
        edges = np.append(edges, np.log(abs(point) + np.concatenate([-steps, [0], steps])))
    return np.unique(edges)


def _expect(alpha: float, beta: float, function: Callable[[Floats, bool], Floats]) -> Floats:
    """E h(Z) about the law's own centre, where ``function(z, s1)`` has rows log f and then h."""
    at_zeta, _, width = frame(alpha, beta, False)

    def integrand(log_z: Floats) -> Floats:
        rows = function(np.append(np.exp(log_z), -np.exp(log_z)), at_zeta)
        mass = np.exp(rows[0] + np.tile(log_z, 2))
        return np.where(mass > 0, mass * rows[1:], 0.0)

    return _integrate(integrand, _log_distances(alpha, width, 0.0, 1.0)).reshape(-1, 2).sum(axis=1)


def entropy(alpha: float, beta: float) -> float:
    """−E log f."""
    signs = np.array([[1.0], [-1.0]])
    return _expect(alpha, beta, lambda z, s1: signs * log_density(alpha, beta, z, s1))[0]


def information(alpha: float, beta: float, s1: bool) -> Floats:
    """E s sᵀ for s the derivatives of the log-density in α, β, the location and the log scale."""
    at_zeta, centre, _ = frame(alpha, beta, s1)
    # At small α, S0 cannot resolve the peak at ζ: take the slopes in S1, and move ζ with α and β.
    tan = tan_half_pi(alpha) if at_zeta and alpha < 0.7 and not s1 else 0.0
    # The row whose one-sided derivative has no finite variance.
    edge = [0] if alpha == 2 else [1] if abs(beta) == 1 else []

    def products(z: Floats, _: bool) -> Floats:
        rows = log_density_slopes(alpha, beta, z if tan else z + centre, s1 or tan != 0)
        density, by_x, by_alpha, by_beta = rows
        if tan:
            by_alpha += by_x * beta * math.pi / 2 * (1 + tan * tan)
            by_beta += by_x * tan
        score = np.array([by_alpha, by_beta, -by_x, -1 - (z + centre) * by_x])
        score[edge] = 0.0
        return np.vstack([density, (score[:, None] * score).reshape(16, -1)])

    matrix = _expect(alpha, beta, products).reshape(4, 4)
    matrix[edge], matrix[:, edge] = math.nan, math.nan
    matrix[edge, edge] = math.inf
    return matrix


def partial_moment(
    alpha: float, beta: float, s1: bool, point: float, order: float, sign: float
) -> tuple[float, float]:
    """E |X − point|^order and the mass, above the point (``sign`` 1) or below it, as logs."""
    at_zeta, centre, width = frame(alpha, beta, s1)
    point -= centre
    edges = _log_distances(alpha, width, point, sign)
    powers = np.array([[order + 1], [1]])

    def logs(log_distance: Floats) -> Floats:
        z = point + sign * np.exp(log_distance)
        return log_density(alpha, beta, z, at_zeta) + powers * log_distance

    coarse = logs(edges)
    top = coarse.max(axis=1, keepdims=True)
    if top[1, 0] == -math.inf:
        return -math.inf, -math.inf
    # Past the first and last edges the integrand is a pure power.
    near, far = np.exp(coarse[0, [0, -1]] - top[0])
    heavy = alpha < 2 and sign * beta > -1
    inside = log_density(alpha, beta, np.array([point]), at_zeta)[0] > -math.inf
    totals = _integrate(lambda log_distance: np.exp(logs(log_distance) - top), edges)
    if inside:
        totals[0] += near / (order + 1) if order > -1 else math.inf
    if heavy:
        totals[0] += far / (alpha - order) if order < alpha else math.inf
    moment, mass = np.log(totals) + top[:, 0]
    return moment, mass


def absolute_moment(alpha: float, beta: float, s1: bool, point: float, order: float) -> float:
    """log E |X − point|^order."""
    sides = [partial_moment(alpha, beta, s1, point, order, sign) for sign in (1.0, -1.0)]
    moment, mass = np.logaddexp(sides[0], sides[1])
    return moment - mass  # dividing by the computed mass cancels the rounding of distant points


@np.errstate(all="ignore")
def shortfalls(alpha: float, beta: float, s1: bool, p: Values) -> Floats:
    """E[X | X ≤ its p-quantile], for each p < 1.

    The mean distance below a quantile q is ∫ F(z) dz/F(q) up to q. So it follows from that of the
    quantile before, wherever one Gauss rule spans the gap between them.
    """
    if alpha <= 1 and beta < 1:
        return np.where(np.isnan(p), np.nan, -np.inf)
    levels, where = np.unique(p, return_inverse=True)
    at_zeta, centre, _ = frame(alpha, beta, s1)
    q = quantiles(alpha, beta, np.log(levels) - np.log1p(-levels), at_zeta)
    half = np.diff(q) / 2
    nodes = (q[:-1] + half)[:, None] + half[:, None] * _NODES
    points = np.append(q, nodes)
    parts = thread_map(
        lambda part: log_values(alpha, beta, points[part], at_zeta)[1], blocks(len(points), _BLOCK)
    )
    logs = np.concatenate([[], *parts])
    ratios = np.exp(logs[len(q) :].reshape(nodes.shape) - logs[1 : len(q), None])
    means = ratios @ _WEIGHTS
    spanned = np.append(False, np.abs(ratios @ _LAST_TERMS).sum(axis=1) < _TOLERANCE * means)
    added, kept = (means * half).tolist(), np.exp(-np.diff(logs[: len(q)])).tolist()
    distances = [0.0] * len(q)
    for j in np.flatnonzero(np.isfinite(q) & (levels > 0)).tolist():
        if spanned[j]:
            distances[j] = distances[j - 1] * kept[j - 1] + added[j - 1]
            continue
        moment, mass = partial_moment(alpha, beta, at_zeta, q[j], 1.0, -1.0)
        distances[j] = np.exp(moment - mass) if mass > -math.inf else 0.0
    return (centre + q - distances)[where].reshape(np.shape(p))


def mode(alpha: float, beta: float, s1: bool) -> float:
    """Zoom in on the one point where the density stops rising."""
    at_zeta, centre, width = frame(alpha, beta, s1)
    if beta == 0 or alpha == 2:
        return centre
    # The mode lies on the heavy side of ζ, and within 1 of the origin of S0.
    sign, beta = math.copysign(1.0, beta), abs(beta)
    points = np.append(0, np.geomspace(1e-9 * width, 10, 63)) if at_zeta else np.linspace(-1, 1, 64)
    for _ in range(7):
        slopes = log_density_slopes(alpha, beta, points, at_zeta)[1]
        k = max(int(np.argmax(slopes < 0)), 1)
        points = np.linspace(points[k - 1], points[k], 256)
    return centre + sign * points[0]
