import signal

import pytest

from lepage.numerics.interrupts import guarded


@pytest.fixture(autouse=True)
def default_handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_in_a_finaliser_is_not_lost():
    class Finalised:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        guarded(lambda: bool(Finalised()))


def test_ctrl_c_waits_for_a_call_to_llvm():
    steps = []
    scope = {"__name__": "llvmlite.binding.module", "steps": steps}
    scope["interrupt"] = lambda: signal.raise_signal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        guarded(exec, "interrupt(); steps.append('finished')", scope)
    assert steps == ["finished"]
