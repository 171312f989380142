"""The ticks of the events that go by the clock."""

import numpy as np

from saltus.jit.hints import keep_compact
from saltus.jit.native import inline
from saltus.kernels.core.rounding import TICK_ROUNDING, listed_rounding
from saltus.kernels.core.scheduling import enter
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import START

MAX_TICKS = 2.0**62


def schedule_tick(path: Path, timer: int) -> None:
    """Put a timer's next tick in the queue, ahead of everything else at that time."""
    keep_compact()
    actions, ticks = path.actions, path.events.ticks
    time = -np.inf
    while time < path.t:
        at = actions.first_time[timer] + ticks[timer]
        ticks[timer] += 1
        if actions.period[timer] and actions.first_time[timer] < actions.first_time[timer + 1]:
            time = _tick_from(path, timer, actions.times[actions.first_time[timer]])
        elif actions.period[timer]:
            time = path.x[START] + ticks[timer] * actions.period[timer]
            if path.t1 < time <= path.t1 + TICK_ROUNDING * (abs(path.t1) + abs(path.x[START])):
                time = path.t1
        elif at < actions.first_time[timer + 1]:
            time, start = actions.times[at], path.x[START]
            origin = min(start, actions.times[actions.first_time[timer]])
            if abs(time - start) <= listed_rounding(start, origin) + actions.slack[at]:
                time = start
            elif path.t1 < time <= path.t1 + listed_rounding(path.t1, origin) + actions.slack[at]:
                time = path.t1
        else:
            return
    path.events.timer[enter(path, actions.timed[timer], time, np.inf)] = timer


@inline
def _tick_from(path: Path, timer: int, first: float) -> float:
    """The time of a timer's latest tick, where the first is given. Those long past are counted at once."""
    period, ticks, start = path.actions.period[timer], path.events.ticks, path.x[START]
    ticks[timer] = max(ticks[timer], int(min(max(np.floor((path.t - first) / period), 0.0), MAX_TICKS)))
    time = first + (ticks[timer] - 1) * period
    if abs(time - start) <= 2 * TICK_ROUNDING * (abs(start) + abs(first)):
        return start
    return path.t1 if path.t1 < time <= path.t1 + 2 * TICK_ROUNDING * (abs(path.t1) + abs(first)) else time
