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

from saltus.jit.hints import keep_compact
from saltus.jit.native import inline, outline
from saltus.jit.pointers import prefetch
from saltus.jit.structs import Indices, Longs, Reals, Struct, Table
from saltus.kernels.core.actions import change, conclude, perform
from saltus.kernels.core.commit import Changed
from saltus.kernels.core.output import write_row_except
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
BACKLOG = 16


class Excitation(Table):
    """A linear Hawkes process, in which a channel's coefficient is its baseline."""

    first: int  # h is in the slots from `first` up to `last`.
    last: int
    decay: int
    since: int
    increments: Lists  # Each channel adds to these elements of h.
    sizes: Indices  # A channel's entry, plus an increment's place, is the slot of that increment's size.
    slopes: Indices  # For each channel, this slot multiplies h in its rate.
    children: Lists  # Each channel excites these channels. One more row has all those that read h.
    causes: Indices  # For each child, this is the slot of the increment that causes it, or of h.
    # A run of the output's columns reads a run of h as it is stored. The slot `fading` brings it up to date.
    first_column: int
    n_columns: int
    fading: int


class Branching(Struct):
    """Rows are those of `children`, and then the baselines. A child weighs b × its mean offspring."""

    table: Excitation
    cumulative: Reals  # These are the running sums of the weights in each row that is UNEVEN.
    totals: Reals  # These are the sums of the rows.
    even: Reals  # For each row, this is the weight that all its items have, or UNEVEN.
    sizes: Reals  # For each channel, this is the size that all its increments have, or UNEVEN.
    # It is 0 where every channel has the first one's `even`, `sizes` and flags, so only those are read.
    stride: int
    pool: Indices  # These are the channels of the offspring that are yet to fire.
    size: int
    room: int
    parent: int  # This channel's offspring are being drawn.
    reached: float  # The next one lies this far along the row. What is left over begins the next row.
    # The backlog has the channels and times of the `waiting` jumps that have yet to be added to h.
    fired: Longs
    times: Reals
    growth: Reals  # For each, this is the factor by which its increments are stored.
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
        fired=np.zeros(BACKLOG),
        times=np.zeros(BACKLOG),
        growth=np.zeros(BACKLOG),
    )


@outline
def _rebase(path: Path, table: Excitation, time: float) -> None:
    x = path.x
    fading = m.exp(-x[table.decay] * (time - x[table.since]))
    for slot in range(table.first, table.last):
        x[slot] *= fading
    x[table.since] = time


@inline
def _excite(path: Path, state: Branching, channel: int) -> None:
    """Put a jump in the backlog."""
    if path.x[state.table.decay] * (path.t - path.x[state.table.since]) > MAX_EXPONENT:
        _catch_up(path, state)
        _rebase(path, state.table, path.t)
    state.fired[state.waiting], state.times[state.waiting] = channel, path.t
    state.waiting += 1
    if state.waiting == BACKLOG or path.has_events:  # With events, the next action may read h.
        _catch_up(path, state)


@outline
def _catch_up(path: Path, state: Branching) -> None:
    """The first pass has no branch to mispredict, so it hides the waits for memory and for exp."""
    keep_compact()
    x, table, increments = path.x, state.table, state.table.increments
    for jump in range(state.waiting):
        prefetch(increments.items, increments.start[state.fired[jump]])
        prefetch(increments.items, increments.start[state.fired[jump] + 1])
        state.growth[jump] = m.exp(x[table.decay] * (state.times[jump] - x[table.since]))
    for jump in range(state.waiting):
        channel, growth = state.fired[jump], state.growth[jump]
        first, last = increments.start[channel], increments.start[channel + 1]
        size = state.sizes[channel * state.stride]
        if size == UNEVEN:
            shift = table.sizes[channel]
            for at in range(first, last):
                x[table.first + increments.items[at]] += growth * x[at + shift]
        else:
            for at in range(first, last):
                x[table.first + increments.items[at]] += growth * size
    state.waiting = 0


@inline
def _fire(path: Path, state: Branching, channel: int) -> Changed:
    _excite(path, state, channel)
    # Where no channel has any changes, their table need not be read.
    if not path.actions.changes.start[path.channels.size]:
        return path.changed, 0, 0
    return add_changes(path, channel)


@inline
def _flags(path: Path, state: Branching) -> int:
    return path.actions.flags[path.channel * state.stride]


def perform_and_excite(path: Path, state: Branching, action: int) -> None:
    """Stands in for `perform`. The increment is part of a jump's change, so its events see it."""
    if action >= path.channels.size:
        perform(path, path.aggregator, action)
        return
    change(path, action)
    if not path.fault:
        _excite(path, state, action)
    conclude(path, action)


def write(path: Path, state: Branching, time: float) -> None:
    """The path's writer. It saves h as a copy of what is stored, times one factor."""
    output, table = path.output, state.table
    first = output.offset + output.row * output.width + table.first_column
    write_row_except(path, time, table.first_column, table.first_column + table.n_columns)
    if not path.fault:
        stored, fading = output.slots[table.first_column], path.x[table.fading]
        for at in range(table.n_columns):
            output.values[first + at] = path.x[stored + at] * fading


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
    slope = x[table.slopes[0]]
    for channel in range(channels):
        increments, shift = table.increments.start, table.sizes[channel]
        state.sizes[channel] = _common(x, increments[channel] + shift, increments[channel + 1] + shift)
        slope = slope if x[table.slopes[channel]] == slope else UNEVEN
    for parent in range(channels + 1):
        first, last = table.children.start[parent], table.children.start[parent + 1]
        if parent < channels and state.sizes[parent] != UNEVEN and slope != UNEVEN:
            state.even[parent] = state.sizes[parent] * slope
            state.totals[parent] = state.even[parent] * (last - first)
        else:
            for at in range(first, last):
                state.cumulative[at] = x[table.causes[at]] * x[table.slopes[table.children.items[at]]]
            _add_up(state, parent, first, last)
    first, flags, state.stride = table.children.start[channels + 1], path.actions.flags, 0
    for channel in range(channels):
        state.cumulative[first + channel] = x[path.channels.coefficient[channel]]
        state.stride |= state.even[channel] != state.even[0] or state.sizes[channel] != state.sizes[0]
        state.stride |= flags[channel] != flags[0]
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
        like = parent * state.stride if parent < path.channels.size else parent
        at = _locate(state, like, children.start[parent], children.start[parent + 1], state.reached)
        state.pool[state.size] = children.items[at]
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
        path.channel = state.pool[place]
        state.pool[place] = state.pool[state.size]
    return exponential(path.stream) / total


_loop = inline(jump_loop(start, update, draw, _fire, _flags))


def jump(path: Path, state: Branching) -> None:
    _loop(path, state)
    if state.waiting:
        _catch_up(path, state)
