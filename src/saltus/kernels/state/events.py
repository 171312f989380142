"""The part of a path that does more than add stoichiometry: effects, delays, events and records."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from saltus.jit.structs import Flags, Indices, Longs, Reals, Struct
from saltus.numerics.containers.heap import Heap

if TYPE_CHECKING:
    from saltus.kernels.state.path import Path


class Log(Struct):
    """Recorded firings. A row is the path's index, the time, the action, then values before and after."""

    values: Reals
    width: int
    rows: int
    row: int


class Spread(Struct):
    """Changes on their way through the eager cells."""

    queue: Indices  # level i starts at `first[i]`, and has `waiting[i]` slots
    first: Indices
    waiting: Indices
    queued: Flags
    before: Reals
    error: Reals  # a bound on a SUM's rounding since it was last added up afresh


class EventState(Struct):
    """Actions that are due at a known time."""

    heap: Heap
    action: Indices
    timer: Indices  # that made the entry, or -1
    epoch: Longs
    payload: Reals  # `width` captured values an entry
    scratch: Reals  # the new values of the action in hand
    width: int
    free: Indices
    unused: int
    reserve: int  # entries that one action may need
    issued: int
    ticks: Longs  # by timer
    epochs: Longs  # by action after the channels: how often its condition has turned false; -1 once spent
    instant: float
    cascade: int  # triggers at that instant
    spread: Spread
    log: Log
    perform: Callable[["Path", int], None]  # carries out an action
    serve: Callable[["Path", int], int]  # does a Task
    rank: Callable[["Path"], None]  # moves the due event of highest priority to the front
