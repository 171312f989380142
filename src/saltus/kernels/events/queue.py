"""Everything that happens at a known time: timers, delayed actions and the ends of windows."""

import numpy as np

from saltus.jit.native import inline, outline
from saltus.kernels.core.actions import NO_TIMER, SPENT_EPOCH, enter, settle
from saltus.kernels.core.cells import discard_jump, touch
from saltus.kernels.core.path import BAD_RATE, CALLING, RUNNING, SPENT, Path
from saltus.kernels.core.rates import fail
from saltus.kernels.core.tables import (
    CALLS_BACK,
    CARRIES,
    CONTESTED,
    FLEETING,
    ONCE,
    SILENT,
    START,
    THINNED,
    TRIGGERS,
)
from saltus.numerics.containers.heap import clear, rekey

# What `keep_agenda` is asked to do.
OPEN, REFRESH, NEXT, EXCUSE = range(4)

TICK_ROUNDING = 2.0**-51  # 7 × 0.1 exceeds 0.7 by less than this share, and is meant to be that time
LIST_ROUNDING = 2.0**-43  # what np.arange or np.cumsum adds to a listed time, as a share of the way there


@inline
def listed_rounding(time: float, origin: float) -> float:
    """How far rounding may have moved a listed time, where the list or the span begins at `origin`."""
    return TICK_ROUNDING * (abs(time) + abs(origin)) + LIST_ROUNDING * (time - origin)


def keep_agenda(path: Path, task: int) -> int:
    """OPEN a path; REFRESH it after outside changes; do the NEXT thing due; or EXCUSE a fault."""
    if task == NEXT:
        # What an integrated jump sets off goes before the next jump at the same float.
        if path.expiry > path.t or (path.windows.fired == path.t and path.due <= path.t):
            return _run_first(path)
        _expire(path)
    elif task == EXCUSE:
        _excuse(path)
    else:
        if task == OPEN:
            _open(path)
        discard_jump(path)
        path.restart = path.windows.fresh = 1
        path.finite_until = -np.inf
        for slot in range(path.cells.size if path.windows.table.size else 0):
            path.windows.low[slot] = path.windows.high[slot] = path.x[slot]
        for at in range(path.cells.eager.start[path.cells.levels]):
            touch(path, path.cells.eager.items[at])
            path.spread.error[path.cells.eager.items[at]] = np.inf
        if task == OPEN:
            path.perform(path, path.actions.opening)
    if not path.fault:
        settle(path)
    return RUNNING


@inline
def _open(path: Path) -> None:
    agenda, spread, windows = path.agenda, path.spread, path.windows
    for level in range(path.cells.levels):  # a path that failed may have left some behind
        for at in range(spread.first[level], spread.first[level] + spread.waiting[level]):
            spread.queued[spread.queue[at]] = 0
        spread.waiting[level] = 0
    clear(agenda.heap)
    for entry in range(agenda.heap.size):
        agenda.free[entry] = entry
    agenda.unused, agenda.issued, agenda.instant = agenda.heap.size, 0, np.nan
    for action in range(path.actions.size - path.channels.size):
        agenda.epochs[action] = 0
    for timer in range(path.actions.timers):
        agenda.ticks[timer] = 0
        _wind(path, timer)
    clear(windows.heap)
    windows.stop, windows.mode, windows.fired = 0, windows.first_mode, np.nan
    path.handed_over = 0
    for window in range(windows.table.size):
        windows.width[window], windows.strain[window], windows.turned[window] = 1.0, 0.0, -np.inf
        windows.scale[window], windows.risen[window], windows.hurried[window] = 1.0, -np.inf, 0
    motion = path.motion
    motion.end, motion.proposal = np.nan, 0.0
    motion.stuck = motion.steps = motion.evaluations = 0


@outline
def _wind(path: Path, timer: int) -> None:
    """Put a timer's next tick on the agenda, ahead of everything else at that time."""
    actions, ticks = path.actions, path.agenda.ticks
    time = -np.inf
    while time < path.t:
        at = actions.first_time[timer] + ticks[timer]
        ticks[timer] += 1
        if actions.period[timer]:
            time = path.x[START] + ticks[timer] * actions.period[timer]
            if path.t1 < time <= path.t1 + TICK_ROUNDING * (abs(path.t1) + abs(path.x[START])):
                time = path.t1
        elif at < actions.first_time[timer + 1]:
            time, start = actions.times[at], path.x[START]
            origin = min(start, actions.times[actions.first_time[timer]])
            if abs(time - start) <= listed_rounding(start, origin):
                time = start
            elif path.t1 < time <= path.t1 + listed_rounding(path.t1, origin):
                time = path.t1
        else:
            return
    path.agenda.timer[enter(path, actions.timed[timer], time, np.inf)] = timer


@inline
def _run_first(path: Path) -> int:
    agenda = path.agenda
    if path.actions.flags[agenda.action[agenda.heap.items[0]]] & CONTESTED:
        path.contest(path)
    entry = agenda.heap.items[0]
    action, timer = agenda.action[entry], agenda.timer[entry]
    flags, run = path.actions.flags[action], action - path.channels.size
    rekey(agenda.heap, entry, np.inf)
    path.due = agenda.heap.keys[0]
    agenda.free[agenda.unused] = entry
    agenda.unused += 1
    if flags & FLEETING:
        if agenda.epoch[entry] != agenda.epochs[run]:
            return RUNNING
        if flags & ONCE:
            agenda.epochs[run] = SPENT_EPOCH
    if flags & CARRIES:
        for at in range(agenda.width):
            agenda.scratch[at] = agenda.payload[entry * agenda.width + at]
    is_jump = action < path.channels.size
    if is_jump and path.n_jumps == path.max_jumps:
        fail(path, SPENT, action, 0.0)
        return RUNNING
    path.perform(path, action)
    path.n_jumps += is_jump and not path.fault
    if timer != NO_TIMER and agenda.epochs[path.actions.later[action] - path.channels.size] != SPENT_EPOCH:
        _wind(path, timer)
    if flags & CALLS_BACK:
        path.culprit = action
        return CALLING
    if not flags & (TRIGGERS | SILENT):
        path.moved, path.t_moved = 1, path.t
    return RUNNING


@inline
def _expire(path: Path) -> None:
    heap = path.windows.heap
    while heap.keys[0] <= path.t:
        touch(path, path.windows.table.cell[heap.items[0]])
        rekey(heap, heap.items[0], np.inf)


@inline
def _excuse(path: Path) -> None:
    """A bound from an earlier time says nothing against the rate now: look again before failing."""
    if path.fault == BAD_RATE and path.actions.flags[path.culprit] & THINNED:
        window = path.actions.window[path.culprit]
        if path.windows.opened[window] < path.t:
            path.fault, path.restart = 0, 1
            discard_jump(path)
            touch(path, path.windows.table.cell[window])
