"""The cache and the guard of Ctrl-C, which lean on Numba's internals."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import lepage

CALLER = """
from lepage.callee import value
from lepage.numerics.compile import kernel

@kernel
def call() -> tuple[int]:
    return (value(),)
"""
CALLEE = """
from lepage.numerics.compile import subroutine

@subroutine
def value():
    return {}
"""


@pytest.fixture
def run(tmp_path):
    """Runs code in a new process, on a package of ``numerics`` and a kernel with one callee."""
    package = tmp_path / "lepage"
    shutil.copytree(Path(lepage.__file__).parent / "numerics", package / "numerics")
    (package / "__init__.py").touch()
    (package / "caller.py").write_text(CALLER)
    (package / "callee.py").write_text(CALLEE.format(1))

    def run(code="print(call()[0])", **settings):
        settings |= {"LEPAGE_CACHE": str(tmp_path / "cache"), "LEPAGE_QUIET": ""}
        command = [sys.executable, "-B", "-c", f"from lepage.caller import call\n{code}"]
        return subprocess.run(
            command, cwd=tmp_path, env=os.environ | settings, capture_output=True, text=True
        )

    return run


def test_the_cache_serves_until_a_callee_or_the_cpu_changes(run, tmp_path):
    def answer_and_whether_compiled(**settings):
        done = run(**settings)
        return done.stdout.strip(), "compiling" in done.stderr

    assert answer_and_whether_compiled() == ("1", True)
    assert answer_and_whether_compiled() == ("1", False)
    (tmp_path / "lepage/callee.py").write_text(CALLEE.format(2))
    assert answer_and_whether_compiled() == ("2", True)
    assert answer_and_whether_compiled(NUMBA_CPU_NAME="generic") == ("2", True)
    assert len(list((tmp_path / "cache").iterdir())) == 3


@pytest.mark.skipif(os.name != "posix", reason="sigaction")
def test_another_librarys_handler_of_ctrl_c_survives(run):
    done = run(
        "import faulthandler, signal\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "faulthandler.register(signal.SIGINT)\n"  # a native handler, like that of Polars
        "call()\n"
        "signal.raise_signal(signal.SIGINT)"
    )
    assert done.returncode == 0 and "most recent call first" in done.stderr
