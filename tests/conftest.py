"""What must happen before the tests are shared out among processes."""

import warnings
from contextlib import suppress

import pytest


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """ArviZ 0.23 writes a daily stamp on import, and fails if two processes do so at once."""
    with suppress(ImportError), warnings.catch_warnings(action="ignore"):
        import arviz  # noqa: F401
