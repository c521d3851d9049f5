import copy
from typing import NamedTuple

import numpy as np

from lepage.numerics.compile import lean_kernel
from lepage.numerics.packed import Packed, item


class Inner(NamedTuple):
    flag: bool
    other: bool
    codes: np.ndarray
    last: bool


class Outer(NamedTuple):
    early: bool
    inner: Inner
    count: int
    table: np.ndarray
    factor: float


def _read(outers, place):
    one = item(outers, place)
    one.table[1, 2] = one.factor * one.inner.codes[-1] * one.count
    return one.early + 2 * one.inner.flag + 4 * one.inner.other + 8 * one.inner.last


def test_compiled_code_reads_and_writes_each_tuple():
    first = Outer(True, Inner(False, True, np.uint32([1, 2]), False), 3, np.zeros((2, 3)), 0.5)
    second = Outer(False, Inner(True, False, np.uint32([7]), True), -1, np.zeros((4, 5)), 2.0)
    packed, read = Packed(first, second), lean_kernel(_read)
    assert [read(packed, 0), read(packed, 1)] == [5, 10] and packed.count == 3
    assert first.table[1, 2] == first.table.sum() == 3
    assert second.table[1, 2] == second.table.sum() == -14


def test_a_copy_has_its_own_arrays_and_each_order_its_own_type():
    inner, read = Inner(False, False, np.uint32([4]), False), lean_kernel(_read)
    for table in np.zeros((2, 3), order="F"), np.zeros((4, 6))[::2, ::2]:
        packed = copy.deepcopy(Packed(Outer(True, inner, 1, table, 1.0)))
        read(packed, 0)
        assert packed.table[1, 2] == 4 and not table.any()
        read(Packed(Outer(True, inner, 1, table, 1.0)), 0)
        assert table[1, 2] == table.sum() == 4
