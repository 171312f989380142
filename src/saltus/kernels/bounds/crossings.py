"""Finding when a condition changes, by leftmost-first bisection on its enclosure.

A sign test at the ends of a step would miss a double crossing; an enclosure cannot. The change is located
to the very float at which it happens. Where the ends do differ, a search on its values finds a change, and
enclosures need only show that it is the first.
"""

import numpy as np

from saltus.jit.native import inline, outline
from saltus.kernels.bounds.enclosure import enclose, reach, value_at
from saltus.kernels.bounds.hysteresis import (
    estimated_crossing,
    is_lost_in_rounding,
    just_past,
    may_turn,
    trusted_truth,
)
from saltus.kernels.bounds.steps import latest_step, noise_end, step_end
from saltus.kernels.bounds.thresholds import bisect, threshold_end, truth_at
from saltus.kernels.core.rates import fail
from saltus.kernels.core.scheduling import is_spent
from saltus.kernels.state.codes import Fault
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import LAST_TIME, START
from saltus.numerics.arithmetic import maths as m
from saltus.numerics.arithmetic.maths import before

MAX_ENCLOSURES = 256  # before a search yields to the driver
# A condition that rests on its threshold is never decided. Stretches then grow, and are judged by their ends.
# Noise lingers near a threshold at every scale, so it gets more patience.
UNDECIDED_PER_DOUBLING, NOISY_PER_DOUBLING = 2.0, 64.0
COARSEST = 2.0**-8  # of the time
NEAR_ZERO = 2.0**-60  # of the span or of 1: at times below this, floats are finer than any use of them
HURRIED, MAX_HURRIED = 1e-9, 2  # a gap between crossings, relative to the time so far, and how many in a row
FLICKER, MAX_FLICKERS = 1e-13, 200  # rounding can make one crossing many, a few floats apart
MAX_REPLAYED = 100_000  # a lag meets the past's changes as closely as they came
LEAST_SCALE = 1e-3  # stands in for the time so far, near the start
# A noisy condition's rests, as shares of what is left of the step; and a gap, in rests, that is chatter.
LEAST_REST, MOST_REST, CHATTER = 2.0**-52, 2.0**-24, 64.0


def open_condition(path: Path, window: int) -> float:
    end = path.bounds.heap.keys[path.bounds.heap.place[window]]
    if _holds_on(path, window, end):
        return end
    path.x[path.bounds.table.cell[window]], end = _truth(path, window)
    return end


@inline
def _truth(path: Path, window: int) -> tuple[float, float]:
    """A condition's value now, and a time before which it does not change."""
    bounds = path.bounds
    is_watched, held = bounds.table.sense[window] != 0, path.x[bounds.table.cell[window]]
    if _is_spent(path, window):
        return value_at(path, window, path.t), np.inf
    if is_watched and not may_turn(path, window, held):
        # Most often one enclosure shows that a comparison holds on, with no need for its value.
        end = reach(path, window, path.t, bounds.width[window])
        low, high = enclose(path, window, path.t, before(end))
        if low == high == held and end == step_end(path, window) and not bounds.strain[window]:
            return held, end
    value = value_at(path, window, path.t)
    if is_watched and may_turn(path, window, value):
        value = trusted_truth(path, window)
        if value != held and path.t > path.x[START]:
            bounds.turned[window] = path.t
        if path.t == path.t1:
            return value, np.inf
    rises = value != 0 and not held
    if bounds.table.noisy[window]:
        rested = _rest(path, window, rises)
        if rested > path.t:
            return value, reach(path, window, path.t, rested - path.t)
    elif rises and bounds.table.trigger[window] >= 0:
        _check_pace(path, window)
    if bounds.table.thresholds.side[window] and value == value:
        end = threshold_end(path, window, value)
        if end > path.t:
            return value, end
    if rises and bounds.table.driven[window]:  # Its event is likely to reset it, and so to waste any search.
        return value, np.nextafter(path.t, np.inf)
    end = _first_change(path, window, value if value == value else np.inf)
    if is_watched and path.t < path.t1 < end <= just_past(path.t1):
        return value, path.t1
    return value, end


@inline
def _holds_on(path: Path, window: int, end: float) -> bool:
    """Whether a condition whose inputs have changed keeps its value for the rest of its window.

    `codegen/jumps/windows.py` makes the same test.
    """
    table = path.bounds.table
    if table.thresholds.side[window] or not (table.formulaic[window] and path.t < end < np.inf):
        return False
    low, high = enclose(path, window, path.t, before(end))
    return low == high == path.x[table.cell[window]]


@inline
def _is_spent(path: Path, window: int) -> bool:
    """Whether all that reads a condition is an event that fires once, and has done so."""
    table = path.bounds.table
    if not table.private[window]:
        return False
    return is_spent(path, table.trigger[window])


@inline
def _first_change(path: Path, window: int, value: float) -> float:
    """A time before which a condition keeps the value that it has now."""
    bounds = path.bounds
    start, width = path.t, bounds.width[window]
    limit, growth = reach(path, window, start, width), 2.0
    tries, patience = -1, NOISY_PER_DOUBLING if bounds.table.noisy[window] else UNDECIDED_PER_DOUBLING
    while tries < MAX_ENCLOSURES or start == path.t:
        tries += 1
        end = min(reach(path, window, start, width), limit)
        last = before(end)
        low, high = _enclose_truth(path, window, start, last)
        finest = last == start or _is_finest(path, start, end, bounds.strain[window] / patience)
        if low == high == value or last == path.t:
            bounds.strain[window] = bounds.strain[window] + 1 if finest else 0.0
        elif low == high and start > path.t:
            return start
        elif finest and truth_at(path, window, last) == value:
            bounds.strain[window] += 1
        elif last == start:
            return start
        elif not bounds.table.noisy[window] and truth_at(path, window, last) != value:
            if truth_at(path, window, start) != value:
                return start
            limit = _locate(path, window, value, start, last)
            continue
        else:
            width, growth = min(end - start, LAST_TIME) / 2, 1.0
            if not tries:
                bounds.width[window] = width
            continue
        if end == limit:
            if not tries and end == start + width:
                bounds.width[window] = 2 * width
            return end
        start, width, growth = end, width * growth, 2.0
    return start


@inline
def _locate(path: Path, window: int, truth: float, first: float, last: float) -> float:
    """Like `bisect`, but times are first tried ever further from an estimate, or else from `first`."""
    time, table = np.nan, path.bounds.table
    if table.sense[window]:
        time = estimated_crossing(path, window, first, last)
    elif table.replays[window]:
        time = path.dde.next_piece(path, window, first, True)
    stride = time - before(time)
    if not first < time < last:  # A window that has often passed may be far wider than the span.
        stride = max(abs(first), min(path.t1 - path.x[START], 1.0))
        time = first + stride
    while first < time < last:
        if truth_at(path, window, time) == truth:
            first, time = time, time + stride
        else:
            last, time = time, time - stride
        stride *= 2
    return bisect(path, window, truth, first, last)


@inline
def _is_finest(path: Path, start: float, end: float, doublings: float) -> bool:
    """Whether a stretch is too short to halve: it spans one float, doubled so many times."""
    scale = max(abs(start), NEAR_ZERO * min(path.t1 - path.x[START], 1.0))
    grain = max(end - before(end), scale - before(scale))
    return end - start <= min(grain * m.exp2(doublings) if doublings else grain, COARSEST * scale)


@inline
def _enclose_truth(path: Path, window: int, first: float, last: float) -> tuple[float, float]:
    bounds, table = path.bounds, path.bounds.table
    low, high = enclose(path, window, first, last)
    if low == high or table.margins.start[window] == table.margins.start[window + 1]:
        return low, high
    path.bounds.tighten(path, path.bounds.margins, window, first, last)
    return bounds.low[table.source[window]], bounds.high[table.source[window]]


@outline
def _rest(path: Path, window: int, rises: bool) -> float:
    """Until when a noisy condition is not watched.

    Noise that crosses a level crosses it again without end, as fast as it can be resolved. So a condition
    that keeps turning true at that pace rests for longer each time. Any other is always watched.
    """
    bounds, left = path.bounds, noise_end(path, window) - path.t
    least = max(abs(path.t) - before(abs(path.t)), LEAST_REST * left)
    if rises:
        rest = least * m.exp2(2.0 * bounds.hurried[window])
        if path.t - bounds.risen[window] > CHATTER * rest:
            bounds.hurried[window] = max(bounds.hurried[window] - 1, 0)
        elif rest < MOST_REST * left:
            bounds.hurried[window] += 1
        bounds.risen[window] = path.t
    if not bounds.hurried[window]:
        return path.t
    return bounds.risen[window] + min(least * m.exp2(2.0 * bounds.hurried[window]), MOST_REST * left)


@outline
def _check_pace(path: Path, window: int) -> None:
    """Fail if a condition keeps turning true in next to no time, with no jump between."""
    bounds, gap = path.bounds, path.t - path.bounds.risen[window]
    if not gap:
        return
    start, length, _ = latest_step(path, window)
    scale = max(path.t - path.x[START], min(length, LEAST_SCALE))
    hurried = gap <= HURRIED * scale and bounds.jumps[window] == path.n_jumps
    is_bounce = start == bounds.risen[window] and bounds.jumps[window] == path.n_jumps
    is_bounce &= bounds.table.sense[window] != 0 and gap > FLICKER * abs(path.t)
    if is_bounce and is_lost_in_rounding(path, window, gap):  # then the next one could not be seen
        fail(path, Fault.ZENO, bounds.table.trigger[window], gap)
    bounds.hurried[window] = bounds.hurried[window] + 1 if hurried else 0
    bounds.risen[window], bounds.jumps[window] = path.t, path.n_jumps
    allowed = MAX_FLICKERS if gap <= FLICKER * abs(path.t) else MAX_HURRIED
    if bounds.hurried[window] >= (MAX_REPLAYED if bounds.table.replays[window] else allowed):
        fail(path, Fault.ZENO, bounds.table.trigger[window], gap)
