"""Runs the speed benchmarks and rewrites docs/performance.md. Run it while nothing else does.

Names on the command line, such as ``regression``, run only those and keep the page's other parts.
``--data`` is the folder of real data that some of them read.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs/performance.md"
SCRIPTS = (
    *("stable", "fitting", "regression", "real_tables", "reliability", "groups", "curves"),
    *("autoregression", "forecasting", "series", "statespace", "statespace_fit", "partitions"),
    *("species", "species_diversity", "mixture", "clusters", "files", "libraries", "sweep"),
)
INTRODUCTION = """# Performance

`make benchmark` measures all of this and rewrites the page; `python benchmarks/NAME.py` prints one
part, and `ARGS="--data FOLDER"` adds the real data sets that no package ships.
Times are CPU time over all threads, in a warm process, unless a row is about a whole command.
A target is a ratio to a yardstick from the same run, since times move between machines. BLAS and
OpenMP run on one thread, so that their idle spinning counts against nobody. Parts may have been
rerun on a faster or slower machine, so compare times only within a table.

Measured on {processor} with {cores} cores: Python {python}, NumPy {numpy}, Numba {numba}.

The largest gaps that remain, worst first:

1. Mixtures of about ten or more components in many columns may not converge: no move passes often
   between arrangements of nearly equal mass, as the learned scale and the weights hold each.
2. A posterior that no proposal fits takes a random walk of 5 to 30 seconds: a few dozen rounded or
   censored rows with several regressors, or a rate that seldom moves by a step.
3. A state-space fit runs its filter several hundred times. With a trend that takes seconds even
   at 200 steps.
4. The first run of most commands, which compiles, exceeds its limit on a slow machine. That limit
   is in seconds, not a ratio.
5. At small sizes a command's time is nearly all imports: ArviZ, pandas, Numba and Formulaic.
"""


def run(name, data):
    print(name, file=sys.stderr)
    command = [sys.executable, HERE / f"{name}.py", *(["--data", data] if data else [])]
    # The idle threads of BLAS and OpenMP spin, which would count against the peers as CPU time.
    serial = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.check_output(command, text=True, env=serial)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*")
    parser.add_argument("--data")
    given = parser.parse_args()
    old = PAGE.read_text(encoding="utf-8") if PAGE.exists() else ""
    parts = dict(re.findall(r"<!-- (\w+) -->\n(.*?)(?=\n<!-- |\Z)", old, re.S))
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    head = INTRODUCTION.format(
        processor=processor[1] if processor else platform.machine(),
        cores=len(os.sched_getaffinity(0)),
        python=platform.python_version(),
        numpy=version("numpy"),
        numba=version("numba"),
    )
    for name in given.names or SCRIPTS:
        parts[name] = run(name, given.data).replace("\n### ", "\n## ")
        body = [f"<!-- {script} -->\n{parts[script]}" for script in SCRIPTS if script in parts]
        PAGE.write_text("\n".join([head, *body]), encoding="utf-8")
