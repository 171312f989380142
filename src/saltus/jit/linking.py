"""Compiling a function only as part of the entry points that call it.

Numba would optimise each function and emit its machine code, and then do both again in every caller. That
is half the time that compiling takes, and only an entry point's machine code is ever run.
"""

from collections.abc import Callable
from types import SimpleNamespace

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult


class _LinkedLibrary(JITCodeLibrary):
    """LLVM IR that callers link in. It has no machine code, and so no addresses."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class LinkingCompiler(Compiler):
    def compile_extra(self, function: Callable[..., object]) -> CompileResult:
        self.state.library = _LinkedLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
