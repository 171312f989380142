"""What the driver asks of a path's events: to begin, to follow outside changes, or to do what is due."""

import numpy as np

from saltus.jit.hints import keep_compact
from saltus.jit.native import inline, outline
from saltus.kernels.core.actions import settle
from saltus.kernels.core.cells import discard_jump, touch
from saltus.kernels.core.scheduling import SPENT_EPOCH
from saltus.kernels.state.bounds import reset_bounds
from saltus.kernels.state.codes import Fault, Status, Task
from saltus.kernels.state.ode import reset_ode
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import THINNED
from saltus.numerics.containers import delay_line
from saltus.numerics.containers.heap import rekey
from saltus.numerics.containers.priority_queue import clear


def serve(path: Path, task: int) -> int:
    """Do a Task, and return a Status."""
    if task == Task.NEXT:
        # What an integrated jump sets off goes before the next jump at the same float.
        if path.expiry > path.t or (path.bounds.fired == path.t and path.due <= path.t):
            return path.events.run_first(path)
        _expire(path)
    elif task == Task.RETRY:
        _retry_stale_bound(path)
    else:
        _refresh(path, task)
    if not path.fault:
        settle(path)
    return Status.RUNNING


@outline
def _refresh(path: Path, task: int) -> None:
    keep_compact()
    is_opening = task == Task.OPEN
    if is_opening:
        _open(path)
    discard_jump(path)
    path.restart = path.bounds.fresh = 1
    path.moved |= path.output.every_jump  # A callback has assigned something.
    path.finite_until = -np.inf
    for slot in range(path.cells.size if path.bounds.table.size and task != Task.RESUME else 0):
        path.bounds.low[slot] = path.bounds.high[slot] = path.x[slot]
    for window in range(path.bounds.table.size):  # A constant may have changed.
        path.bounds.bracketed[window] = 0
    for at in range(path.cells.eager.start[path.cells.levels]):
        touch(path, path.cells.eager.items[at])
        path.events.spread.error[path.cells.eager.items[at]] = np.inf
    if is_opening:
        path.events.perform(path, path.aggregator, path.actions.opening)


@inline
def _open(path: Path) -> None:
    events, spread = path.events, path.events.spread
    for level in range(path.cells.levels):  # A path that failed may have left slots queued.
        for at in range(spread.first[level], spread.first[level] + spread.waiting[level]):
            spread.queued[spread.queue[at]] = 0
        spread.waiting[level] = 0
    clear(events.queue)
    for line in range(events.n_lines):
        delay_line.clear(events.lines[line])
    spread.size, events.issued, events.instant = 0, 0, np.nan
    for action in range(path.actions.size - path.channels.size):
        events.epochs[action] = 0
    cells = path.cells
    for at in range(cells.eager.start[cells.levels - 1], cells.eager.start[cells.levels]):
        trigger = cells.eager.items[at]
        if path.x[trigger] == SPENT_EPOCH:  # It had its one run in an earlier leg.
            events.epochs[path.actions.later[cells.serves[trigger]] - path.channels.size] = SPENT_EPOCH
    for timer in range(path.actions.timers):
        events.ticks[timer] = 0
        events.schedule_tick(path, timer)
    path.handed_over = 0
    reset_bounds(path.bounds)
    reset_ode(path.ode)


@inline
def _expire(path: Path) -> None:
    heap = path.bounds.heap
    while heap.keys[0] <= path.t:
        touch(path, path.bounds.table.cell[heap.items[0]])
        rekey(heap, heap.items[0], np.inf)


@inline
def _retry_stale_bound(path: Path) -> None:
    """A bound from an earlier time says nothing against the rate now: look again before failing."""
    if path.fault == Fault.BAD_RATE and path.actions.flags[path.culprit] & THINNED:
        window = path.actions.window[path.culprit]
        if path.bounds.opened[window] < path.t:
            path.fault, path.restart, path.bounds.bracketed[window] = 0, 1, 0
            discard_jump(path)
            touch(path, path.bounds.table.cell[window])
