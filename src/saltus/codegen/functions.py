"""The compiled functions through which kernels reach a Program's formulas, draws and external calls."""

import ctypes
import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from saltus.codegen.leaves import enclosure_leaf, value_leaf
from saltus.errors import ModelError
from saltus.expr.graph import Call
from saltus.jit import jitted
from saltus.jit.native import bind
from saltus.kernels.state.path import Leaf
from saltus.kernels.state.tables import ALARM
from saltus.lowering.derived import per_program
from saltus.lowering.program import Program
from saltus.numerics.random.distributions import DISTRIBUTIONS

_LEAF = ctypes.CFUNCTYPE(
    ctypes.c_double,
    ctypes.c_int64,
    ctypes.POINTER(ctypes.c_double),
    ctypes.POINTER(ctypes.c_int32),
    ctypes.c_int64,
    ctypes.c_void_p,
)


@per_program
def leaves(program: Program) -> list[Any]:
    """The leaf of each family."""
    formulas = {family: kind for family, kind in enumerate(program.families) if not isinstance(kind, Call)}
    value = value_leaf(formulas) if formulas else None
    return [
        value if family in formulas else _call(program, family) for family in range(len(program.families))
    ]


@per_program
def enclosure(program: Program, rates_too: bool) -> Any:
    """The leaf that encloses what varies between jumps, and if asked, the coefficients of rates."""
    wanted = program.enclosed_families() | (program.lazy_families() if rates_too else set())
    formulas = {family: program.families[family] for family in sorted(wanted)}
    return enclosure_leaf(formulas) if formulas else None


def _call(program: Program, family: int) -> Any:
    call = program.families[family]
    if call.function is None:
        return bind(DISTRIBUTIONS[call.name].entry)
    return External(call, len(program.cells.inputs.row(int(np.argmax(program.cells.family == family)))))


class External:
    """A user's function as a leaf. A leaf may not raise, so this one sets ALARM, and keeps the exception."""

    def __init__(self, call: Call, arity: int) -> None:
        self.function: Any = call.function
        self.name, self.arity = call.name, arity
        self.raised = threading.local()
        if jitted.is_jitted(self.function):
            self._entry = _native(self.function, self.name, arity)
            self.address = self._entry.address
        else:
            self._entry = _LEAF(self)
            self.address = ctypes.cast(self._entry, ctypes.c_void_p).value

    def __call__(self, family: int, x: Any, inputs: Any, at: int, stream: object) -> float:
        try:
            return float(self.function(*(x[inputs[at + i]] for i in range(self.arity))))
        except BaseException as error:
            if not x[ALARM]:
                x[ALARM], self.raised.error = family + 1, error
            return np.nan


@lru_cache  # many rules may call one function
def _native(function: Callable[..., float], name: str, arity: int) -> Any:
    scope: dict[str, Any] = {"function": function, "nan": np.nan, "ALARM": ALARM}
    arguments = ", ".join(f"x[inputs[at + {i}]]" for i in range(arity))
    exec(
        "def leaf(family, x, inputs, at, stream):\n"
        f"    try:\n        return float(function({arguments}))\n"
        "    except Exception:\n        x[ALARM] = family + 1\n        return nan",
        scope,
    )
    try:
        return jitted.entry_point(scope["leaf"], Leaf)
    except jitted.CompileError as error:
        raise ModelError(
            f"Numba cannot compile {name} as a function of {arity} floats that returns one."
        ) from error
