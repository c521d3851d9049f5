"""What the benchmarks share: timing, and one row for each figure beside its target."""

import argparse
import compileall
import subprocess
import sys
import time
import venv
from importlib.util import find_spec
from pathlib import Path


def options():
    """The arguments that every benchmark takes."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", type=Path, help="folder with counts/ and files/ (optional)")
    parser.add_argument("--seed", type=int, default=0, help="seed of the inputs")
    return parser.parse_args()


def cpu_seconds(function, repeats=5):
    """The least CPU time, over all threads, of ``function(i)``; call 0 warms up, untimed."""
    times = []
    for i in range(repeats + 1):
        start = time.process_time()
        function(i)
        times.append(time.process_time() - start)
    return min(times[1:])


def process_seconds(command, repeats=3):
    """The least wall time of a whole process, with lepage's bytecode there, as in an install."""
    compileall.compile_dir(Path(find_spec("lepage").origin).parent, quiet=1)
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times)


def duration(seconds):
    """A time in a unit that suits it."""
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


def heading(title):
    """Start a Markdown table of ``row``s."""
    print(f"\n### {title}\n\n| Job | lepage | Yardstick | Figure | Target | Met |")
    print("|---|---|---|---|---|---|", flush=True)


def row(job, ours, yardstick, figure, *, at_least=None, at_most=None):
    """Print a figure, usually a ratio, beside its target."""
    target = met = ""
    if at_least is not None:
        target, met = f"≥ {at_least:g}", "yes" if figure >= at_least else "**no**"
    if at_most is not None:
        target, met = f"≤ {at_most:g}", "yes" if figure <= at_most else "**no**"
    shown = f"{figure:,.0f}" if figure >= 1000 else f"{figure:.3g}"
    print(f"| {job} | {ours} | {yardstick} | {shown} | {target} | {met} |", flush=True)


def peer_python(name, *requirements):
    """The interpreter of an environment for a peer that needs an older NumPy, made on first use."""
    folder = Path(__file__).parent.parent / f".venv-{name}"
    python = folder / "bin/python"
    if not (done := folder / "done").exists():
        venv.create(folder, with_pip=True)
        install = [python, "-m", "pip", "install", "--quiet", *requirements]
        subprocess.run(install, check=True, stdout=sys.stderr)
        done.touch()
    return python
