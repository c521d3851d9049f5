"""From the values of factors to a design's columns, with Formulaic's contrasts and names."""

import inspect
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers import PandasMaterializer
from formulaic.materializers.types import EvaluatedFactor, FactorValues
from formulaic.parser.types import Term
from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts
from scipy.linalg import solve_triangular

from lepage.data.design import INTERCEPT, check_size
from lepage.data.variables import Level
from lepage.numerics.types import Bools, Floats

# A column is aliased if the earlier ones leave less than this share of its length:
# well above the rounding of the products, and below what any real column leaves.
ALIASED = 1e-11


@dataclass(frozen=True)
class Values:
    """A factor on the complete rows: codes of its ``levels``, or else numbers as (field, row)."""

    array: Any
    fields: list[str] | None = None  # if it has columns of its own, as a spline does
    levels: list[Level] | None = None
    contrasts: Any = None
    spans_intercept: bool = False


@dataclass(frozen=True)
class Part:
    """The columns that a factor gives to a term: some fields or dummies, or other contrasts."""

    factor: str
    names: list[str]
    picks: list[int]
    contrasts: list[list[float]] | None = None  # (pick, level)

    def column(self, place: int, array: Any) -> Any:
        if self.contrasts is not None:
            return np.array(self.contrasts[place])[array]
        return array == self.picks[place] if array.ndim == 1 else array[self.picks[place]]


@dataclass(frozen=True)
class Block:
    """All products of one column from each part."""

    term: str
    multiplier: float
    parts: list[Part]

    def choices(self) -> list[tuple[int, ...]]:
        """The first part's column changes fastest."""
        places = [range(len(part.names)) for part in reversed(self.parts)]
        return [choice[::-1] for choice in itertools.product(*places)]


@dataclass(frozen=True)
class Alias:
    """A column that was left out, being this combination of others in every fitted row."""

    place: int
    others: list[int]
    weights: list[float]


@dataclass(frozen=True)
class Layout:
    """The columns of one right-hand side."""

    blocks: list[Block]
    aliases: list[Alias] = field(default_factory=list)

    def labels(self) -> list[tuple[str, str]]:
        """Each column's term and name, those left out included."""
        return [
            (b.term, ":".join(p.names[i] for p, i in zip(b.parts, c, strict=True)) or INTERCEPT)
            for b in self.blocks
            for c in b.choices()
        ]

    def kept(self) -> list[tuple[str, str]]:
        """The term and name of each column that stays."""
        gone = {alias.place for alias in self.aliases}
        return [label for place, label in enumerate(self.labels()) if place not in gone]

    def build(self, arrays: Mapping[str, Any], size: int) -> Floats:
        """All columns, (coefficient, row), in an array of their own."""
        choices = [(block, choice) for block in self.blocks for choice in block.choices()]
        columns = np.empty((len(choices), size))
        for column, (block, choice) in zip(columns, choices, strict=True):
            column[:] = block.multiplier
            for part, place in zip(block.parts, choice, strict=True):
                column *= part.column(place, arrays[part.factor])
        return columns

    def unaliased(self, columns: Floats) -> Floats:
        gone = [alias.place for alias in self.aliases]
        return np.delete(columns, gone, axis=0) if gone else columns

    def unidentified(self, columns: Floats) -> Bools:
        """The rows whose centre would depend on a coefficient that was left out."""
        rows = np.zeros(columns.shape[1], bool)
        for alias in self.aliases:
            own, others = columns[alias.place], columns[alias.others]
            size = np.abs(own) + np.abs(alias.weights) @ np.abs(others)
            rows |= np.abs(own - alias.weights @ others) > math.sqrt(ALIASED) * size
        return rows


class _Scoper(PandasMaterializer):
    """Formulaic's choice of full or reduced coding for each factor, from values that we bring."""

    REGISTER_NAME = None

    def scope(self, terms: Sequence[Term], values: Mapping[str, Values]) -> Any:
        for factor in (factor for term in terms for factor in term.factors):
            if factor.eval_method.value == "literal":
                known = FactorValues(float(factor.expr), kind="constant")
            else:
                known = FactorValues(0, spans_intercept=values[factor.expr].spans_intercept)
            self.factor_cache[factor.expr] = EvaluatedFactor(factor, known)
        return self._get_scoped_terms(terms)


_NO_TABLE = pd.DataFrame()


def plan(terms: Sequence[Term], values: Mapping[str, Values]) -> list[Block]:
    """The blocks of these terms."""
    blocks = []
    for term, pieces in _Scoper(_NO_TABLE).scope(terms, values):
        name = str(term) if term.degree else INTERCEPT
        own = [
            Block(
                name,
                float(piece.scale),
                [_part(f.factor.expr, values[f.factor.expr], f.reduced) for f in piece.factors],
            )
            for piece in pieces
        ]
        if own and not any(all(part.names for part in block.parts) for block in own):
            raise ValueError(f"the regressor {name!r} is constant")
        blocks += own
    return blocks


def _part(name: str, values: Values, reduced: bool) -> Part:
    if values.levels is None:
        names = [name] if values.fields is None else [f"{name}[{key}]" for key in values.fields]
        first = 1 if reduced else 0
        return Part(name, names[first:], list(range(first, len(names))))
    levels, contrasts = values.levels, values.contrasts
    contrasts = TreatmentContrasts if contrasts is None else contrasts
    contrasts = contrasts() if inspect.isclass(contrasts) else contrasts
    try:
        contrasts = contrasts if isinstance(contrasts, Contrasts) else CustomContrasts(contrasts)
        fields = list(contrasts.get_coding_column_names(levels, reduced_rank=reduced))
        style = contrasts.get_factor_format(levels, reduced_rank=reduced)
        names = [style.format(name=name, field=key) for key in fields]
        if isinstance(contrasts, TreatmentContrasts) or not fields:
            places = {level: place for place, level in enumerate(levels)}
            return Part(name, names, [places[key] for key in fields])
        check_size(len(values.array), len(fields), f" ({name!r} has {len(levels):,} categories)")
        matrix = contrasts.get_coding_matrix(levels, reduced_rank=reduced).to_numpy(float)
    except (ValueError, TypeError, IndexError) as error:
        raise ValueError(f"cannot work out {name!r}: {error}") from None
    return Part(name, names, list(range(len(names))), matrix.T.tolist())


def lay_out(blocks: list[Block], values: Mapping[str, Values], size: int) -> tuple[Layout, Floats]:
    """The layout and its columns, less those of interactions that the rows cannot tell apart."""
    counts = {p.factor: len(values[p.factor].levels or ()) for b in blocks for p in b.parts}
    most = max(counts, key=counts.__getitem__, default="")
    cause = f" ({most!r} has {counts[most]:,} categories)" if counts.get(most) else ""
    widths = [math.prod(len(part.names) for part in block.parts) for block in blocks]
    check_size(size, sum(widths), cause)
    layout = Layout(blocks)
    columns = layout.build({name: value.array for name, value in values.items()}, size)
    crossed = [
        len(block.parts) > 1 and any(_is_discrete(values[part.factor]) for part in block.parts)
        for block in blocks
    ]
    if any(crossed):
        layout = replace(layout, aliases=_aliases(columns, np.repeat(crossed, widths)))
    return layout, layout.unaliased(columns)


def _is_discrete(values: Values) -> bool:
    return values.levels is not None or bool(((values.array == 0) | (values.array == 1)).all())


def _aliases(columns: Floats, optional: Bools) -> list[Alias]:
    """The optional columns that earlier ones span, in the order of the formula, as R finds them."""
    # The triangle of a QR factorisation has the columns' geometry without their length.
    upper: Any = np.empty((0, len(columns)))
    step = max(4 * len(columns), 4096)
    for start in range(0, columns.shape[1], step):
        upper = np.linalg.qr(np.vstack([upper, columns[:, start : start + step].T]), mode="r")
    lengths = np.linalg.norm(upper, axis=0)
    basis, triangle = np.empty((len(columns), len(upper))), np.zeros((len(columns),) * 2)
    kept: list[int] = []
    aliases = []
    for place, column in enumerate(upper.T):
        done = basis[: len(kept)]
        along = done @ column
        along += done @ (column - along @ done)  # twice, since Gram–Schmidt loses orthogonality
        rest = column - along @ done
        if (length := np.linalg.norm(rest)) > ALIASED * lengths[place]:
            basis[len(kept)], triangle[: len(kept) + 1, len(kept)] = rest / length, [*along, length]
            kept.append(place)
        elif optional[place]:
            weights = solve_triangular(triangle[: len(kept), : len(kept)], along)
            used = np.abs(weights) * lengths[kept] > math.sqrt(ALIASED) * lengths[place]
            aliases.append(Alias(place, np.array(kept)[used].tolist(), weights[used].tolist()))
    return aliases
