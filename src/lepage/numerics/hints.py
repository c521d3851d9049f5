"""Hints to the compiler, each written as the first statement of a compiled function."""

from typing import Any

from numba import types
from numba.extending import intrinsic


def _hint(*attributes: str) -> Any:
    @intrinsic
    def hint(typing: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            for attribute in attributes:
                builder.function.attributes.add(attribute)
            return context.get_dummy_value()

        return types.none(), generate

    return hint


called = _hint("noinline")
"""Keep one copy of a loop that many places call: each copy would be vectorised anew."""

brief = _hint("noinline", "minsize", "optsize")
"""The same, and neither vectorise nor unroll its loops, as they are short."""
