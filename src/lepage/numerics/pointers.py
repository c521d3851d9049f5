"""Calls of a kernel by its address, so that it is compiled only if it turns out to be needed."""

from typing import Any

from numba import typeof, types
from numba.extending import intrinsic


def address_of(function: Any, *arguments: Any) -> int:
    """Where the machine code of a kernel lies, compiled for arguments like these."""
    kinds = tuple(map(typeof, arguments))
    function.compile(kinds)
    compiled = function.overloads[kinds]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


@intrinsic
def call_address(typing: Any, address: Any, like: Any, arguments: Any) -> Any:
    """In compiled code, call that kernel on a tuple; the result has the type of ``like``."""
    kinds = [types.unliteral(kind) for kind in arguments]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention = context.call_conv
        callee = builder.inttoptr(values[0], convention.get_function_type(like, kinds).as_pointer())
        given = [builder.extract_value(values[2], i) for i in range(len(kinds))]
        status, result = convention.call_function(builder, callee, like, kinds, given)
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return result

    return like(address, like, arguments), generate
