"""The event queue of a path, its record of firings, and the spread of changes through its cells."""

from copy import deepcopy
from functools import lru_cache
from weakref import WeakKeyDictionary

import numpy as np

from saltus.jit.deferral import Kernel
from saltus.jit.native import bind
from saltus.jit.structs import Indices, Reals
from saltus.kernels.core.assignments import assign
from saltus.kernels.core.log import LOG_HEAD, observe
from saltus.kernels.core.provenance import pick_source
from saltus.kernels.core.scheduling import defer
from saltus.kernels.core.triggers import notice
from saltus.kernels.events.priorities import choose_by_priority
from saltus.kernels.events.queue import run_first
from saltus.kernels.events.tasks import serve
from saltus.kernels.events.timers import schedule_tick
from saltus.kernels.state import tables
from saltus.kernels.state.codes import Family
from saltus.kernels.state.events import EventState, Log, Spread
from saltus.kernels.state.path import Path
from saltus.lowering.delay_lines import lined_arrivals
from saltus.lowering.derived import per_program
from saltus.lowering.program import Program
from saltus.numerics.containers import NO_ITEM
from saltus.numerics.containers.delay_line import DelayLine, delay_line, is_full, places
from saltus.numerics.containers.lists import starts
from saltus.numerics.containers.priority_queue import PriorityQueue
from saltus.simulation.memory import require_room
from saltus.simulation.parts import integral
from saltus.simulation.parts.contract import Buffer, Part, Setup

FIRST_ROWS = 1024  # of a buffer that grows
LARGEST_PAGE = 2**20  # words of a log, beyond which its pages stop growing
FIRST_ARRIVALS = 200  # for which a model with delayed jumps has room at first
SMALL_QUEUE = 4096  # entries, below which growing costs more than room does
ENTRY_BYTES = 72  # of the queue, beside the payload
PLACE_BYTES = 20  # of a delay line
TABLE_COPIES, TABLE_COLUMNS = 3, 12  # words held for a row of the log, as the table of firings is made

_filled: WeakKeyDictionary[Log, list[Reals]] = WeakKeyDictionary()  # the pages that each log has filled


def attach(path: Path, setup: Setup) -> None:
    cells, actions, slots = path.cells, path.actions, path.cells.size
    path.changed, path.noted = np.zeros(slots, np.int32), np.zeros(slots, np.uint8)
    carried = actions.carried.lengths().max()
    reserve = int(np.count_nonzero(cells.family == Family.TRIGGER)) + 2 * actions.timers + 2
    lined = lined_arrivals(setup.program) if setup.has_lines else {}
    is_delayed = not lined and bool(
        setup.program.compartments or (actions.flags[: path.channels.size] & tables.DEFERS).any()
    )
    queue = deepcopy(_empty_queue(2 * reserve + FIRST_ARRIVALS * is_delayed))
    path.events = EventState(
        queue=queue,
        scratch=np.zeros(max(actions.targets.lengths().max(), carried)),
        width=carried,
        reserve=reserve,
        ticks=np.zeros(actions.timers),
        epochs=np.zeros(actions.size - path.channels.size),
        spread=_new_spread(cells),
        log=new_log(actions),
        payload=np.zeros(queue.size * carried),
        **{name: np.zeros(queue.size) for name in ("action", "timer", "epoch")},
    )
    if lined:
        events, line_of = path.events, np.full(actions.size, NO_ITEM)
        line_of[list(lined)] = np.arange(len(lined))
        events.lines = [delay_line(*each, FIRST_ARRIVALS) for each in lined.items()]
        events.n_lines, events.line_of = len(lined), line_of


def lines(events: EventState) -> list[DelayLine]:
    return events.lines if events.n_lines else []


def waiting_actions(path: Path) -> Indices:
    """The action of each entry of the queue, and then of each place in the lines."""
    events = path.events
    in_lines = (np.full(places(line), line.action, np.int32) for line in lines(events))
    return np.concatenate([events.action[events.queue.time < np.inf], *in_lines])


@lru_cache(maxsize=4)
def _empty_queue(least: int) -> PriorityQueue:
    """Copying one takes a third of the time that making it does."""
    return PriorityQueue.of((), (), (), least)


def link(path: Path, program: Program) -> None:
    """The method gives it `perform`."""
    for name, kernel in _kernels(program).items():
        setattr(path.events, name, bind(kernel))


@per_program
def _kernels(program: Program) -> dict[str, Kernel]:
    """Those that the program can need, by the field that holds each."""
    actions, families = program.actions, program.cells.family
    flags = np.bitwise_or.reduce(actions.flags)
    has_later_actions = actions.size > program.channels.size + 1  # One other action is the opening.
    needs: dict[str, tuple[Kernel, object]] = {
        "serve": (serve, True),
        "assign": (assign, len(actions.targets.items)),
        "defer": (defer, flags & (tables.DEFERS | tables.TRIGGERS)),
        "observe": (observe, flags & tables.RECORDED),
        "pick_source": (pick_source, Family.PICK in families),
        "notice": (notice, Family.TRIGGER in families or Family.STAY in families),
        "run_first": (run_first, has_later_actions or integral.PART.is_needed(program)),
        "schedule_tick": (schedule_tick, actions.timers),
        "rank": (choose_by_priority, program.has_ranked_events),
    }
    return {name: kernel for name, (kernel, is_needed) in needs.items() if is_needed}


def _new_spread(cells: tables.Cells) -> Spread:
    return Spread(
        queue=np.zeros(cells.size, np.int32),
        first=starts(cells.level, cells.levels),
        waiting=np.zeros(cells.levels),
        queued=np.zeros(cells.size, np.uint8),
        before=np.zeros(cells.size),
        error=np.zeros(cells.size),
    )


def new_log(actions: tables.Actions) -> Log:
    width = LOG_HEAD + 2 * actions.observed.lengths().max()
    rows = FIRST_ROWS if (actions.flags & tables.RECORDED).any() else 1
    return Log(values=np.empty(rows * width), width=width, rows=rows)


def _grow_waiting(path: Path) -> int:
    events, size = path.events, 0
    if events.queue.unused < events.reserve:
        require_room(size := 2 * events.queue.size * (ENTRY_BYTES + 8 * events.width))
        grow_queue(events)
    for line in filter(is_full, lines(events)):
        room = int(line.mask) * (4 if line.mask < SMALL_QUEUE else 2)
        require_room(size := room * PLACE_BYTES)
        line.resize(room)
    return size


def table_bytes(rows: int, width: int) -> int:
    """The memory that it takes to make the table of firings from so many rows of a log."""
    return 8 * rows * (TABLE_COPIES * width + TABLE_COLUMNS)


def log_pages(log: Log) -> list[Reals]:
    """Its rows, in a few arrays."""
    return [*_filled.get(log, ()), log.values[: log.row * log.width].reshape(-1, log.width)]


def _grow_log(path: Path) -> int:
    """Begin a page, and give the log's size only if that passes a power of two.

    Room is kept for the table that all the threads' logs become, or there would be no partial result.
    """
    if (log := path.events.log).row < log.rows:
        return 0
    rows, pages = log.rows * (2 if len(log.values) < LARGEST_PAGE else 1), log_pages(log)
    held = sum(map(len, pages))
    others = (other.rows + sum(map(len, own)) for other, own in _filled.items() if other is not log)
    require_room(8 * rows * log.width + table_bytes(held + rows + sum(others), log.width))
    log.values = np.empty(rows * log.width)
    log.rows, log.row, _filled[log] = rows, 0, pages
    before, size = (int(8 * log.width * each) for each in (held, held + rows))
    return size * (size.bit_length() > before.bit_length())


def grow_queue(events: EventState) -> None:
    """The queue is replaced last, so that an allocation which fails leaves the events in working order."""
    old = events.queue
    queue = PriorityQueue.of(old.time, old.tie, old.rank, old.size * (4 if old.size < SMALL_QUEUE else 2))
    for name in ("action", "timer", "epoch"):
        setattr(events, name, np.resize(getattr(events, name), queue.size))
    events.payload = np.resize(events.payload, queue.size * events.width)
    events.queue = queue


_BUFFERS = (
    Buffer(
        _grow_waiting,
        "the queue of delayed jumps and events",
        "It holds about rate × delay entries, and one for each individual that has a stay: check those.",
        waiting_actions,
    ),
    Buffer(
        _grow_log,
        "the record of firings",
        "Record fewer rules or paths, or save model[rule].count.",
        lambda path: max(log_pages(path.events.log), key=len)[:, 2],
    ),
)
PART = Part(lambda program: True, attach, link, _BUFFERS)
