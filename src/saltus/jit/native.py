"""How plain Python becomes machine code.

Kernels neither allocate nor raise: they return a status. Functions marked `inline` or `outline` stay
callable from Python, and are compiled into whichever entry point calls them. `bind` compiles an entry
point from its annotations, once per installation.
"""

import ctypes
import linecache
import pickle
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pkgutil import resolve_name
from types import FunctionType
from typing import Any, TypeVar, get_type_hints

import numba
from numba.core.base import BaseContext
from numba.core.ccallback import CFunc
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.extending import register_jitable

from saltus.jit import cache as disk
from saltus.jit.deferral import Deferred, Kernel, is_deferring
from saltus.jit.drafts import optimise_busy
from saltus.jit.linking import EntryCompiler, LinkingCompiler
from saltus.jit.pointers import numba_type
from saltus.jit.structs import Struct

Function = TypeVar("Function", bound=Callable[..., Any])

# No fast-math flag is set, because vector and scalar code must agree bit for bit. Without Numba's runtime
# (`_nrt`), no references are counted, and a kernel that allocates does not compile.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
_LINKED = _OPTIONS | {"no_cfunc_wrapper": True, "pipeline_class": LinkingCompiler}
_lock = threading.RLock()


def inline(function: Function) -> Function:
    """Mark a function that is copied into each of its callers."""
    return register_jitable(forceinline=True, **_LINKED)(function)


def outline(function: Function) -> Function:
    """Mark a function that is large or seldom called. LLVM chooses whether to copy it."""
    return register_jitable(**_LINKED)(function)


@cache
def _file_name(function: Kernel) -> str:
    """A closure's functions go by name, since their pickles differ with how and where they were imported."""
    source = "".join(linecache.getlines(function.__code__.co_filename))
    cells = (cell.cell_contents for cell in function.__closure__ or ())
    closure = [_file_name(each).encode() if isinstance(each, FunctionType) else dumps(each) for each in cells]
    place = function.__module__, function.__qualname__, function.__code__.co_firstlineno
    return f"{function.__name__}-{disk.digest(repr(place).encode(), source.encode(), *closure)}.nbc"


def is_cached(function: Kernel) -> bool:
    return disk.read(_file_name(function)) is not None


class _Cache:
    """Keeps one function's machine code, in place of Numba's cache.

    Numba's cache would run a damaged file, and numbers its files without a lock. It also imports the whole
    compiler before it loads anything, which slows start-up by half.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = _file_name(function)

    def load_overload(self, signature: object, context: BaseContext) -> CompileResult | None:
        rtsys.initialize(context)
        content = disk.read(self.name)
        return None if content is None else CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, signature: object, compiled: CompileResult) -> None:
        if not compiled.library.has_dynamic_globals:  # such code holds addresses in this process
            disk.write(self.name, dumps(compiled._reduce()))


class Native:
    """A compiled entry point: an address for kernels, and a callable that releases the GIL for Python."""

    def __init__(self, function: Callable[..., Any]) -> None:
        hints = get_type_hints(function)
        result = hints.pop("return")
        signature = tuple(map(numba_type, hints.values())), numba_type(result)
        self.function = function
        self.compiled = CFunc(function, signature, locals={}, options=_OPTIONS, pipeline_class=EntryCompiler)
        self.compiled._cache = _Cache(function)
        self.compiled.compile()
        self.address = self.compiled.address
        self._call = c_function(self.address, get_type_hints(function))

    def __call__(self, *arguments: Any) -> Any:
        optimise_busy()
        return self._call(*arguments)


def c_function(address: int, hints: dict[str, Any]) -> Callable[..., Any]:
    """The machine code at an address, as a Python function with these annotations."""
    ctypes_of: dict[Any, Any] = {float: ctypes.c_double, int: ctypes.c_int64, type(None): None}
    *parameters, result = (ctypes_of.get(hint, ctypes.c_void_p) for hint in hints.values())
    call = ctypes.CFUNCTYPE(result, *parameters)(address)
    return lambda *arguments: call(*map(_c_value, arguments))


def _c_value(argument: Any) -> Any:
    if isinstance(argument, Struct):
        return argument.address
    return argument.ctypes.data if getattr(argument, "ndim", 0) else argument


_natives: dict[Kernel, Native] = {}
_closures: dict[str, Kernel] = {}
_uncompiled = ContextVar("uncompiled", default=False)


@contextmanager
def uncompiled() -> Iterator[None]:
    """Within this, and on this thread, `bind` leaves functions as Python."""
    token = _uncompiled.set(True)
    try:
        yield
    finally:
        _uncompiled.reset(token)


def is_compiling() -> bool:
    return not (numba.config.DISABLE_JIT or _uncompiled.get())


def bind(function: Function) -> Function:
    """An entry point, ready to call or to store in a Struct. With `NUMBA_DISABLE_JIT=1` it stays Python."""
    if not is_compiling():
        return function
    if function not in _natives and is_deferring() and function.__module__.startswith("saltus."):
        deferred = Deferred(function, _native, _is_ready)
        if deferred.stays_deferred():
            return deferred  # type: ignore[return-value]
    return _native(function)  # type: ignore[return-value]


def are_ready(*functions: Kernel) -> bool:
    """Whether `bind` defers none of these entry points. It lists those that it does."""
    return not [function for function in functions if isinstance(bind(function), Deferred)]


def _native(function: Kernel) -> Native:
    with _lock:
        if function not in _natives:
            _natives[function] = Native(function)
        return _natives[function]


def _is_ready(function: Kernel) -> bool:
    return function in _natives or is_cached(function)


def specialised(function: Function, owner: Callable[..., Any]) -> Function:
    """Name a closure after the function it was made for, so that it gets cache files of its own."""
    name = f"{owner.__module__.rpartition('.')[2]}_{owner.__name__}_{function.__name__}"
    function.__name__ = function.__qualname__ = name
    _closures[name_of(function)] = function
    return function


def name_of(function: Kernel) -> str:
    """By which another process that has imported saltus can find an entry point."""
    return f"{function.__module__}:{function.__qualname__}"


def named(name: str) -> Kernel:
    return _closures.get(name) or resolve_name(name)
