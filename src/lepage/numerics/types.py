"""Type names shared by the whole package."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Values: TypeAlias = Any
"""A NumPy scalar for scalar input, otherwise an array of the broadcast shape."""
Seed: TypeAlias = "int | np.random.SeedSequence | np.random.Generator | None"
Size: TypeAlias = int | tuple[int, ...] | None
