"""The S0 density as polynomials in (x, α, β), for fitting, where (α, β) moves at every step.

The half plane β ≥ 0 is cut into tiles, each built from the direct integral when first needed.
With y = x (or x − ζ for small α, where the peak is sharp and follows ζ) and s = log(1 + |y|/w),
a tile expands f·exp((1 + α)s). That tends to a constant in a heavy tail and, unlike log f, is
smooth up to α = 2 and β = ±1. It is a Chebyshev series in (α, β) whose coefficients are
polynomials on pieces of s, and the pieces are halved until they meet the tolerance.

In a light tail the expansion's absolute error swamps the density. Each piece therefore records
the least value that it knows to the tolerance; smaller ones go to the direct integral.

A tile is one record of floats, kept on disk beside the compiled kernels: the piece of each cell
(as bytes), the numbers of terms and of pieces, each piece's centre and least trusted value, and the
coefficients by term, piece and power of s − centre.
"""

import math
import os
import threading
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.polynomial import chebyshev

from lepage.numerics.compile import cache_folder
from lepage.numerics.pointers import address_of
from lepage.numerics.threads import checkpoint
from lepage.numerics.types import Floats, Ints
from lepage.stable.integral import log_density
from lepage.stable.score import log_density_slopes

MIN_ALPHA = 0.3
# Each band of α is cut into strips of β. Both narrow where the density changes fastest.
ALPHA_EDGES = np.r_[30, 34, 39, 45, 50, 55, 59, 62, 65, 70, 76, 83, 91, 100, 110, 122, 136] / 100
ALPHA_EDGES = np.r_[ALPHA_EDGES, 1.52, 1.66, 1.82, 2.0]
STRIPS = np.where(ALPHA_EDGES[:-1] < 1.36, 8, 4) + 8 * (abs(ALPHA_EDGES[:-1] - 0.68) < 0.16)
FIRST_TILE = np.cumsum([0, *STRIPS])
# Most data have α > 1. Those tiles are stored together, once, so that no later fit waits for one.
COMMON = range(FIRST_TILE[np.searchsorted(ALPHA_EDGES, 1.0)], FIRST_TILE[-1])
CENTRED_BELOW = 0.65  # bands of smaller α use y = x − ζ
# w, about the width of the peak.
PEAK_WIDTHS = np.exp(np.interp(ALPHA_EDGES[:-1], [0.3, 0.5, 0.8, 1.5], [-7.5, -3.0, 0.0, 1.0]))
ORDER = 11  # nodes in α and in β; the series keeps total degrees below it
DEGREES = np.array([(i, total - i) for total in range(ORDER) for i in range(total + 1)])
WIDTH = 12  # coefficients of a piece
OCTAVES, CELL_BITS = 7, 6  # pieces are unions of the 2⁶ cells in each octave of 1 + s
CELLS = OCTAVES << CELL_BITS  # on each side, followed by one for all that lies beyond
HEAD = (2 * (CELLS + 1) + 7) // 8  # floats that the cells' bytes take
MAX_PIECES = 80
LINE = 8  # floats in a cache line; a vector that straddles two takes twice as long to read
SERIES = -(-(HEAD + 2 + 2 * MAX_PIECES) // LINE) * LINE  # where a record's coefficients begin
TOLERANCE = 8e-10  # on a bound for the relative error of f
LIGHT = 3e-3  # share of a piece's largest value down to which it aims to meet the tolerance
ABSENT, WANTED = -1, -2
INTEGRAL, SLOPES = FIRST_TILE[-1] + np.arange(2)

STARTS = np.full(SLOPES + 1, ABSENT)
"""Where each tile's record begins in ``POOL``, then the addresses of the direct integral and of its
derivatives, which are slow to compile and seldom needed. Compiled code writes WANTED over ABSENT.
"""
_ROOM = np.zeros(len(STARTS) * (SERIES + MAX_PIECES * (len(DEGREES) + 3) * WIDTH) + LINE)
POOL = _ROOM[-_ROOM.ctypes.data // 8 % LINE :][: len(_ROOM) - LINE]
"""The records, each from the start of a cache line. Memory is touched only as they arrive."""

_spans: dict[int, slice] = {}
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def supply_tiles() -> None:
    """Load or build the tiles that compiled code has asked for."""
    with _lock:
        for tile in np.flatnonzero(STARTS == WANTED).tolist():
            if tile >= INTEGRAL:
                direct = log_density if tile == INTEGRAL else log_density_slopes
                STARTS[tile] = address_of(direct, 1.5, 0.0, np.zeros(1), False)
                continue
            if tile not in _spans:  # a late request can overwrite a finished tile's start
                record = _record(tile)
                start = max((span.stop for span in _spans.values()), default=0)
                POOL[start : start + len(record)] = record
                _spans[tile] = slice(start, start + len(record))
            STARTS[tile] = _spans[tile].start


def _record(tile: int) -> Floats:
    folder = Path(cache_folder(Path(__file__)))
    with suppress(OSError):
        stored = (folder / f"{tile}.tile").read_bytes()
        if stored[:4] == _checksum(stored[4:]):
            return np.frombuffer(stored[4:])
    record = _build(tile)
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        _save(record, folder / f"{tile}.tile")
        for other in COMMON if tile in COMMON else ():
            if not (path := folder / f"{other}.tile").exists():
                checkpoint()
                _save(_build(other), path)
    return record


def _checksum(data: bytes) -> bytes:
    """Without it, a damaged file would give wrong densities."""
    return zlib.crc32(data).to_bytes(4)


def _save(record: Floats, path: Path) -> None:
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_bytes(_checksum(data := record.tobytes()) + data)
    draft.replace(path)


def _rule(size: int) -> tuple[Floats, Floats]:
    """Chebyshev nodes, and the matrix that takes values there to coefficients."""
    nodes = chebyshev.chebpts1(size)
    return nodes, np.linalg.inv(chebyshev.chebvander(nodes, size - 1)).astype(float)


def _edge(cell: Ints) -> Floats:
    """The s at which a cell begins."""
    return np.ldexp(1 + cell % (1 << CELL_BITS) / (1 << CELL_BITS), cell >> CELL_BITS) - 1


def _values(band: int, alphas: Floats, betas: Floats, pieces: Ints, nodes: Floats) -> Floats:
    """f·exp((1 + α)s) by α, β, piece and node. A piece is its side, first cell and end."""
    low, high = _edge(pieces[:, 1:2]), _edge(pieces[:, 2:])
    s = (low + high + (high - low) * nodes) / 2
    y = ((1 - 2 * pieces[:, :1]) * PEAK_WIDTHS[band] * np.expm1(s)).ravel()
    centred = bool(ALPHA_EDGES[band] < CENTRED_BELOW)
    logs = np.array([[log_density(a, b, y, centred) for b in betas] for a in alphas])
    return np.exp(logs.reshape(*logs.shape[:2], *s.shape) + (1 + alphas[:, None, None, None]) * s)


def _allowed(values: Floats) -> Floats:
    """The absolute error that each piece may have."""
    least, most = values.min(axis=(0, 1, 3)), values.max(axis=(0, 1, 3))
    return TOLERANCE * np.maximum(least, LIGHT * most)


def _cut(band: int, alphas: Floats, betas: Floats) -> Ints:
    """Halve whole octaves until the coefficients that a piece would drop are negligible."""
    nodes, transform = _rule(WIDTH + 2)
    starts = range(0, CELLS, 1 << CELL_BITS)
    open_ = np.array([(side, c, c + (1 << CELL_BITS)) for side in (0, 1) for c in starts])
    done = open_[:0]
    while len(open_):
        values = _values(band, alphas, betas, open_, nodes)
        dropped = np.abs(values @ transform[WIDTH:].T).sum(axis=-1).max(axis=(0, 1))
        split = (dropped > _allowed(values) / 8) & (open_[:, 2] - open_[:, 1] > 1)
        split &= len(done) + len(open_) + np.cumsum(split) < MAX_PIECES
        done = np.vstack([done, open_[~split]])
        side, first, end = open_[split].T
        middle = (first + end) // 2
        open_ = np.vstack([np.c_[side, first, middle], np.c_[side, middle, end]])
    return done[np.argsort(done[:, 1], kind="stable")]  # outward, so that a reader can stop early


def _build(tile: int) -> Floats:
    band = int(np.searchsorted(FIRST_TILE, tile, "right")) - 1
    nodes, transform = _rule(ORDER)
    alphas = np.interp(nodes, [-1, 1], ALPHA_EDGES[band : band + 2])
    betas = (tile - FIRST_TILE[band] + (nodes + 1) / 2) / STRIPS[band]
    pieces = _cut(band, alphas[[0, ORDER // 2, -1]], betas[[0, -1]])
    s_nodes, s_transform = _rule(WIDTH + 1)
    values = _values(band, alphas, betas, pieces, s_nodes)
    full = np.einsum("ia,abpk->ibpk", transform, values @ s_transform.T)
    full = np.einsum("jb,ibpk->ijpk", transform, full)
    series = full[DEGREES[:, 0], DEGREES[:, 1], :, :WIDTH]

    # Keep the fewest terms that leave no piece much worse than it may be, or than it has to be.
    sizes = np.abs(series).sum(axis=-1)
    unavoidable = np.abs(full).sum(axis=(0, 1, 3)) - sizes.sum(axis=0)
    unavoidable = np.abs(unavoidable) + np.abs(full[..., WIDTH]).sum(axis=(0, 1))
    errors = unavoidable + np.cumsum(sizes[::-1], axis=0)[::-1] - sizes
    terms = 1 + int(
        np.argmax((errors <= np.maximum(_allowed(values), 2 * unavoidable)).all(axis=1))
    )

    low, high = _edge(pieces[:, 1]), _edge(pieces[:, 2])
    to_powers = np.zeros((WIDTH, WIDTH))
    for degree, unit in enumerate(np.eye(WIDTH)):
        to_powers[degree, : degree + 1] = chebyshev.cheb2poly(unit)
    powers = series[:terms] @ to_powers / ((high - low)[:, None] / 2) ** np.arange(WIDTH)
    piece_of = np.full(8 * HEAD, len(pieces), np.uint8)
    for piece, (side, first, end) in enumerate(pieces):
        piece_of[side * (CELLS + 1) :][first:end] = piece
    # One more piece, never trusted, lies beyond the last octave. Terms are summed in fours, and an
    # even number of pieces fills whole cache lines.
    powers = np.pad(powers, [(0, -terms % 4), (0, 2 - len(pieces) % 2), (0, 0)])
    limits = np.vstack([np.c_[(low + high) / 2, errors[terms - 1] / TOLERANCE], [0, math.inf]])
    head = np.concatenate([piece_of.view(float), powers.shape[:2], limits.ravel()])
    return np.concatenate([np.pad(head, (0, SERIES - len(head))), powers.ravel()])
