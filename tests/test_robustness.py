"""Threads, forks, damaged caches, Ctrl-C, the terminal, and sizes past the limits."""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock

import lepage as lp
from lepage.numerics.compile import kernel
from lepage.numerics.tabulated import TabulatedLaw
from lepage.stable import tiles

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, signals and /proc")

PATIENCE = 120  # seconds after which a child counts as hung, however busy the machine
RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 1))
Y = X[:, 0] + RNG.standard_t(3, 60)
SIZES = [30, 12, 9, 5, 4, 3, 3, 2, 2, 2, 2, *[1] * 14] * 5
STATE = {"n": 10, "k": 4}
STABLE, PROCESS = lp.Stable(1.4, 0.3), lp.PitmanYor(0.5, 1)
GROWTH, SERIES = lp.GrowthModel(0.5, 1, 0.5, 0.1), lp.PoissonSeries(STABLE)
LEVEL = lp.StateSpace.local_level(STABLE, 1.0, (0.0, 10.0))

QUICK = {
    "stable": lambda: STABLE.pdf(STABLE.rvs(200_000, rng=1)),
    "tempered": lambda: lp.PositiveTemperedStable(0.4).rvs(100_000, rng=1),
    "poisson series": lambda: SERIES.rvs(30_000, rng=1),
    "blocks": lambda: PROCESS.n_blocks(10**6).rvs(100, rng=1),
    "growth": lambda: GROWTH.new_output(3000, **STATE, draws=2000).interval(),
    "species": lambda: lp.fit_species(SIZES, rng=1).new_species(1000).interval(),
    "regression": lambda: lp.regress(Y, X, chains=2, rng=1).draws["x0"],
    "mixture": lambda: lp.fit_mixture(Y, draws=50, chains=2, rng=1).draws["n_clusters"],
    "filter": lambda: LEVEL.filter(Y, particles=200, rng=1).state_mean,
}


@contextmanager
def forked(job):
    """A child that runs the job. It exits with 0 if the job returns."""
    child = multiprocessing.get_context("fork").Process(target=job)
    child.start()
    try:
        yield child
    finally:
        child.kill()
        child.join()


def check_in_fork(job):
    with forked(job) as child:
        child.join(PATIENCE)
        assert child.exitcode == 0


@pytest.mark.parametrize("name", QUICK)
def test_threads_and_forks_give_the_serial_result(name, monkeypatch):
    job = QUICK[name]
    monkeypatch.setenv("LEPAGE_THREADS", "3")
    with ThreadPoolExecutor(3) as pool:
        results = [future.result() for future in [pool.submit(job) for _ in range(3)]]
    check_in_fork(lambda: np.testing.assert_array_equal(job(), results[0]))
    monkeypatch.setenv("LEPAGE_THREADS", "1")
    np.testing.assert_array_equal(results, [job()] * 3)


def take_the_locks():
    with tiles._lock, global_compiler_lock:
        PROCESS.n_blocks(50).median()


PROPERTY_LOCKS = [
    member.lock
    for member in vars(TabulatedLaw).values()
    if isinstance(member, cached_property) and sys.version_info < (3, 12)
]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("lock", [tiles._lock, global_compiler_lock, *PROPERTY_LOCKS])
def test_a_fork_while_another_thread_holds_a_lock(lock):
    take_the_locks()
    held = threading.Event()

    def hold():
        with lock:
            held.set()
            time.sleep(0.3)

    thread = threading.Thread(target=hold)
    thread.start()
    held.wait()
    check_in_fork(take_the_locks)
    thread.join()


def start_with_cache(folder):
    """A new Python that needs one small kernel."""
    code = "import lepage as lp; print(lp.Stable(1.5).rvs(rng=1))"
    environment = os.environ | {"LEPAGE_CACHE": str(folder), "LEPAGE_QUIET": ""}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", code], env=environment, text=True, **pipes)


def compiled(child):
    """Check the child's answer, and say whether it had to compile."""
    out, err = child.communicate(timeout=PATIENCE)
    assert child.returncode == 0, err
    assert float(out) == lp.Stable(1.5).rvs(rng=1)
    return "compiling" in err


def test_two_processes_fill_one_cold_cache(tmp_path):
    children = [start_with_cache(tmp_path) for _ in range(2)]
    assert sum(map(compiled, children)) >= 1
    assert not compiled(start_with_cache(tmp_path))


def double(x):
    return 2 * x


@contextmanager
def cache_in(folder):
    """Keep new kernels in this folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lepage.numerics.compile.cache_folder", lambda path: str(folder))
        yield


def loads_from(folder):
    with cache_in(folder):
        fresh = kernel(double)
        assert fresh(2.0) == 4
    return bool(fresh.stats.cache_hits)


def test_an_unwritable_cache(tmp_path):
    (tmp_path / "file").touch()  # no folder can be made below it, even by root
    assert [loads_from(tmp_path / "file" / "cache") for _ in range(2)] == [False, False]


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-40], lambda data: data[:200] + bytes(99) + data[299:]],
    ids=["empty", "cut short", "zeroed in part"],
)
def test_a_damaged_cache_is_replaced(tmp_path, files, damage):
    assert not loads_from(tmp_path)
    (path,) = tmp_path.glob(files)
    path.write_bytes(damage(path.read_bytes()))
    assert [loads_from(tmp_path) for _ in range(2)] == [False, True]


def cpu_seconds(pid):
    with open(f"/proc/{pid}/stat") as file:
        return sum(map(int, file.read().rsplit(")")[1].split()[11:13])) / os.sysconf("SC_CLK_TCK")


def rows(n):
    return np.resize(Y, n) + np.linspace(0, 1, n), np.resize(X, (n, 1))


def many_samples():
    """Many fits end with the rows that they have, so this turns those back into an interrupt."""
    with pytest.warns(UserWarning, match="interrupted"):
        table = lp.fit_many(lp.fit_species, [SIZES] * 20_000)
    if (table["error"] == "interrupted").any():
        raise KeyboardInterrupt


LONG = {
    "bayes": lambda: lp.regress(*rows(20_000), draws=10**6),
    "a million rows": lambda: [lp.regress(*rows(10**6), method="ml") for _ in range(1000)],
    "series": lambda: lp.regress(Y, X, method="series", draws=10**6),
    "back-test": lambda: lp.autoregress(rows(10**4)[0], 1, method="ml").backtest(refits=4000),
    "mixture": lambda: lp.fit_mixture(rows(2000)[0], draws=10**6),
    "filter": lambda: LEVEL.filter(rows(10**5)[0], particles=10**4),
    "state-space fit": lambda: lp.fit_state_space(rows(1000)[0], draws=10**5),
    "species table": many_samples,
    "draws": lambda: SERIES.rvs(10**8),
}


def listen_for_ctrl_c():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.callbacks.clear()  # JAX's, left by earlier tests, would swallow the interrupt
    gc.freeze()  # and so would the finalisers of those tests' garbage


@pytest.mark.parametrize("name", LONG)
def test_ctrl_c_ends_a_long_job(name, monkeypatch):
    monkeypatch.setenv("LEPAGE_THREADS", "2")

    def job():
        listen_for_ctrl_c()
        with pytest.raises(KeyboardInterrupt):
            LONG[name]()

    with forked(job) as child:
        while child.is_alive() and cpu_seconds(child.pid) < 1:
            time.sleep(0.02)
        os.kill(child.pid, signal.SIGINT)
        child.join(PATIENCE)  # each job would take far longer
        assert child.exitcode == 0


def draw(rng: np.random.Generator) -> float:
    return rng.random()


def pair(size: int) -> tuple[np.ndarray, np.ndarray]:
    return np.empty(size), np.empty(size)


@pytest.mark.parametrize(("function", "argument"), [(draw, RNG), (pair, 3)])
def test_ctrl_c_while_numba_converts_values(function, argument, tmp_path):
    def job():
        listen_for_ctrl_c()
        signal.signal(signal.SIGALRM, lambda *where: signal.getsignal(signal.SIGINT)(*where))
        for _ in range(300):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 3e-4)
                while True:
                    call(argument)
            assert signal.getsignal(signal.SIGINT) is signal.default_int_handler

    with cache_in(tmp_path):
        call = kernel(function)
        call(argument)
    check_in_fork(job)


def test_the_command_shows_a_bar_and_ctrl_c_leaves_a_clean_screen(tmp_path):
    np.savetxt(tmp_path / "y.csv", rows(2000)[0], header="y", comments="")
    command = [sys.executable, "-m", "lepage", "cluster", tmp_path / "y.csv", "--draws", "50000"]
    QUICK["mixture"]()
    terminal, device = os.openpty()
    child = subprocess.Popen(
        command,
        stdout=device,
        stderr=device,
        env=os.environ | {"TERM": "xterm", "LEPAGE_QUIET": ""},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(device)
    watchdog = threading.Timer(PATIENCE, child.kill)
    watchdog.start()
    shown = b""
    with suppress(OSError):  # raised when the child closes the terminal
        while shown.count(b"Sampling") < 2:  # the bar has been drawn and redrawn
            shown += os.read(terminal, 4096)
        child.send_signal(signal.SIGINT)
        while True:
            shown += os.read(terminal, 4096)
    watchdog.cancel()
    os.close(terminal)
    assert child.wait() == 130
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l")  # the cursor is back
    assert shown.rsplit(b"\x1b[2K")[-1].strip() == b"lepage: interrupted"  # after the last erasure


TOO_LARGE = [
    STABLE.rvs,
    STABLE.moment,
    SERIES.rvs,
    SERIES.draw_arrivals,
    PROCESS.sample_partition,
    PROCESS.stick_weights,
    PROCESS.sample_measure,
    PROCESS.expected_frequencies,
    GROWTH.sample_paths,
    LEVEL.simulate,
    LEVEL.online,
    lambda n: SERIES.residual_rvs(n, 1000),
    lambda n: lp.PoissonSeries(STABLE, n).rvs(),
    lambda n: lp.PositiveTemperedStable(0.5).rvs(n),
    lambda n: lp.GeneralizedMittagLeffler(0.5, 1).rvs(n),
    lambda n: lp.GeneralizedMittagLeffler(0.5, 1).rvs(10**6, method="series", terms=10**7),
    lambda n: lp.StableMeasure(0.9).sample(1 / n),
    lambda n: lp.GammaMeasure().sample().rvs(n),
    lambda n: PROCESS.n_blocks(100).rvs(n),
    lambda n: PROCESS.n_blocks(100).moment(n),
    lambda n: PROCESS.sample_new(10, **STATE, size=n),
    lambda n: PROCESS.new_blocks_limit(**STATE).joint_rvs(n),
    lambda n: GROWTH.new_output(10**4, **STATE, draws=n),
    lambda n: GROWTH.sample_paths(10, n),
    lambda n: lp.Counts.from_abundances(SIZES).head(n),
    lambda n: lp.fit_species(SIZES, draws=n),
    lambda n: lp.fit_species(SIZES).frequencies(n),
    lambda n: lp.fit_species(SIZES).backtest(repeats=n),
    lambda n: lp.regress(Y, X, draws=n),
    lambda n: lp.regress(Y, X, chains=n),
    lambda n: lp.regress(Y, X, method="series", cutoff=n),
    lambda n: lp.fit_stable(Y, weights=np.full(len(Y), 1e4 * n)),
    lambda n: lp.fit_stable(Y).goodness_of_fit(repeats=n),
    lambda n: lp.autoregress(Y, 1, method="ml").forecast(n),
    lambda n: lp.autoregress(Y, 1, method="ml").forecast(2, paths=n),
    lambda n: lp.fit_mixture(Y, draws=n),
    lambda n: lp.fit_mixture(Y, chains=n),
    lambda n: LEVEL.smooth(Y, particles=n),
    lambda n: LEVEL.filter(Y, particles=50).forecast(n),
    lambda n: lp.fit_state_space(Y, particles=n),
    lambda n: lp.fit_state_space(Y, draws=n),
    lambda n: lp.fit_state_space(Y, chains=n),
]


def test_sizes_past_the_limits_are_refused_under_a_memory_cap():
    def job():
        import resource

        with open("/proc/self/statm") as file:
            cap = int(file.read().split()[0]) * resource.getpagesize() + 2**31
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        for call in TOO_LARGE:
            for size in (3 * 10**9, 10**30):
                with pytest.raises(ValueError, match=r"limit|must be"):
                    call(size)

    check_in_fork(job)
