"""Putting an action in the event queue, or in its delay line."""

import numpy as np

from saltus.jit.hints import keep_compact
from saltus.jit.native import inline, outline
from saltus.kernels.core.assignments import gather
from saltus.kernels.core.lines import join, line_of
from saltus.kernels.core.rates import fail
from saltus.kernels.core.rounding import listed_rounding
from saltus.kernels.state.codes import Fault
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import CARRIES, FLEETING, ONCE, START, TRIGGERS
from saltus.numerics.containers import NO_ITEM
from saltus.numerics.containers.priority_queue import push

MAX_CASCADE = 100_000  # This many triggers may come at one instant, beyond one for each event.
NO_TIMER = -1
SPENT_EPOCH = -1


@outline
def enter(path: Path, action: int, time: float, priority: float) -> int:
    """Put an action in the queue. Equal times go by priority, then model order, then arrival."""
    keep_compact()
    return enter_ranked(path, action, time, priority, _next_rank(path, action), False)


@inline
def enter_arrival(path: Path, action: int, time: float) -> int:
    """Like `enter`, for the end of a stay. It goes before any event at its time."""
    return enter_ranked(path, action, time, np.inf, _next_rank(path, action), True)


@inline
def _next_rank(path: Path, action: int) -> int:
    path.events.issued += 1
    return (int(action) << 32) | (path.events.issued & 0xFFFFFFFF)


@inline
def enter_ranked(path: Path, action: int, time: float, priority: float, rank: int, in_line: bool) -> int:
    events = path.events
    entry = push(events.queue, time, -priority, rank, in_line)
    events.action[entry] = action
    path.due = min(path.due, time)
    path.full |= events.queue.unused < events.reserve
    return entry


@inline
def by_the_end(path: Path, time: float) -> float:
    """The time at which a wait is over, or the end of the span if only rounding puts it later."""
    if path.t < path.t1 < time <= path.t1 + listed_rounding(path.t1, path.x[START]):
        return path.t1
    return time


def defer(path: Path, action: int) -> None:
    """Schedule the second half of a delayed jump or an event. The action's plan has been followed."""
    keep_compact()
    actions, events = path.actions, path.events
    later, delay, priority = (
        actions.later[action],
        path.x[actions.delay[action]],
        path.x[actions.priority[action]],
    )
    if not delay >= 0 or priority != priority:
        fail(path, Fault.BAD_DELAY, action, priority if delay >= 0 else delay)
        return
    epoch = events.epochs[later - path.channels.size]
    if epoch == SPENT_EPOCH or delay == np.inf:
        return
    time = by_the_end(path, path.t + delay)
    if actions.flags[action] & TRIGGERS:
        events.cascade = events.cascade + 1 if path.t == events.instant else 0
        events.instant = path.t
        if events.cascade > MAX_CASCADE + actions.size:
            fail(path, Fault.CASCADE, action, events.cascade)
    is_jump = action < path.channels.size
    if is_jump and line_of(path, later) != NO_ITEM:
        join(path, line_of(path, later), time)
        return
    entry = enter_ranked(path, later, time, priority, _next_rank(path, later), is_jump)
    if actions.flags[later] & FLEETING:
        events.epoch[entry] = epoch
    if actions.flags[later] & CARRIES:
        carried = actions.carried
        gather(path, carried.start, carried.items, later, events.payload, entry * events.width)
    if actions.flags[later] & ONCE and not actions.flags[later] & FLEETING:
        events.epochs[later - path.channels.size] = SPENT_EPOCH


def postpone(path: Path, line: int, now: float, time: float) -> None:
    """Start a delay or a stay for generated code, whose path does not know the time."""
    if time < np.inf:
        before, path.t = path.t, now
        join(path, line, by_the_end(path, time))
        path.t = before


@inline
def is_spent(path: Path, trigger: int) -> bool:
    """Whether a trigger's event fires only once, and has done so."""
    return path.events.epochs[path.actions.later[trigger] - path.channels.size] == SPENT_EPOCH
