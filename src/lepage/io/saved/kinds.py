"""What each kind of fit keeps in its file, and how it is made again from that.

A new kind is one entry of ``KINDS``. Its keys are the file's format: later versions may add keys,
and must read files that lack them.
"""

import os
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from lepage.data.curves import Curve
from lepage.data.design import INTERCEPT, ArrayEncoder, Design
from lepage.data.storage import load_encoder, store_encoder
from lepage.inference.predictor import Inputs
from lepage.inference.results import Fit
from lepage.inference.rows import NOTHING
from lepage.inference.summary import Summary
from lepage.io.saved import engine, groups, loaded, series, states
from lepage.io.saved.archive import damaged, read_archive, write_archive
from lepage.io.saved.engine import Record, floats
from lepage.io.sources import Source, source_name
from lepage.models.autoregression.fit import AutoregressionFit
from lepage.models.curves.anchors import Anchors
from lepage.models.curves.fit import CurveFit
from lepage.models.curves.predictor import CurvePredictor
from lepage.models.groups.fit import GroupedFit
from lepage.models.regression.fit import RegressionFit
from lepage.models.regression.pose import Assumptions
from lepage.models.regression.predictor import LinearPredictor
from lepage.models.stable_fit.estimate import Found
from lepage.models.stable_fit.result import StableFit, fields_of
from lepage.models.statespace.result import StateSpaceFit
from lepage.stable.law import Stable


class Kind(NamedTuple):
    """``load`` turns what ``store`` gave into the fields of ``loaded`` that are its own."""

    fitted: type
    loaded: type
    store: Callable[[Any], dict[str, Any]]
    load: Callable[[Record], dict[str, Any]]


def save(fit: Fit, path: str | os.PathLike[str]) -> None:
    """See ``Fit.save``."""
    write_archive(path, _store(fit))


def load(path: Source) -> Any:
    """A fit from the file that ``fit.save`` or ``--save`` wrote. Nothing in the file is run.

    It has the same estimates, summary, predictions and contrasts. Only a state-space fit keeps its
    rows; no other has residuals. A damaged file, or one of a newer format, raises a ``ValueError``.
    """
    record = read_archive(path)
    if isinstance(record, dict) and str(record.get("kind", "stable")) not in KINDS:
        raise ValueError(f"{source_name(path)} holds a kind of fit that needs a newer lepage")
    try:
        return _load(record)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise damaged(path, error) from None


def _store(fit: Any) -> dict[str, Any]:
    name = next((name for name, kind in KINDS.items() if type(fit) in kind[:2]), None)
    if name is None:
        raise ValueError(
            "only regressions, stable fits, autoregressions and state-space fits can be saved"
        )
    return {
        "kind": name,
        **KINDS[name].store(fit),
        "n": fit.n,
        "stderr": fit.stderr,
        "dropped": getattr(fit, "dropped", 0),
        "notes": fit.notes,
        "summary": vars(fit.summary()),
        "json": fit.to_dict(),
        "majority": (majority := getattr(fit, "majority", None)) and _store(majority),
    }


def _load(record: Record) -> Any:
    kind = KINDS[record["kind"]]
    known = {key: record[key] for key in ("n", "stderr", "dropped", "notes")}
    return kind.loaded(
        **kind.load(record) | known,
        shown=Summary(**record["summary"]),
        record=record["json"],
        majority=record["majority"] and _load(record["majority"]),
    )


def _store_regression(fit: RegressionFit) -> dict[str, Any]:
    design, linear = fit.design, fit.problem.predictor
    assert isinstance(linear, LinearPredictor)
    return {
        "formula": store_encoder(design.encode),
        "title": design.title,
        "terms": design.terms,
        "centres": linear.centres,
        "units": linear.units,
        "log_scale": linear.log_scale,
        "problem": engine.store_problem(fit.problem),
        "estimate": engine.store_estimate(fit.estimate),
    }


def _load_design(record: Record) -> Design:
    """The names come from the formula, so that they match the columns of any new rows."""
    encoder: Any = load_encoder(record["formula"])
    curve = None
    if isinstance(encoder, ArrayEncoder):
        names, scale_names = [INTERCEPT, *encoder.names], []
    else:
        names = [name for _, name in encoder.centre.kept()]
        scale_names = [name for _, name in encoder.scale.kept()[1:]]
        if encoder.mean is not None:
            names = encoder.mean.parameters
            curve = encoder.mean.on([NOTHING] * len(encoder.mean.inputs()), 0)
    return Design(
        record["title"],
        record["problem"]["response"],
        NOTHING,
        names,
        np.empty((len(names), 0)),
        scale_names,
        np.empty((len(scale_names), 0)),
        pd.RangeIndex(0),
        0,
        encoder,
        terms=record["terms"],
        curve=curve,
    )


def _load_linear(record: Record, design: Design, more: int = 0) -> LinearPredictor:
    """With ``more`` parameters between its own and the noise's."""
    size = len(design.names) + len(design.scale_names)
    scaled = getattr(design.encode, "scale_offsets", [])
    return LinearPredictor(
        Inputs(design.columns, design.scale_columns, np.empty((2 if scaled else 0, 0))),
        design.has_intercept,
        floats(record["centres"], size),
        floats(record["units"], size),
        design.scale_names,
        float(record["log_scale"]),
        size + more,
    )


def _fields(record: Record, design: Design, predictor: LinearPredictor) -> dict[str, Any]:
    problem = engine.load_problem(record["problem"], predictor, predictor.scale_index)
    found = engine.load_estimate(record["estimate"], problem)
    return {"params": found.params, "draws": found.draws, "estimate": found, "design": design}


def _load_regression(record: Record) -> dict[str, Any]:
    design = _load_design(record)
    return _fields(record, design, _load_linear(record, design))


def _store_curve(fit: CurveFit) -> dict[str, Any]:
    anchors = cast(CurvePredictor, fit.problem.predictor).anchors
    own = {"anchors": anchors.curve.inputs, "linear": anchors.places, "pilot": anchors.pilot}
    return _store_regression(fit) | own


def _load_curve(record: Record) -> dict[str, Any]:
    """The program is compiled again from the formula, and never read from the file."""
    design, places = _load_design(record), record["linear"]
    curve = cast(Curve, design.curve)
    rows = Curve(curve.mean, floats(record["anchors"], len(curve.inputs), len(places)))
    anchors = Anchors(rows, places, floats(record["pilot"], len(design.names)))
    given = curve, anchors, record["problem"]["y_unit"]
    return _fields(record, design, CurvePredictor.of(_load_linear(record, design), *given))


def _store_grouped(fit: GroupedFit) -> dict[str, Any]:
    return _store_regression(fit) | groups.store(fit.estimate)


def _load_grouped(record: Record) -> dict[str, Any]:
    design, factors, terms = groups.load_parts(record, _load_design(record))
    linear = _load_linear(record, design, sum(int(np.sum(term.places >= 0)) for term in terms))
    found = groups.load(record, linear, factors, terms)
    return {"params": found.params, "draws": found.draws, "estimate": found, "design": design}


def _store_stable(fit: StableFit) -> dict[str, Any]:
    law, regression, root = fit.found
    return {
        "law": asdict(law),
        "regression": regression and _store_regression(regression),
        "method": fit.method,
        "name": fit.sample.values.name,
        "size": fit.sample.size,
        "fixed": fit.sample.fixed,
        "parameterization": fit.sample.parameterization,
        "risks": fit.risks,
        "tail": fit.tail,
    } | ({} if root is None else {"root": root})


def _load_stable(record: Record) -> dict[str, Any]:
    inner = record["regression"]
    regression = inner and RegressionFit(**_load_regression(inner), n=record["n"])
    sample = loaded.RowlessSample(
        pd.Series(NOTHING, name=record["name"]),
        None,
        record["fixed"],
        record["parameterization"],
        Assumptions(),
        size=record["size"],
    )
    own = {key: record[key] for key in ("method", "risks", "tail")}
    return fields_of(sample, Found(Stable(**record["law"]), regression, record.get("root"))) | own


KINDS = {
    "autoregression": Kind(
        AutoregressionFit, series.LoadedAutoregression, series.store, series.load
    ),
    "regression": Kind(RegressionFit, loaded.LoadedRegression, _store_regression, _load_regression),
    "curve": Kind(CurveFit, loaded.LoadedCurveFit, _store_curve, _load_curve),
    "grouped": Kind(GroupedFit, groups.LoadedGroupedFit, _store_grouped, _load_grouped),
    "stable": Kind(StableFit, loaded.LoadedStableFit, _store_stable, _load_stable),
    "state-space": Kind(StateSpaceFit, states.LoadedStateSpaceFit, states.store, states.load),
}
