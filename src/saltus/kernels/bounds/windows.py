"""Quantities that vary between jumps, pinned down over windows of time.

A rate's varying factor is replaced by its bound over a window, so that any aggregator can propose
candidates, and `accept` thins them (Lewis and Shedler, Naval Res. Logist. Q. 26:403, 1979; Ogata, IEEE
Trans. Inf. Theory 27:23, 1981). A condition is replaced by its truth over a window in which it cannot
change. Windows are half-open, and are found by halving until an interval enclosure is good enough, so no
pulse or crossing is too narrow to be seen. One is renewed when it ends or an input changes.
"""

import numpy as np

from saltus.jit.native import inline, outline
from saltus.kernels.bounds.crossings import truth
from saltus.kernels.bounds.enclosure import enclose, is_noise, reach, value_at
from saltus.kernels.core.cells import follow_plan
from saltus.kernels.core.path import (
    ASKED,
    BAD_BOUND,
    BAD_RATE,
    BROKEN_BOUND,
    CONDITION,
    ENVELOPE,
    HELD,
    INTEGRAL,
    INTEGRATING,
    NOISE_STEP,
    OWN_BOUND,
    STEP,
    THINNING,
    Path,
)
from saltus.kernels.core.rates import fail, unchecked_rate
from saltus.kernels.core.tables import LAST_TIME
from saltus.numerics.arithmetic.maths import before
from saltus.numerics.containers.heap import rekey
from saltus.numerics.random.stream import uniform

# A window may expect (SLACK + one for each CHANNELS_PER_TRIAL + SHARE of its jumps) / 2 rejections.
SLACK, CHANNELS_PER_TRIAL, SHARE = 2.0, 8.0, 0.1
WRONG_SIGN = 1e-6  # how much of a window's integrated rate may have the wrong sign unseen
ROUNDING = 1e-9  # relative to a bound, how far rounding may take a rate past it or below zero
MAX_BOUND = 1e200
FOREVER = 1e50  # on an infinite span, what has not happened by this time never does
NARROWEST = 1e-10  # relative to the time: an envelope this narrow is closing in on a singularity


def renew(path: Path, window: int) -> None:
    """Open a window at the present time."""
    windows = path.windows
    table = windows.table
    if table.singular[window] and windows.mode != (
        INTEGRATING if table.kind[window] == INTEGRAL else THINNING
    ):
        path.x[table.cell[window]] = 0.0
        _close_at(path, window, path.t if windows.mode == ASKED else np.inf)
        return
    if path.t >= FOREVER and path.t1 == np.inf:
        path.x[table.cell[window]] *= table.kind[window] == CONDITION
        _close_at(path, window, np.inf)
        return
    while windows.stops[windows.stop] <= path.t:
        windows.stop += 1
    for at in range(table.inputs.start[window], table.inputs.start[window + 1]):
        slot = table.inputs.items[at]
        windows.low[slot] = windows.high[slot] = path.x[slot]
    if table.kind[window] == STEP:
        path.step(path, path.motion.stepper)
        value, end = path.x[table.cell[window]] + 1, path.motion.end
    elif table.kind[window] == INTEGRAL:
        value, end = 0.0, path.integrate(path, path.integral)
    elif table.kind[window] == NOISE_STEP:
        path.diffuse(path, path.noise)
        path.noise_steps += 1
        value, end = path.x[table.cell[window]] + 1, path.noise_end
    elif table.kind[window] == HELD:
        end = path.hold(path, path.noise, window)
        value = path.x[table.cell[window]]
    elif table.kind[window] == OWN_BOUND:
        value, end = _own_bound(path, window)
    else:
        value, end = _envelope(path, window) if table.kind[window] == ENVELOPE else truth(path, window)
        if table.singular[window] and not (
            abs(value) <= MAX_BOUND and windows.width[window] > NARROWEST * abs(path.t)
        ):
            value, end = 0.0, path.t
            _hand_over(path)
    path.x[table.cell[window]], windows.opened[window] = value, path.t
    _close_at(path, window, end)


def accept(path: Path, channel: int) -> int:
    """Whether a candidate that is due now fires."""
    windows, window = path.windows, path.actions.window[channel]
    bound, choice = path.x[windows.table.cell[window]], uniform(path.stream)
    if choice * abs(bound) >= windows.floor[window]:
        value = value_at(path, window, path.t)
        if not _within(path, window, channel, value, bound):
            return 0
        if choice >= value / bound:
            path.rejected += 1
            windows.strain[window] += 1
            if windows.strain[window] > 4 * _slack(path, window) and windows.table.kind[window] == ENVELOPE:
                _close_at(path, window, path.t)  # its channels have grown since it was opened
            return 0
    windows.strain[window] -= SHARE
    return 1


@outline
def _within(path: Path, window: int, channel: int, value: float, bound: float) -> bool:
    """Check a value against its bounds."""
    size = value if bound >= 0 else -value
    if size < 0 and (size >= -ROUNDING * abs(bound) or is_noise(path, window, bound)):
        return True
    if not size >= 0:
        fail(path, BAD_RATE, channel, value)
        path.windows.opened[window] = path.t  # so that it is not excused
    elif not path.windows.floor[window] * (1 - ROUNDING) <= size <= abs(bound) * (1 + ROUNDING):
        fail(path, BROKEN_BOUND, channel, value)
        path.limit = bound if size > abs(bound) else path.windows.floor[window]
    return not path.fault


@inline
def _close_at(path: Path, window: int, end: float) -> None:
    rekey(path.windows.heap, window, end)
    path.expiry = path.windows.heap.keys[0]
    path.covered = before(path.expiry)


@inline
def _hand_over(path: Path) -> None:
    """An envelope has met a singularity. The rates that may have one are integrated from here on."""
    path.windows.mode, path.full, path.handed_over = ASKED, 1, 1
    for window in range(path.windows.table.size):
        if path.windows.table.singular[window]:
            _close_at(path, window, path.t)


@inline
def _slack(path: Path, window: int) -> float:
    channels = path.windows.table.channels
    updated = 0 if path.windows.pooled else channels.start[window + 1] - channels.start[window]
    return SLACK + updated / CHANNELS_PER_TRIAL


@outline
def _multiplier(path: Path, window: int) -> tuple[float, float]:
    """What multiplies an envelope's factor, summed over its channels: with its signs, and without."""
    channels = path.windows.table.channels
    path.x[path.windows.table.cell[window]], total, size = 1.0, 0.0, 0.0
    for at in range(channels.start[window], channels.start[window + 1]):
        rate = unchecked_rate(path, channels.items[at])
        total, size = total + rate, size + abs(rate)
    return total, size if size < MAX_BOUND else 0.0  # the aggregator reports an invalid rate


@outline
def _is_negative(path: Path, window: int, value: float, low: float, high: float) -> bool:
    """Whether to bound a factor as negative. Near a zero, its sign is what makes the rates valid."""
    if low < 0 < high and _multiplier(path, window)[0] < 0:
        return not (value > 0 and high > -low)
    return value < 0 and -low > high and not is_noise(path, window, 1.0)


@inline
def _envelope(path: Path, window: int) -> tuple[float, float]:
    """The bound has the sign of the factor, so that the aggregator sees a negative rate as one."""
    windows, former = path.windows, path.x[path.windows.table.cell[window]]
    expired = windows.heap.keys[windows.heap.place[window]] == np.inf
    if (expired or not windows.scale[window]) and not windows.pooled:
        # A window that was cut short does without: its successor's strain will tell.
        windows.scale[window] = _multiplier(path, window)[1]
    scale, width = windows.scale[window], windows.width[window]
    while True:
        end = reach(path, window, path.t, width)
        last = before(end)
        low, high = enclose(path, window, path.t, last)
        bound, floor, wrong = high, max(low, 0.0), max(-low, 0.0)
        if not (low >= 0 and high <= MAX_BOUND):
            value = value_at(path, window, path.t)
            if not abs(value) <= MAX_BOUND:
                bound, floor = value * np.inf, 0.0
                break
            if _is_negative(path, window, value, low, high):
                bound, floor, wrong = low, max(-high, 0.0), max(high, 0.0)
            elif high < 0:  # only by the errors of the equations
                bound = 0.0
        mass = (end - path.t) * scale if scale and high != low else 0.0
        excess, allowed = (high - low) * mass, _slack(path, window) + SHARE * floor * mass
        if excess <= allowed and wrong * mass <= WRONG_SIGN and abs(bound) <= MAX_BOUND:
            width *= 2 if 4 * excess <= allowed and end == path.t + width else 1
            if 0 < bound < former and (former - low) * (end - path.t) * scale <= allowed:
                bound = former  # which spares the aggregator an update
            break
        if last == path.t:
            break
        width = min(width, end - path.t, LAST_TIME) / 2
    windows.width[window] = max(width, end - path.t)
    windows.floor[window] = floor if windows.table.resolution[window] == np.inf else 0.0
    windows.strain[window] = 0.0
    return bound, end


@inline
def _own_bound(path: Path, window: int) -> tuple[float, float]:
    x, windows, table = path.x, path.windows, path.windows.table
    if path.t >= path.t1:
        return 0.0, np.inf
    value = value_at(path, window, path.t)
    follow_plan(path, table.own_plan, window)
    own, channel = table.own.start[window], table.channels.items[table.channels.start[window]]
    upper, lower, width = x[table.own.items[own]], x[table.own.items[own + 1]], x[table.own.items[own + 2]]
    windows.floor[window] = lower
    if not (0 <= upper <= MAX_BOUND and lower <= upper and path.t + width > path.t):
        fail(path, BAD_BOUND, channel, upper)
    else:
        _within(path, window, channel, value, upper)
    end = reach(path, window, path.t, width)
    if not upper and not windows.table.noisy[window]:  # no candidate will check it
        _within(path, window, channel, value_at(path, window, min(before(end), path.t1, FOREVER)), upper)
    return upper, end if not path.fault else np.inf
