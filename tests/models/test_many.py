"""Many fits give one table, the same on every executor."""

import _thread
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from toy import fit_mean

import lepage as lp
from lepage.numerics.threads import thread_count

GROUPS = np.repeat(["b", "a", "lone", "c", "d", "e"], [20, 30, 1, 25, 20, 20])
DATA = pd.DataFrame({"g": GROUPS, "y": np.random.default_rng(0).normal(size=len(GROUPS))})
fit_groups = partial(lp.fit_many, data=DATA, by="g", column="y", rng=1)


def test_one_row_for_each_group_and_a_failure_loses_no_other():
    table = fit_groups(fit_mean)
    assert list(table.index) == ["b", "a", "lone", "c", "d", "e"]
    assert list(table) == ["n", "y", "y_stderr", "converged", "notes", "error"]
    assert table["error"].dropna().to_dict() == {"lone": "too few values"}
    fitted = table.drop("lone")
    assert fitted["n"].tolist() == [20, 30, 25, 20, 20]
    means = DATA.groupby("g")["y"].mean()[fitted.index]
    assert (abs(fitted["y"] - means) < 4 * fitted["y_stderr"] / np.sqrt(2000)).all()


def test_kinds_of_data():
    def total(part, factor=1):
        return {"total": factor * np.sum(np.asarray(part))}

    columns = {"a": [1.0, 2.0], "b": [3.0, 4.0]}
    frames = (kind(columns | {"t": ["x", "y"]}) for kind in (pd.DataFrame, pl.DataFrame))
    for data in (columns, *frames, np.array([[1, 2], [3, 4]]), [[3], [3, 4]]):
        assert lp.fit_many(total, data, factor=2)["total"].tolist() == [6, 14]
    keyed = {"k": ["a", None, "a", "a"], "j": [1, 1, 2, 1], "v": [1, 2, 4, 8]}
    assert lp.fit_many(total, keyed, ["k", "j"], column="v")["total"].tolist() == [9, 2, 4]


def test_a_parameter_may_be_called_n():
    table = lp.fit_many(fit_mean, pd.DataFrame({"n": [5.0, 5.0, 5.0]}), rng=0)
    assert table.loc["n", ["n", "n_estimate"]].tolist() == pytest.approx([3, 5], abs=0.1)


def test_every_executor_gives_the_serial_table(monkeypatch):
    threaded = fit_groups(fit_mean)
    monkeypatch.setenv("LEPAGE_THREADS", "1")
    serial = fit_groups(fit_mean)
    pd.testing.assert_frame_equal(threaded, serial, check_exact=True)
    spawn = multiprocessing.get_context("spawn")
    for executor in (ThreadPoolExecutor(3), ProcessPoolExecutor(1, spawn)):
        with executor:
            table = fit_groups(fit_mean, executor=executor)
        pd.testing.assert_frame_equal(table, serial, check_exact=True)


def test_dask_gives_the_serial_table_though_a_worker_dies(tmp_path):
    distributed = pytest.importorskip("distributed")
    killed = tmp_path / "killed"

    def fit_or_die(column, rng):
        if len(column) == 25 and not killed.exists():
            killed.touch()
            os._exit(1)
        return fit_mean(column, rng)

    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
        local_directory=tmp_path,
    ) as cluster:
        table = fit_groups(fit_or_die, scheduler=cluster.scheduler_address)
    assert killed.exists()
    pd.testing.assert_frame_equal(table, fit_groups(fit_mean), check_exact=True)


@pytest.mark.parametrize("pooled", [False, True])
def test_an_interrupt_keeps_the_finished_rows(monkeypatch, request, pooled):
    monkeypatch.setenv("LEPAGE_THREADS", "1")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def fit(part):
        if part == 2:
            time.sleep(0.2)
            _thread.interrupt_main()
            time.sleep(0.2)
        return {"twice": 2 * part}

    with ThreadPoolExecutor(1) as pool, pytest.warns(UserWarning, match="interrupted"):
        table = lp.fit_many(fit, range(4), executor=pool if pooled else None)
    assert table["twice"][:2].tolist() == [0, 2]
    assert table["error"].iloc[-1] == "interrupted"


def test_each_fit_on_an_executor_takes_one_thread(monkeypatch):
    monkeypatch.setenv("LEPAGE_THREADS", "4")
    with ThreadPoolExecutor(1) as pool:
        table = lp.fit_many(lambda _: {"threads": thread_count()}, [0], executor=pool)
        assert (table["threads"][0], pool.submit(thread_count).result()) == (1, 4)


@pytest.mark.parametrize(("lost", "message"), [(False, "has had no worker"), (True, "was lost")])
def test_a_cluster_that_cannot_work_is_named(monkeypatch, lost, message):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("lepage.models.many.WORKER_SECONDS", 60 if lost else 0)
    with distributed.LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:

        def close_once_busy():
            while not cluster.scheduler.tasks:
                time.sleep(0.05)
            cluster.close()

        if lost:
            threading.Thread(target=close_once_busy, daemon=True).start()
        table = fit_groups(fit_mean, scheduler=cluster.scheduler_address)
    assert table["error"].str.contains(message).all()
