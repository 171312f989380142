"""The order in which processes take the entry points that wait to be compiled.

Compile time roughly follows the length of the bytecode, and a process compiles each function once, however
many of its entry points call it. So each process prefers large entry points, in order that all finish about
together, and those that share functions with its own earlier ones rather than with another's.
"""

import dis
import threading
from collections.abc import Iterable, Iterator
from functools import cache
from types import FunctionType, ModuleType
from typing import cast

from saltus.jit.deferral import Kernel


class Backlog:
    def __init__(self, kernels: Iterable[Kernel]) -> None:
        self._waiting = {kernel: _reached(kernel) for kernel in kernels}
        self._begun: set[FunctionType] = set()
        self._lock = threading.Lock()
        self.size = sum(map(_size, self._waiting.values()))

    def taken(self) -> Iterator[Kernel]:
        """The entry points of one process. Several threads may each take theirs."""
        own: set[FunctionType] = set()

        def merit(kernel: Kernel) -> int:
            functions = self._waiting[kernel]
            return _size(functions - self._begun) + 2 * _size(functions & own)

        while True:
            with self._lock:
                if not self._waiting:
                    return
                kernel = max(self._waiting, key=merit)
                own |= self._waiting.pop(kernel)
                self._begun |= own
            yield kernel


def _size(functions: set[FunctionType]) -> int:
    return sum(len(function.__code__.co_code) for function in functions)


def _reached(kernel: Kernel) -> set[FunctionType]:
    """An entry point and all that it calls."""
    found, waiting = set(), [cast(FunctionType, kernel)]
    while waiting:
        if (function := waiting.pop()) not in found:
            found.add(function)
            waiting += _callees(function)
    return found


@cache
def _callees(function: FunctionType) -> list[FunctionType]:
    names = {each.argval for each in dis.get_instructions(function) if each.opname == "LOAD_GLOBAL"}
    read = [function.__globals__.get(name) for name in names]
    modules = [each for each in read if isinstance(each, ModuleType)]
    read += [vars(module).get(name) for module in modules for name in function.__code__.co_names]
    read += [cell.cell_contents for cell in function.__closure__ or ()]
    return [each for each in read if isinstance(each, FunctionType) and each.__module__.startswith("saltus.")]
