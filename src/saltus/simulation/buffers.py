"""The working memory of a path, and growing it when a kernel finds it FULL."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakSet

import numpy as np

from saltus.jit.structs import Reals
from saltus.kernels.core import tables
from saltus.kernels.core.actions import LOG_HEAD
from saltus.kernels.core.path import ASKED, SPENT, Agenda, Log, Path, Spread, Windows
from saltus.kernels.ssa import hawkes
from saltus.lowering.program import Program
from saltus.numerics.containers.heap import Heap
from saltus.numerics.containers.lists import starts
from saltus.simulation import dde, steppers, variable_rate
from saltus.simulation.memory import free_memory, gigabytes, require_room
from saltus.simulation.ode import Stepping
from saltus.simulation.stall import busiest, say

FIRST_ROWS = 1024  # of a buffer that grows
ENTRY_BYTES = 52  # of the agenda and its heap, beside the payload
TABLE_COPIES, TABLE_COLUMNS = 3, 12  # words held for a row of the log, as the table of firings is made
NOTICEABLE = 2**28  # bytes, at which a buffer that will outgrow the memory is announced
SAMPLED = 1000  # entries, to find the rule that fills a buffer

_growing = threading.Lock()  # so that two threads do not count on the same free memory
_logs: WeakSet[Log] = WeakSet()  # that have grown


def involve(path: Path, program: Program, stepping: Stepping, stops: Reals) -> None:
    """Add what is needed for more than plain jumps."""
    cells, actions, table = path.cells, path.actions, program.windows
    slots, later = cells.size, actions.size - path.channels.size
    path.involved = 1
    path.changed, path.noted = np.zeros(slots, np.int32), np.zeros(slots, np.uint8)
    path.spread = Spread(
        queue=np.zeros(slots, np.int32),
        first=starts(cells.level, cells.levels),
        waiting=np.zeros(cells.levels),
        queued=np.zeros(slots, np.uint8),
        before=np.zeros(slots),
        error=np.zeros(slots),
    )
    carried = actions.carried.lengths().max()
    path.agenda = Agenda(
        heap=Heap(),
        scratch=np.zeros(max(actions.targets.lengths().max(), carried)),
        width=carried,
        reserve=np.count_nonzero(cells.family == tables.TRIGGER) + 2 * actions.timers + 2,
        ticks=np.zeros(actions.timers),
        epochs=np.zeros(later),
        **dict.fromkeys(("action", "timer", "epoch", "payload", "free"), ()),
    )
    grow_agenda(path.agenda)
    path.log = new_log(actions)
    path.windows = Windows(table=table, heap=Heap().grow(table.size), stops=stops)
    path.motion = stepping.motion(program)
    if program.tapes:
        path.history = dde.build(program, path.motion.stride)
    if table.size:
        for name in ("opened", "width", "floor", "scale", "turned", "risen", "jumps", "hurried", "strain"):
            setattr(path.windows, name, np.zeros(table.size))
        path.windows.low, path.windows.high = np.zeros((2, slots))
        variable_rate.equip(path, program)


def new_log(actions: tables.Actions) -> Log:
    width = LOG_HEAD + 2 * actions.observed.lengths().max()
    return Log(values=np.empty(FIRST_ROWS * width), width=width, rows=FIRST_ROWS)


def make_room(path: Path, program: Program) -> None:
    """Link what the path has asked for, and grow the buffers that are full. If one cannot, the path fails."""
    path.full = 0
    if path.involved and program.equations.size:
        steppers.link(path, program)
    if path.involved and path.windows.mode == ASKED:
        variable_rate.link(path, program)
    for number, buffer in enumerate(_BUFFERS):
        try:
            with _growing:
                size = buffer.grow(path, program)
        except MemoryError as error:
            # It stays FULL, so that a later path which takes over these buffers asks again.
            path.fault, path.slot, path.full = SPENT, number, 1
            path.value, path.limit = getattr(error, "size", np.inf), free_memory()
            return
        if size >= NOTICEABLE and size / 2 < NOTICEABLE:
            _forewarn(path, program, buffer, size)


def explain(program: Program, path: Path) -> tuple[str, str]:
    """For a path that has SPENT the memory: what ran out of it, and what follows the time."""
    buffer = _BUFFERS[path.slot]
    needed = f"{gigabytes(path.value)} more" if path.value < np.inf else "more"
    return f"Memory ran out for {buffer.holds}", (
        f": it needs {needed}, and {gigabytes(path.limit)} are free.{_blame(path, program, buffer)} "
        f"{buffer.remedy}"
    )


def _forewarn(path: Path, program: Program, buffer: "Buffer", size: int) -> None:
    start, free = path.x[tables.START], free_memory()
    if size / 2 * (path.until - start) > (size + free) * (path.t - start):
        say(
            f"by t={path.t:.6g}, {buffer.holds} has taken {gigabytes(size)}. At this pace the "
            f"{gigabytes(free)} that are free will not last.{_blame(path, program, buffer)} {buffer.remedy}"
        )


def _blame(path: Path, program: Program, buffer: "Buffer") -> str:
    if buffer.actions is None or not len(actions := buffer.actions(path)):
        return ""
    sample = actions[:: len(actions) // SAMPLED + 1].astype(int)
    return f" Most of it is for {busiest(program, sample.tolist())}."


def _doubled(array: Any) -> Any:
    return np.resize(array, 2 * len(array))


def _grow_pool(path: Path, program: Program) -> int:
    if not (isinstance(state := path.aggregator, hawkes.Branching) and state.size == state.room):
        return 0
    require_room(2 * state.pool.nbytes)
    state.pool, state.room = _doubled(state.pool), 2 * state.room
    return state.pool.nbytes


def _grow_waiting(path: Path, program: Program) -> int:
    if not (path.involved and path.agenda.unused < path.agenda.reserve):
        return 0
    size = 2 * path.agenda.heap.size * (ENTRY_BYTES + 8 * path.agenda.width)
    require_room(size)
    grow_agenda(path.agenda)
    return size


def _grow_past(path: Path, program: Program) -> int:
    if not program.tapes:
        return 0
    old = path.history.values
    dde.grow(path.history)
    return 0 if path.history.values is old else path.history.values.nbytes


def _grow_log(path: Path, program: Program) -> int:
    """Room is kept for the table that all the threads' logs become, or there would be no partial result."""
    if not (path.involved and (log := path.log).row == log.rows):
        return 0
    rows = log.rows + sum(other.rows for other in _logs | {log})
    require_room(2 * log.values.nbytes + 8 * rows * (TABLE_COPIES * log.width + TABLE_COLUMNS))
    log.values, log.rows = _doubled(log.values), 2 * log.rows
    _logs.add(log)
    return log.values.nbytes


def _grow_output(path: Path, program: Program) -> int:
    output = path.output
    if not (output.every_jump and output.row + 3 > output.rows):
        return 0
    size = 2 * (output.times.nbytes + output.values.nbytes)
    require_room(2 * size)  # the result is a copy
    output.times, output.values = _doubled(output.times), _doubled(output.values)
    output.rows *= 2
    return size


def grow_agenda(agenda: Agenda) -> None:
    """The heap's size changes last, so that an allocation which fails leaves the agenda in working order."""
    old, new = agenda.heap.size, 2 * max(agenda.heap.size, agenda.reserve)
    for name in ("action", "timer", "epoch"):
        setattr(agenda, name, np.resize(getattr(agenda, name), new))
    agenda.payload = np.resize(agenda.payload, new * agenda.width)
    free = np.concatenate([agenda.free[: agenda.unused], np.arange(old, new, dtype=np.int32)])
    agenda.free = np.resize(free, new)
    agenda.heap.grow(new)
    agenda.unused += new - old


class Buffer(NamedTuple):
    grow: Callable[[Path, Program], int]  # if it is full; gives its new size in bytes, or else 0
    holds: str
    remedy: str
    actions: Callable[[Path], Any] | None = None  # that its entries are for


_BUFFERS = (
    Buffer(
        _grow_pool,
        "the pool of offspring that are yet to fire",
        "It grows without end if a jump has over one on average: lower the kicks, or shorten the span.",
    ),
    Buffer(
        _grow_waiting,
        "the queue of delayed jumps and events",
        "It holds about rate × delay entries: check both.",
        lambda path: path.agenda.action[: path.agenda.heap.size - path.agenda.unused],
    ),
    Buffer(_grow_past, "the past that lags read", "Bound each delay, as np.minimum(delay, longest)."),
    Buffer(
        _grow_log,
        "the record of firings",
        "Record fewer rules or paths, or save model[rule].count.",
        lambda path: path.log.values[2 : path.log.row * path.log.width : path.log.width],
    ),
    Buffer(_grow_output, 'the output of t_eval="jumps"', "List the times in t_eval, or save less."),
)
