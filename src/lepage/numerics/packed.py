"""Named tuples of arrays that lean kernels take by a pointer.

Numba hands a tuple over as its hundreds of scalars. For a large one, the code that does so at each
call, and from Python, takes longer to compile than the kernel's own.
"""

import struct
from typing import Any

import numpy as np
from numba import typeof, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)


class _Pointer(types.Type):
    def __init__(self, whole: Any) -> None:
        self.whole = whole
        super().__init__(f"packed {whole}")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return f"packed_{self.whole.instance_class.__name__}", ()


_POINTERS: dict[Any, _Pointer] = {}  # finding a type takes a millisecond


class Packed:
    """Tuples of one type, laid out as compiled code reads them. It keeps their arrays alive.

    Its fields are those of the first, here and in compiled code, where ``item`` gives the others.
    """

    def __init__(self, *items: Any) -> None:
        self.items, self.memory = (
            items,
            np.frombuffer(b"".join(map(_bytes, items)), np.int64).copy(),
        )
        self.address, (kind,) = self.memory.ctypes.data, set(map(_kind, items))
        if kind not in _POINTERS:
            _POINTERS[kind] = _Pointer(typeof(items[0]))
        self._numba_type_ = _POINTERS[kind]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.items[0], name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Packed, self.items  # a copy's arrays lie elsewhere


def _kind(value: Any) -> Any:
    if isinstance(value, tuple):
        return type(value), *map(_kind, value)
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype, value.ndim, flags.c_contiguous, flags.fnc, flags.writeable
    return _CODES[type(value)]


_CODES = {bool: "?", np.bool_: "?", int: "q", np.int64: "q", float: "d", np.float64: "d"}


def _bytes(fields: tuple[Any, ...]) -> bytes:
    """As a C struct. An array has two owners, which are left out, and then its description."""
    codes, values = "", []
    for one in fields:
        if isinstance(one, tuple):
            values.append(_bytes(one))
            codes += f"0q{len(values[-1])}s"
        elif isinstance(one, np.ndarray):
            values += [0, 0, one.size, one.itemsize, one.ctypes.data, *one.shape, *one.strides]  # type: ignore[list-item]
            codes += f"{5 + 2 * one.ndim}q"
        else:
            values.append(one)
            codes += _kind(one)
    return struct.pack(codes + "0q", *values)


@register_model(_Pointer)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, pointer: _Pointer) -> None:
        whole = manager.lookup(pointer.whole).get_value_type()
        super().__init__(manager, pointer, whole.as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Pointer

    def generic_resolve(self, pointer: _Pointer, name: str) -> Any:
        return dict(zip(pointer.whole.fields, pointer.whole, strict=True)).get(name)


@lower_getattr_generic(_Pointer)
def _field(context: Any, builder: Any, pointer: _Pointer, value: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, value, 0, pointer.whole.fields.index(name)))


@unbox(_Pointer)
def _unbox(pointer: _Pointer, packed: Any, c: Any) -> Any:
    number = c.pyapi.object_getattr_string(packed, "address")
    address = c.pyapi.long_as_voidptr(number)
    c.pyapi.decref(number)
    return NativeValue(c.builder.bitcast(address, c.context.get_value_type(pointer)))


@intrinsic
def item(typing: Any, pointer: Any, place: Any) -> Any:
    """In compiled code, the tuple at this place of a ``Packed``."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.gep(values[0], [values[1]])

    return pointer(pointer, types.int64), generate
