"""Tracing a whole function, and its calls to the kernels' functions."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, get_type_hints

import numpy as np

from saltus.codegen.tracer.memory import called, llvm_type, passed, symbolic
from saltus.codegen.tracer.trace import Trace, active, current, is_tracing
from saltus.codegen.tracer.values import Untraceable, vector, width_of
from saltus.jit.cache import digest
from saltus.jit.machine import ENTRY, Effort, machine_code
from saltus.jit.native import bind, c_function, is_compiling

Function = Callable[..., Any]


class Module(NamedTuple):
    text: str  # LLVM IR, which defines `machine.ENTRY`
    callees: dict[Function, str]  # with their symbols


def traced(function: Function) -> Module:
    *hints, result = get_type_hints(function).values()
    token = active.set(trace := Trace())
    try:
        with np.errstate(all="ignore"):  # operations on constants alone are done now
            value = function(*(symbolic(f"%a{at}", hint) for at, hint in enumerate(hints)))
        trace.do("ret void" if llvm_type(result) == "void" else f"ret {passed(value, result)}")
    finally:
        active.reset(token)
    parameters = [f"{llvm_type(hint)} %a{at}" for at, hint in enumerate(hints)]
    return Module(trace.text(llvm_type(result), parameters), trace.callees)


class Traced:
    """A compiled entry point, like a `Native`. Its machine code is freed with it."""

    def __init__(self, function: Function, effort: Effort) -> None:
        text, callees = traced(function)
        self.function = function
        called_by_name = repr([(each.__module__, each.__qualname__) for each in callees])
        self.name = f"{ENTRY}_{digest(text.encode(), called_by_name.encode())}"  # it differs if the code does
        self._code = machine_code(text, tuple(bind(each).address for each in callees), effort)  # type: ignore[attr-defined]
        self.address = self._code.address
        self._call = c_function(self.address, get_type_hints(function))

    def __call__(self, *arguments: Any) -> Any:
        return self._call(*arguments)


def compiled(function: Function, effort: Effort = Effort.QUICK) -> Any:
    """An entry point, ready to call or to store in a Struct. Where `bind` leaves Python, so does this."""
    return Traced(function, effort) if is_compiling() else function


@cache
def _hints(function: Function) -> list[Any]:
    return list(get_type_hints(function).values())


def call(function: Function, *arguments: Any) -> Any:
    """Call a kernel's function, which is compiled once per installation. Vectors go item by item."""
    *hints, result = _hints(function)
    width = max(
        (width_of(each) for each, hint in zip(arguments, hints, strict=True) if hint is float), default=1
    )
    if width > 1:
        columns = (
            each if hint is float and width_of(each) > 1 else [each] * width
            for each, hint in zip(arguments, hints, strict=True)
        )
        return vector([call(function, *row) for row in zip(*columns, strict=True)])
    if not is_tracing():
        return function(*arguments)
    trace = current()
    symbol, listed = trace.callee(function), ", ".join(map(llvm_type, hints))
    trace.declarations[symbol] = f"declare {llvm_type(result)} {symbol}({listed}) nounwind"
    return called(symbol, result, hints, arguments)


def inlined(function: Function, *arguments: Any) -> Any:
    """Trace a kernel's function in place, or `call` it if it branches on its arguments."""
    if not is_tracing():
        try:
            return function(*arguments)
        except ValueError:  # NumPy's, for a branch on a vector
            return call(function, *arguments)
    mark = current().mark()
    try:
        return function(*arguments)
    except Untraceable:
        current().rewind(mark)
        return call(function, *arguments)
