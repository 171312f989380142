"""Numba's compiler, cut down to what kernels need.

Numba would optimise each function and emit its machine code, and then do both again in every caller. Here a
function stays LLVM IR until an entry point links it in, since only an entry point's machine code is ever run.
Numba's passes for arrays, inner functions, `with`, `raise` and reference counts are left out.
"""

import gc
from collections.abc import Callable, Iterator
from types import SimpleNamespace

import llvmlite.binding as llvm
from numba.core import typed_passes, untyped_passes
from numba.core.codegen import CodeLibrary, JITCodeLibrary
from numba.core.compiler import CompilerBase, CompileResult, Flags, StateDict
from numba.core.compiler_machinery import PassManager
from numba.core.targetconfig import ConfigStack

from saltus.jit.inference import RememberingContext

_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.RewriteSemanticConstants,
    untyped_passes.DeadBranchPrune,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class _Pipeline(PassManager):
    def run(self, state: StateDict) -> None:
        """Every caller shows the same flags to what it calls.

        Numba compiles a function again for each set of its callers' flags. It also hands `forceinline` down,
        which would copy all that an `inline` function calls, however large.
        """
        flags = Flags()
        flags.nrt, flags.error_model = state.flags.nrt, state.flags.error_model
        with ConfigStack().enter(flags):
            super().run(state)


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        """Numba would also build and run a pipeline for each function that is only declared."""
        module.data_layout = self._codegen._data_layout
        for function in _defined(module):
            builder = self._codegen._pass_builder()
            builder.getFunctionPassManager().run(function, builder)


class _LinkedLibrary(_Library):
    """LLVM IR that entry points link in. It has no machine code, and so no addresses."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> llvm.ModuleRef:
        return self._final_module

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _EntryLibrary(_Library):
    def finalize(self) -> None:
        self._linking_libraries = _callers_first(self)[1:]
        super().finalize()

    def _optimize_final_module(self) -> None:
        """LLVM can drop or reshape a function only if nothing outside the module may call it."""
        for function in _defined(self._final_module):
            if not function.name.startswith("cfunc."):
                function.linkage = "internal"
        super()._optimize_final_module()


def _defined(module: llvm.ModuleRef) -> Iterator[llvm.ValueRef]:
    return (function for function in module.functions if not function.is_declaration)


def _callers_first(entry: CodeLibrary) -> list[CodeLibrary]:
    """All that an entry point calls. LLVM links in only the functions that the module already refers to."""
    finished: dict[CodeLibrary, None] = {}

    def visit(library: CodeLibrary) -> None:
        if library not in finished:
            for callee in library._linking_libraries if isinstance(library, _Library) else ():
                visit(callee)
            finished[library] = None

    visit(entry)
    return list(reversed(finished))


class LinkingCompiler(CompilerBase):
    """Compiles a function that entry points call."""

    library: type[_Library] = _LinkedLibrary

    def compile_extra(self, function: Callable[..., object]) -> CompileResult:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        self.state.typingctx = self.state.targetctx.typing_context = RememberingContext(self.state.typingctx)
        return super().compile_extra(function)

    def define_pipelines(self) -> list[PassManager]:
        pipeline = _Pipeline("kernel")
        for stage in _PASSES:
            pipeline.add_pass(stage)
        pipeline.finalize()
        return [pipeline]


class EntryCompiler(LinkingCompiler):
    """Compiles an entry point, with all that it calls, to machine code."""

    library = _EntryLibrary

    def compile_extra(self, function: Callable[..., object]) -> CompileResult:
        """Nearly all that Numba allocates stays in use, so looking for garbage meanwhile is wasted."""
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()
