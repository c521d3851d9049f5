"""Numba's compiler, without the work that it would do twice.

Numba optimises each function and turns it into machine code, and then does both again in every
caller, which gets a copy. A subroutine is only ever run as such a copy, so here it is only tidied,
and the kernel that calls it optimises the whole once.
"""

import gc
from types import SimpleNamespace
from typing import Any, ClassVar

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _KernelLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        # Numba would set up its passes anew for each function that is merely declared.
        module.data_layout = self._codegen._data_layout
        defined = [function for function in module.functions if not function.is_declaration]
        super()._optimize_functions(SimpleNamespace(functions=defined))


class _SubroutineLibrary(_KernelLibrary):
    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda *_: None)  # there is no machine code to hold one

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class KernelCompiler(Compiler):
    """For functions that Python calls, or that are called by address."""

    library_class: ClassVar[type[JITCodeLibrary]] = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        library.enable_object_caching()
        self.state.library = library
        collecting = gc.isenabled()
        gc.disable()  # the compiler's many objects mostly stay, and would be scanned many times
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class SubroutineCompiler(KernelCompiler):
    """For functions that only other compiled code calls."""

    library_class = _SubroutineLibrary
    _done: ClassVar[dict[Any, Any]] = {}

    def compile_extra(self, function: Any) -> Any:
        # Numba would compile it again for each caller that has other options.
        key = function, tuple(self.state.args), self.state.flags.copy()
        if key not in self._done:
            self._done[key] = super().compile_extra(function)
        return self._done[key]._replace(metadata={})  # in which each user enters its times
