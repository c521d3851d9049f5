"""The table of noise families."""

from lepage.noise import normal, skew_t, stable, student_t
from lepage.noise.family import Family

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        stable.StableNoise(),
        student_t.StudentNoise(),
        skew_t.SkewTNoise(),
        normal.NormalNoise(),
    )
}
