"""Linear Hawkes processes as branching processes (Hawkes and Oakes, J. Appl. Probab. 11:493, 1974).

Rates are a baseline plus a multiple of h, where h′ = −b·h and jumps add increments to h. An increment then
has a Poisson number of offspring, each of which fires after its own exponential wait of rate b. So offspring
are drawn when their parent fires and kept in a pool, and the next jump is a baseline one or a uniform pick
from the pool: O(1), with no bound and no rejection.

h itself is only for output. It is stored as of one time, `since`, so that an increment costs one addition.
Increments wait in a backlog until h could be read, since a batch of them keeps the memory busy. Rows of equal
increments, as in an unweighted graph, are noted so that their tables are never read.
"""

import numpy as np

from saltus.jit.native import inline, outline
from saltus.jit.pointers import prefetch
from saltus.jit.structs import Indices, Longs, Reals, Struct, Table
from saltus.kernels.core.actions import change, conclude, perform
from saltus.kernels.core.commit import Changed
from saltus.kernels.core.output import write_row
from saltus.kernels.core.rates import add_changes
from saltus.kernels.ssa.loop import jump_loop
from saltus.kernels.state.path import NO_CHANNEL, Path
from saltus.numerics.arithmetic import maths as m
from saltus.numerics.containers.bisection import first_above
from saltus.numerics.containers.lists import Lists
from saltus.numerics.random.stream import exponential, uniform

MAX_EXPONENT = 50.0  # Stored values exceed h by a factor of at most e to this power.
NO_PARENT = -1
UNEVEN = -1.0
BACKLOG = 64
LEAD = 4  # A row of increments is prefetched this many firings early.


class Excitation(Table):
    """A linear Hawkes process, in which a channel's coefficient is its baseline."""

    first: int  # h is in the slots from `first` up to `last`.
    last: int
    decay: int
    since: int
    increments: Lists  # Each channel adds to these slots.
    sizes: Indices  # A channel's entry, plus an increment's place, is the slot of that increment's size.
    slopes: Indices  # For each channel, this slot multiplies h in its rate.
    children: Lists  # Each channel excites these channels. One more row has all those that read h.
    causes: Indices  # For each child, this is the slot of the increment that causes it, or of h.
    # A run of the output's columns holds h as it is stored, and the slot `fading` brings it up to date.
    first_column: int
    n_columns: int
    fading: int


class Branching(Struct):
    """Rows are those of `children`, and then the baselines. A child weighs b × its mean offspring."""

    table: Excitation
    cumulative: Reals  # These are the running sums of the weights in each row.
    totals: Reals  # These are the sums of the rows.
    even: Reals  # For each row, this is the weight that all its items have, or UNEVEN.
    sizes: Reals  # For each channel, this is the size that all its increments have, or UNEVEN.
    pool: Indices  # The offspring are kept as places in `children`.
    size: int
    room: int
    parent: int  # This channel's offspring are being drawn.
    reached: float  # The next one lies this far along the row. What is left over begins the next row.
    # The backlog has the channels and times of the `waiting` jumps that have yet to be added to h.
    fired: Longs
    times: Reals
    waiting: int


def build(table: Excitation, channels: int) -> Branching:
    return Branching(
        table=table,
        cumulative=np.zeros(len(table.children.items) + channels),
        totals=np.zeros(channels + 2),
        even=np.zeros(channels + 2),
        sizes=np.zeros(channels),
        pool=np.zeros(64),
        room=64,
        fired=np.zeros(BACKLOG + LEAD),
        times=np.zeros(BACKLOG),
    )


@outline
def _rebase(path: Path, table: Excitation, time: float) -> None:
    x = path.x
    fading = m.exp(-x[table.decay] * (time - x[table.since]))
    for slot in range(table.first, table.last):
        x[slot] *= fading
    x[table.since] = time


@inline
def _excite(path: Path, table: Excitation, channel: int, time: float, size: float) -> None:
    x = path.x
    if x[table.decay] * (time - x[table.since]) > MAX_EXPONENT:
        _rebase(path, table, time)
    growth = m.exp(x[table.decay] * (time - x[table.since]))
    first, last = table.increments.start[channel], table.increments.start[channel + 1]
    if size == UNEVEN:
        shift = table.sizes[channel]
        for at in range(first, last):
            x[table.increments.items[at]] += growth * x[at + shift]
    else:
        for at in range(first, last):
            x[table.increments.items[at]] += growth * size


@outline
def _catch_up(path: Path, state: Branching) -> None:
    increments = state.table.increments
    for at in range(state.waiting):
        coming = state.fired[at + LEAD]
        prefetch(increments.items, increments.start[coming])
        prefetch(increments.items, increments.start[coming + 1])
        _excite(path, state.table, state.fired[at], state.times[at], state.sizes[state.fired[at]])
    state.waiting = 0


@inline
def _fire(path: Path, state: Branching, channel: int) -> Changed:
    state.fired[state.waiting], state.times[state.waiting] = channel, path.t
    state.waiting += 1
    if state.waiting == BACKLOG or path.has_events:  # With events, the next firing may read h.
        _catch_up(path, state)
    return add_changes(path, channel)


def perform_and_excite(path: Path, state: Branching, action: int) -> None:
    """Stands in for `perform`. The increment is part of a jump's change, so its events see it."""
    if action >= path.channels.size:
        perform(path, path.aggregator, action)
        return
    change(path, action)
    if not path.fault:
        _excite(path, state.table, action, path.t, UNEVEN)
    conclude(path, action)


def write(path: Path, state: Branching, time: float) -> None:
    """The path's writer. It saves h as a copy of what is stored, times one factor."""
    output, table = path.output, state.table
    first = output.offset + output.row * output.width + table.first_column
    write_row(path, time)
    if not path.fault:
        fading = path.x[table.fading]
        for at in range(first, first + table.n_columns):
            output.values[at] *= fading


@inline
def _locate(state: Branching, row: int, first: int, last: int, position: float) -> int:
    """The first place in a row whose cumulative weight passes `position`."""
    if state.even[row] != UNEVEN:
        return min(first + int(position / state.even[row]), last - 1)
    return first_above(state.cumulative, first, last - 1, position)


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
    x, table, channels = path.x, state.table, path.channels.size
    _rebase(path, table, path.t)
    for parent in range(channels + 1):
        first, last = table.children.start[parent], table.children.start[parent + 1]
        for at in range(first, last):
            state.cumulative[at] = x[table.causes[at]] * x[table.slopes[table.children.items[at]]]
        _add_up(state, parent, first, last)
    first = table.children.start[channels + 1]
    for channel in range(channels):
        state.cumulative[first + channel] = x[path.channels.coefficient[channel]]
        increments, shift = table.increments.start, table.sizes[channel]
        state.sizes[channel] = _common(x, increments[channel] + shift, increments[channel + 1] + shift)
    _add_up(state, channels + 1, first, first + channels)
    state.size, state.parent, path.channel = 0, NO_PARENT, channels
    state.reached = x[table.decay] * exponential(path.stream)


@inline
def update(path: Path, state: Branching, slots: Indices, first: int, last: int) -> None:
    children, parent = state.table.children, state.parent if path.channel == NO_CHANNEL else path.channel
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
        state.reached += path.x[state.table.decay] * exponential(path.stream)
    state.parent, state.reached = NO_PARENT, state.reached - state.totals[parent]


@inline
def draw(path: Path, state: Branching) -> float:
    path.channel, channels = NO_CHANNEL, path.channels.size
    if state.parent != NO_PARENT:  # The pool must grow first.
        return 0.0
    baseline, decay = state.totals[channels + 1], path.x[state.table.decay]
    total = baseline + decay * state.size
    position = uniform(path.stream) * total
    if position < baseline:
        first = state.table.children.start[channels + 1]
        path.channel = _locate(state, channels + 1, first, first + channels, position) - first
    elif state.size:
        place = min(int((position - baseline) / decay), state.size - 1)
        state.size -= 1
        path.channel = state.table.children.items[state.pool[place]]
        state.pool[place] = state.pool[state.size]
    return exponential(path.stream) / total


_loop = inline(jump_loop(start, update, draw, _fire))


def jump(path: Path, state: Branching) -> None:
    _loop(path, state)
    if state.waiting:
        _catch_up(path, state)
