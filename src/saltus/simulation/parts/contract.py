"""What each part of a path provides. Its state is a Struct in `kernels/state/`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from saltus.jit.structs import Reals
from saltus.kernels.state.path import Path
from saltus.lowering.program import Program
from saltus.simulation.tolerances import Stepping


class Setup(NamedTuple):
    """What parts are built from."""

    program: Program
    stepping: Stepping
    t0: float
    stops: Reals  # the user's tstops, ending with infinity
    method: str


class Buffer(NamedTuple):
    """Memory that grows as a path goes."""

    grow: Callable[[Path], int]  # doubles it if it is full, and gives its new size in bytes; or else 0
    holds: str
    remedy: str  # for when memory runs out
    actions: Callable[[Path], Any] | None = None  # that its entries are for


class Part(NamedTuple):
    is_needed: Callable[[Program], Any]
    attach: Callable[[Path, Setup], None]  # gives a new path the part's state
    link: Callable[[Path, Program], None]  # gives that its kernels, including any that the path has asked for
    buffers: tuple[Buffer, ...] = ()
