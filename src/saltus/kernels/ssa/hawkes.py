"""Linear Hawkes processes as branching processes (Hawkes and Oakes, J. Appl. Probab. 11:493, 1974).

Rates are a baseline plus a multiple of h, where h′ = −b·h and jumps add kicks to h. A kick then has a
Poisson number of offspring, each of which fires after its own exponential wait of rate b. So offspring are
drawn when their parent fires and kept in a pool, and the next jump is a baseline one or a uniform pick from
the pool: O(1), with no bound and no rejection.

h itself is only for output. It is stored as of one time, `since`, so that a kick costs one addition. Kicks
wait in a backlog until h could be read, since a batch of them keeps the memory busy. Rows of equal kicks,
as in an unweighted graph, are noted so that their tables are never read.
"""

from typing import Any

import numpy as np

from saltus.jit.native import inline, outline
from saltus.jit.pointers import prefetch
from saltus.jit.structs import Indices, Longs, Reals, Struct
from saltus.kernels.core.actions import change, conclude, perform
from saltus.kernels.core.rates import add_changes
from saltus.kernels.ssa.loop import jump_loop
from saltus.kernels.state.path import NO_CHANNEL, Path
from saltus.numerics.arithmetic import maths as m
from saltus.numerics.random.stream import exponential, uniform

MAX_EXPONENT = 50.0  # of the factor by which stored values exceed h
NO_PARENT = -1
UNEVEN = -1.0
BACKLOG = 64
LEAD = 4  # firings by which a row of kicks is asked for early


class Branching(Struct):
    # Rows are those of `children`, and then the baselines. A child weighs b × its mean number of offspring.
    cumulative: Reals  # within its row
    totals: Reals  # by row
    even: Reals  # by row: the weight that all its items have, or UNEVEN
    sizes: Reals  # by channel: the size that all its kicks have, or UNEVEN
    pool: Indices  # places in `children`
    size: int
    room: int
    parent: int  # whose offspring are being drawn
    reached: float  # where along its row the next one lies; what is left over begins the next parent's row
    fired: Longs  # the backlog,
    times: Reals
    waiting: int  # and its length


def build(excitation: Any, channels: int) -> Branching:
    return Branching(
        cumulative=np.zeros(len(excitation.children.items) + channels),
        totals=np.zeros(channels + 2),
        even=np.zeros(channels + 2),
        sizes=np.zeros(channels),
        pool=np.zeros(64),
        room=64,
        fired=np.zeros(BACKLOG + LEAD),
        times=np.zeros(BACKLOG),
    )


@outline
def _rebase(path: Path, time: float) -> None:
    x, table = path.x, path.excitation
    fading = m.exp(-x[table.decay] * (time - x[table.since]))
    for slot in range(table.first, table.last):
        x[slot] *= fading
    x[table.since] = time


@inline
def _kick(path: Path, channel: int, time: float, size: float) -> None:
    x, table = path.x, path.excitation
    if x[table.decay] * (time - x[table.since]) > MAX_EXPONENT:
        _rebase(path, time)
    growth = m.exp(x[table.decay] * (time - x[table.since]))
    first, last = table.kicks.start[channel], table.kicks.start[channel + 1]
    if size == UNEVEN:
        shift = table.sizes[channel]
        for at in range(first, last):
            x[table.kicks.items[at]] += growth * x[at + shift]
    else:
        for at in range(first, last):
            x[table.kicks.items[at]] += growth * size


@outline
def _catch_up(path: Path, state: Branching) -> None:
    kicks = path.excitation.kicks
    for at in range(state.waiting):
        coming = state.fired[at + LEAD]
        prefetch(kicks.items, kicks.start[coming])
        prefetch(kicks.items, kicks.start[coming + 1])
        _kick(path, state.fired[at], state.times[at], state.sizes[state.fired[at]])
    state.waiting = 0


@inline
def _fire(path: Path, state: Branching) -> tuple[Indices, int, int]:
    state.fired[state.waiting], state.times[state.waiting] = path.channel, path.t
    state.waiting += 1
    if state.waiting == BACKLOG or path.has_events:  # then the next firing may read h
        _catch_up(path, state)
    return add_changes(path, path.channel)


def perform_and_kick(path: Path, action: int) -> None:
    """Stands in for `perform`. The kick is part of a jump's change, so events that it triggers see it."""
    if action >= path.channels.size:
        perform(path, action)
        return
    change(path, action)
    if not path.fault:
        _kick(path, action, path.t, UNEVEN)
    conclude(path, action)


@inline
def _locate(state: Branching, row: int, first: int, last: int, position: float) -> int:
    """The first place in a row whose cumulative weight passes `position`."""
    if state.even[row] != UNEVEN:
        return min(first + int(position / state.even[row]), last - 1)
    while last - first > 1:
        middle = (first + last) >> 1
        first, last = (middle, last) if state.cumulative[middle - 1] <= position else (first, middle)
    return first


@inline
def _common(values: Reals, first: int, last: int) -> float:
    """The value that all of a stretch have, or UNEVEN."""
    differs = first == last
    for at in range(first + 1, last):
        differs |= values[at] != values[first]
    return UNEVEN if differs else values[first]


@inline
def _add_up(state: Branching, row: int, first: int, last: int) -> None:
    """Turn a row of weights into their running sums."""
    state.even[row], total = _common(state.cumulative, first, last), 0.0
    for at in range(first, last):
        state.cumulative[at] = total = total + state.cumulative[at]
    state.totals[row] = total


@inline
def start(path: Path, state: Branching) -> None:
    """Given h, the pool is Poisson: so the last row of `children` makes it, like one more parent."""
    x, table, channels = path.x, path.excitation, path.channels.size
    _rebase(path, path.t)
    for parent in range(channels + 1):
        first, last = table.children.start[parent], table.children.start[parent + 1]
        for at in range(first, last):
            state.cumulative[at] = x[table.causes[at]] * x[table.slopes[table.children.items[at]]]
        _add_up(state, parent, first, last)
    first = table.children.start[channels + 1]
    for channel in range(channels):
        state.cumulative[first + channel] = x[path.channels.coefficient[channel]]
        kicks, shift = table.kicks.start, table.sizes[channel]
        state.sizes[channel] = _common(x, kicks[channel] + shift, kicks[channel + 1] + shift)
    _add_up(state, channels + 1, first, first + channels)
    state.size, state.parent, path.channel = 0, NO_PARENT, channels
    state.reached = x[table.decay] * exponential(path.stream)


@inline
def update(path: Path, state: Branching, slots: Indices, first: int, last: int) -> None:
    children, parent = path.excitation.children, state.parent if path.channel == NO_CHANNEL else path.channel
    if parent == NO_PARENT:
        return
    while state.reached < state.totals[parent]:
        if state.size == state.room:
            state.parent, path.full, path.work = parent, 1, 0
            return
        at = _locate(state, parent, children.start[parent], children.start[parent + 1], state.reached)
        state.pool[state.size] = at
        prefetch(children.items, at)
        state.size += 1
        state.reached += path.x[path.excitation.decay] * exponential(path.stream)
    state.parent, state.reached = NO_PARENT, state.reached - state.totals[parent]


@inline
def draw(path: Path, state: Branching) -> float:
    path.channel, channels = NO_CHANNEL, path.channels.size
    if state.parent != NO_PARENT:  # the pool must grow first
        return 0.0
    baseline, decay = state.totals[channels + 1], path.x[path.excitation.decay]
    total = baseline + decay * state.size
    position = uniform(path.stream) * total
    if position < baseline:
        first = path.excitation.children.start[channels + 1]
        path.channel = _locate(state, channels + 1, first, first + channels, position) - first
    elif state.size:
        place = min(int((position - baseline) / decay), state.size - 1)
        state.size -= 1
        path.channel = path.excitation.children.items[state.pool[place]]
        state.pool[place] = state.pool[state.size]
    return exponential(path.stream) / total


_loop = inline(jump_loop(start, update, draw, _fire))


def jump(path: Path, state: Branching) -> None:
    _loop(path, state)
    if state.waiting:
        _catch_up(path, state)
