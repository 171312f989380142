"""The kernels and a model's leaves, compiled to PTX.

numba-cuda compiles the same Python as Numba does, with three differences. A call through a Path's function
field goes to a symbol that is defined for each model, so that a GPU makes no indirect call and the size
of its stack is known. `maths` calls libdevice in place of the C library. And `prefetch` does nothing.

A traced leaf is the same LLVM IR as on the CPU, with the functions that it calls defined here.
"""

import operator
import re
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from itertools import chain
from pathlib import Path as File
from typing import Any, get_type_hints

import numpy as np
from llvmlite import ir
from numba import types
from numba.cuda import cgutils
from numba.cuda.compiler import compile_cuda
from numba.cuda.core.compiler_lock import global_compiler_lock
from numba.cuda.cudadrv import nvrtc, nvvm
from numba.cuda.descriptor import cuda_target

from saltus.codegen.tracer import Traced, traced
from saltus.codegen.tracer.values import PURE
from saltus.ensemble.backends.gpu.thread import run_thread
from saltus.jit import cache as disk
from saltus.jit import machine
from saltus.jit.pointers import ArrayType, StructType, field_types, numba_type, prefetch
from saltus.kernels.state.path import Path
from saltus.numerics.arithmetic import maths

Capability = tuple[int, int]
Function = Callable[..., Any]
Field = tuple[str, str]  # The names of a path's part and of its field. The part is "" for the path itself.

ENTRY = "saltus_run_thread"

_DOUBLE, _LONG = ir.DoubleType(), ir.IntType(64)
_UFUNCS: dict[Any, int] = {each: each.nin for each in (np.ceil, np.floor, np.nextafter, np.rint, np.sqrt)}
_PARTS = {name: kind.cls for name, kind in field_types(Path).items() if isinstance(kind, StructType)}
_FIELDS = {
    (owner, name): kind
    for owner, cls in {"": Path, **_PARTS}.items()
    for name, kind in field_types(cls).items()
}
_LISTED = {field: kind.element for field, kind in _FIELDS.items() if isinstance(kind, ArrayType)}
_CALLED = {
    field: kind
    for field, kind in (_FIELDS | _LISTED).items()
    if isinstance(kind, types.ExternalFunctionPointer)
}


def ptx(path: Path, capability: Capability) -> str:
    """`run_thread` as the C function ENTRY, for paths with this one's functions. It is kept on disk."""
    names = [list(map(_name, _functions(path, field))) for field in _CALLED]
    sources = [file.read_bytes() for file in sorted(File(__file__).parent.glob("*.py"))]
    settings = repr((names, capability, version("numba-cuda"), nvvm.NVVM().get_version()))
    name = f"saltus_{disk.digest(settings.encode(), *sources)}.ptx"
    if (code := disk.read(name)) is None:
        arch = nvrtc.get_arch_option(*capability)
        # A fused multiply-add rounds only once, which would change the paths and spoil compensated sums.
        code = nvvm.compile_ir(modules(path, capability), arch=arch, opt=3, fma=False)
        disk.write(name, code)
    return code.decode().strip("\0")


def modules(path: Path, capability: Capability) -> list[str]:
    """The LLVM IR that is compiled to PTX."""
    with global_compiler_lock:
        glue = _context().create_module("saltus")
        symbols = {_declared(glue, field): _functions(path, field) for field in _CALLED}
        symbols[ir.Function(glue, ir.FunctionType(_LONG, [_LONG] * 4), ENTRY)] = [run_thread]
        entries = dict.fromkeys(chain(*symbols.values()))
        leaves = [_adapted(each, glue, symbols) for each in entries if isinstance(each, Traced)]
        parts = [glue]
        for symbol, functions in symbols.items():
            kernels = {
                each: _compiled(each, capability) for each in functions if not isinstance(each, Traced)
            }
            _define(symbol, [kernels.get(each, each) for each in functions])
            parts += [module for kernel in kernels.values() for module in kernel.library.modules]
        _define_maths(glue)
        return [*map(_text, dict.fromkeys(parts)), *dict.fromkeys(leaves)]


def _name(function: Function) -> str:
    """It differs wherever the code does."""
    return function.name if isinstance(function, Traced) else f"{function.__module__}.{function.__qualname__}"


def _adapted(leaf: Traced, glue: ir.Module, symbols: dict[ir.Function, list[Function]]) -> str:
    """A leaf's module for NVVM, with names that no other leaf has. What it calls is added to `symbols`."""
    (text, callees), name = traced(leaf.function), leaf.name
    for function, callee in callees.items():
        result, *arguments = map(_context().get_value_type, _signature(function))
        kind = ir.FunctionType(result, arguments)
        symbols[cgutils.get_or_insert_function(glue, kind, name + callee.lstrip("@"))] = [function]
    text = text.replace(f"@{machine.ENTRY}(", f"@{name}(")
    text = text.replace(f"@{machine.CALLEE}", f"@{name}{machine.CALLEE}")
    text = re.sub(r"@llvm\.(\w+)\.f64", r"@saltus_\1", text).replace(PURE, "nounwind readnone")
    empty, number = _context().create_module(name), len(text)  # no metadata has so large a number
    version = ", ".join(f"i32 {part}" for part in nvvm.NVVM().get_ir_version())
    target = f'target triple = "{empty.triple}"\ntarget datalayout = "{empty.data_layout}"'
    return f"{target}\n{text}\n!nvvmir.version = !{{!{number}}}\n!{number} = !{{{version}}}"


def _functions(path: Path, field: Field) -> list[Function]:
    part, name = field
    owner = vars(path).get(part) if part else path
    held: Any = owner and vars(owner).get(name)
    entries = filter(None, held if field in _LISTED else [held])
    return [each if isinstance(each, Traced) else each.function for each in entries]


def _signature(function: Function) -> list[types.Type]:
    """The type of its result, and then of its arguments."""
    *arguments, result = map(numba_type, get_type_hints(function).values())
    return [result, *arguments]


@cache
def _compiled(function: Function, capability: Capability) -> Any:
    result, *arguments = _signature(function)
    return compile_cuda(function, result, tuple(arguments), cc=capability)


def _declared(module: Any, field: Field) -> Any:
    kind = _context().get_value_type(_CALLED[field]).pointee
    symbol = cgutils.get_or_insert_function(module, kind, "_".join(["saltus_path", *field]))
    symbol.attributes.add("noinline")  # Inlining it into every caller makes compiling take minutes.
    return symbol


def _define(symbol: Any, callees: list[Any]) -> None:
    """Make a symbol call its function. If there are several, its first argument says which."""
    builder, context = ir.IRBuilder(symbol.append_basic_block()), _context()

    def call(callee: Any) -> None:
        if isinstance(callee, Traced):
            return _call_leaf(builder, callee)
        kinds = map(context.get_value_type, callee.signature.args)
        values = [builder.inttoptr(value, kind) for value, kind in zip(symbol.args, kinds, strict=True)]
        _, result = callee.fndesc.call_conv.call_internal_no_propagate(
            builder, callee.fndesc, callee.signature, values
        )
        builder.ret(result)

    for at, callee in enumerate(callees):
        if callee is not callees[-1]:
            with builder.if_then(builder.icmp_signed("==", symbol.args[0], _LONG(at))):
                call(callee)
    if callees:
        call(callees[-1])
    else:
        trap = cgutils.get_or_insert_function(symbol.module, ir.FunctionType(ir.VoidType(), []), "llvm.trap")
        builder.call(trap, [])
        builder.unreachable()


def _call_leaf(builder: Any, leaf: Traced) -> None:
    """Numba returns None as a null pointer, where a leaf returns nothing."""
    symbol = builder.function
    returns = get_type_hints(leaf.function)["return"] is not type(None)
    kind = ir.FunctionType(symbol.ftype.return_type if returns else ir.VoidType(), symbol.ftype.args)
    result = builder.call(cgutils.get_or_insert_function(symbol.module, kind, leaf.name), symbol.args)
    builder.ret(result if returns else symbol.ftype.return_type(None))


def _define_maths(glue: ir.Module) -> None:
    """The symbols by which leaves call `maths`."""
    for function, arity in maths.EXTERNAL.items():
        symbol = ir.Function(glue, ir.FunctionType(_DOUBLE, [_DOUBLE] * arity), f"saltus_{function.__name__}")
        builder = ir.IRBuilder(symbol.append_basic_block())
        builder.ret(_libdevice(function.__name__, None, builder, None, symbol.args))


def _text(module: Any) -> str:
    """Arrays go to global memory: constant memory is small, and slow where threads read different places."""
    for function in module.functions:
        if not function.is_declaration and function.name != ENTRY:
            function.linkage = "linkonce_odr"  # LLVM may then drop it once it has been inlined.
    return str(module).replace(f"addrspace({nvvm.ADDRSPACE_CONSTANT})", f"addrspace({nvvm.ADDRSPACE_GLOBAL})")


@cache
def _context() -> Any:
    """The CUDA target, with lowerings that replace the CPU's. Of two lowerings, Numba uses the later."""
    context = cuda_target.target_context
    context.refresh()
    lowerings: list[tuple[Any, ...]] = [(lambda *_: None, prefetch, (ArrayType, types.int64))]
    for field in _CALLED:
        if field in _LISTED:
            lowerings.append((partial(_field, field), operator.getitem, (_FIELDS[field], types.int64)))
        else:
            context._insert_getattr_defn(
                [(partial(_field, field), field[1], (StructType(_PARTS.get(field[0], Path)),))]
            )
    for function, arity in (maths.EXTERNAL | _UFUNCS).items():
        lowerings.append((partial(_libdevice, function.__name__), function, (types.float64,) * arity))
    context.insert_func_defn(lowerings)
    return context


def _field(field: Field, context: Any, builder: Any, *_: Any) -> Any:
    return _declared(builder.module, field)


def _libdevice(name: str, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    extreme = {"minimum": "fmin", "maximum": "fmax"}.get(name)
    kind = ir.FunctionType(_DOUBLE, [_DOUBLE] * len(values))
    callee = cgutils.get_or_insert_function(builder.module, kind, f"__nv_{extreme or name}")
    result = builder.call(callee, values)
    if extreme:  # libdevice's fmin and fmax ignore a NaN, but the CPU's functions return it.
        return builder.select(builder.fcmp_unordered("uno", *values), builder.fadd(*values), result)
    return result
