"""Optional dependencies, and what to say when one is absent."""

from importlib import import_module
from types import ModuleType

# The packages of each extra in pyproject.toml.
EXTRAS = {
    "arviz": 'arviz "h5netcdf[h5py]"',
    "biom": "biom-format",
    "parquet": "pyarrow",
    "sklearn": "scikit-learn",
    "pymc": "pymc",
    "jax": "jax numpyro",
    "dask": '"dask[distributed]"',
}


class MissingExtra(ImportError):
    """An optional dependency is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Import a module of an extra, or name the command that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"{error.name or module} is not installed; run: pip install {EXTRAS[extra]} "
            f'(or, in a clone of lepage: pip install ".[{extra}]")',
            name=module,
        ) from error
