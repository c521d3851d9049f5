"""The table of noise families."""

from typing import Any

import numpy as np

from lepage.noise import normal, skew_t, stable, student_t
from lepage.noise.family import SCALE, Family
from lepage.numerics.checks import check_choice
from lepage.numerics.law import Law

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        stable.StableNoise(),
        student_t.StudentNoise(),
        skew_t.SkewTNoise(),
        normal.NormalNoise(),
    )
}


def choose_noise(
    noise: Any, parameterization: str = "S0"
) -> tuple[Family, dict[str, float], float | None]:
    """The family that ``noise=`` names; for a known law, its parameters and its location too."""
    check_choice("parameterization", parameterization, ("S0", "S1"))
    if not isinstance(noise, Law):
        family = FAMILIES[check_choice("noise", noise, FAMILIES)]
        return family.parameterized(parameterization), {}, None
    for family in FAMILIES.values():
        if (found := family.identify(noise)) and not np.ndim(sum(found[0]) + found[1] + found[2]):
            shapes, loc, scale = found
            names = [shape.name for shape in family.shapes]
            return family, dict(zip(names, shapes, strict=True)) | {SCALE: scale}, float(loc)
    raise ValueError(
        "a known noise law must be one Stable, SkewT or StudentT, with scalar parameters"
    )
