"""One fit for each group, series or sample, on any executor."""

import inspect
import time
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import as_frame, find_column, holds_numbers
from lepage.inference.results import Result
from lepage.numerics.extras import require
from lepage.numerics.progress import progress
from lepage.numerics.threads import one_thread, thread_map
from lepage.numerics.types import Seed

INTERRUPTED = "interrupted"  # the error of a row that Ctrl-C left unfinished
CONNECT_SECONDS = 10
WORKER_SECONDS = 20  # that a cluster may be without workers: enough for Dask to restart one

Row = dict[str, Any]


def fit_many(
    fit: Callable[..., Result | Mapping[str, Any]],
    data: Any,
    by: Hashable | list[Hashable] | None = None,
    *,
    column: Hashable | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    rng: Seed = None,
    **options: Any,
) -> pd.DataFrame:
    """Call ``fit(part, rng=..., **options)`` for each part of the data, and tabulate the results.

    Parameters
    ----------
    fit
        Returns a result, or a mapping that becomes the row. It gets ``rng`` if it takes one.
    data
        With ``by``, a table to split. Otherwise the parts are the numeric columns of a data
        frame, the values of a mapping, the items of a list or the rows of an array.
    by
        The column, or list of columns, whose values name the groups.
    column
        With ``by``, give ``fit`` this column of each group instead of the whole group.
    executor
        Any ``concurrent.futures`` executor, on which each fit takes one thread. By default the fits
        share this machine's cores.
    scheduler
        The address of a Dask scheduler to run on instead.
    rng
        A seed or a Generator. A seed gives the same table on every executor.

    Returns
    -------
    One row for each part, in the data's order: ``n``, each parameter and its ``_stderr``, the
    result's other figures, ``notes`` and ``error``. A fit that fails has its message under
    ``error``. Ctrl-C returns the table too, with ``"interrupted"`` in the unfinished rows.
    """
    if executor is not None and scheduler is not None:
        raise ValueError("give an executor or a scheduler, not both")
    index, parts = _split(data, by, column)
    if not parts:
        raise ValueError("the data have no group, column or sample to fit")
    task = partial(_fit_one, partial(fit, **options), _takes_rng(fit))
    streams = np.random.default_rng(rng).spawn(len(parts))
    rows: list[Row] = [{"error": INTERRUPTED}] * len(parts)
    try:
        with progress("Fitting", len(parts)) as advance, _cluster(scheduler) as (cluster, fault):

            def keep(position: int, row: Row) -> None:
                rows[position] = row
                advance(1)

            if (pool := cluster or executor) is None:
                thread_map(lambda i: keep(i, task(parts[i], streams[i])), range(len(parts)))
            else:
                _run_on(pool, task, list(zip(parts, streams, strict=True)), keep, fault)
    except KeyboardInterrupt:
        warnings.warn("interrupted: the table holds the fits that finished", stacklevel=2)
    return _tabulate(list(rows), index)


def _split(data: Any, by: Any, column: Hashable | None) -> tuple[pd.Index, Sequence[Any]]:
    if by is not None:
        frame = as_frame(data)
        names = by if isinstance(by, list) else [by]
        keys = list(dict.fromkeys(find_column(frame, name) for name in names))
        groups = frame.groupby(keys, sort=False, dropna=False, observed=True).ngroup()
        source = frame if column is None else frame[find_column(frame, column)]
        members = list(groups.groupby(groups.to_numpy()).indices.values())
        index = frame[keys].iloc[[rows[0] for rows in members]].set_index(keys).index
        return index, [source.iloc[rows] for rows in members]
    if column is not None:
        raise ValueError("`column=` chooses a column of each group, so it needs `by=`")
    if hasattr(data, "columns"):
        columns = [values for _, values in as_frame(data).items() if holds_numbers(values)]
        return pd.Index([values.name for values in columns], name="column"), columns
    if isinstance(data, Mapping):
        return pd.Index(list(data), name="group", tupleize_cols=False), list(data.values())
    parts = list(data)
    return pd.RangeIndex(len(parts), name="group"), parts


def _takes_rng(fit: Callable[..., Any]) -> bool:
    parameters = inspect.signature(fit).parameters.values()
    return any(p.name == "rng" or p.kind is p.VAR_KEYWORD for p in parameters)


def _fit_one(fit: Callable[..., Any], takes_rng: bool, part: Any, rng: np.random.Generator) -> Row:
    try:
        result = fit(part, rng=rng) if takes_rng else fit(part)
        return _row(result) if isinstance(result, Result) else dict(result)
    except Exception as error:
        return _failure(error)


def _failure(error: BaseException) -> Row:
    kind = "" if isinstance(error, ValueError) else f"{type(error).__name__}: "
    return {"error": kind + str(error)}


def _row(result: Result) -> Row:
    record = result.headline()
    figures = {name: value for name, value in record.items() if np.isscalar(value)}
    row: Row = {"n": result.n}
    for name, estimate in result.params.items():
        # A regressor may be called "n" or "error".
        label = f"{name}_estimate" if name in (*figures, "notes", "error") else name
        row[label] = estimate
        if name in record.get("stderr", ()):
            row[f"{name}_stderr"] = record["stderr"][name]
    return row | figures | {"notes": " ".join(record["notes"]) or None}


def _alone(task: Callable[..., Row], *job: Any) -> Row:
    with one_thread():  # the executor's size is the limit
        return task(*job)


def _run_on(
    executor: Executor,
    task: Callable[..., Row],
    jobs: Sequence[tuple[Any, ...]],
    keep: Callable[[int, Row], None],
    fault: Callable[[], str | None],
) -> None:
    """Run the jobs, until ``fault()`` gives a reason why the rest will never end."""
    positions: dict[Future[Row], int] = {}
    finished: SimpleQueue[Future[Row]] = SimpleQueue()
    try:
        for position, job in enumerate(jobs):
            future = executor.submit(_alone, task, *job)
            positions[future] = position
            future.add_done_callback(finished.put)
        while positions:
            try:
                future = finished.get(timeout=1)
            except Empty:
                if reason := fault():
                    for position in positions.values():
                        keep(position, {"error": reason})
                    return
                continue
            try:
                row = future.result()
            except CancelledError:
                row = {"error": fault() or "the executor or its scheduler cancelled this fit"}
            except Exception as error:  # the task was lost on its way, or its worker died
                row = _failure(error)
            keep(positions.pop(future), row)
    finally:
        for future in positions:
            future.cancel()


@contextmanager
def _cluster(scheduler: str | None) -> Iterator[tuple[Executor | None, Callable[[], str | None]]]:
    """An executor on that scheduler, and a function that says if the cluster can work no more."""
    if scheduler is None:
        yield None, lambda: None
        return
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"no Dask scheduler answers at {scheduler}: {error}") from None
    staffed = time.monotonic()

    def fault() -> str | None:
        nonlocal staffed
        try:
            workers = client.nthreads() if client.status == "running" else None
        except (OSError, CancelledError):
            workers = None
        if workers is None:
            return f"the connection to the Dask scheduler at {scheduler} was lost"
        staffed = time.monotonic() if workers else staffed
        idle = f"the Dask scheduler at {scheduler} has had no worker for {WORKER_SECONDS} s"
        return idle if time.monotonic() - staffed > WORKER_SECONDS else None

    with client:
        yield client.get_executor(pure=False), fault


def _tabulate(rows: list[Row], index: pd.Index) -> pd.DataFrame:
    table = pd.DataFrame(rows, index=index)
    for name in table.columns[table.isna().any()]:
        # A failed row would otherwise turn a column of counts into floats.
        if all(isinstance(row.get(name, 0), int | np.integer) for row in rows):
            table[name] = pd.array([row.get(name) for row in rows])
    last = ["notes", "error"] if "notes" in table else ["error"]
    return table.reindex(columns=[*(name for name in table if name not in last), *last])
