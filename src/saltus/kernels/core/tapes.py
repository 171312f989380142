"""Tapes: rings of pieces, each of which holds from its start until the next one's.

Tape 0 has the steps of the differential equations. Each of its pieces is a head, then a polynomial for each
equation that is lagged. Any other tape has one slot's values. Finding a piece takes O(log n).
"""

from saltus.jit.native import inline, outline
from saltus.jit.structs import Indices, Longs, Reals, Struct, Table
from saltus.kernels.core.tables import Lists

STEPS = 0
# A piece of tape 0. An era is a run of steps with no break inside; LEVEL is the smoothness at its start.
BEGINS, LENGTH, ERA_NUMBER, LEVEL, HEAD = range(5)
VALUE, PAIR = 1, 2  # a piece of any other
SPARE = 2  # free places, below which a ring must grow


class Tapes(Table):
    size: int
    limits: Lists  # slots that bound the delays at which each tape is read
    columns: int
    equation: Indices  # of each column of tape 0,
    column: Indices  # and back
    delays: Indices  # by read of the past in the equations: its slot,
    read: Indices  # and its equation
    n_delays: int
    deepest: int  # the highest level of a break that begins an era
    neutral: int  # an algebraic equation reads the past of an algebraic variable, so breaks never fade


class History(Struct):
    tapes: Tapes
    values: Reals
    # By tape. Pieces `first` up to `end` are kept, each at its number modulo `room`, a power of 2.
    offset: Longs
    width: Longs
    room: Longs
    first: Longs
    end: Longs
    # What the equations have read during an attempt at a step.
    era: Reals  # by cell
    crossed: float  # the lowest level among the eras that they have newly entered
    furthest: Reals  # by column: the latest time at which they read the last piece


@inline
def place(history: History, tape: int, piece: int) -> int:
    return history.offset[tape] + (piece & (history.room[tape] - 1)) * history.width[tape]


@outline
def search(history: History, tape: int, field: int, key: float) -> int:
    """The last piece in which this field is at most `key`; failing that, the first."""
    low, high = history.first[tape], history.end[tape] - 1
    while low < high:
        middle = (low + high + 1) >> 1
        if history.values[place(history, tape, middle) + field] <= key:
            low = middle
        else:
            high = middle - 1
    return low


@outline
def append(history: History, tape: int, time: float, x: Reals) -> int:
    """The place for a piece that begins now, which replaces any other that does. Forgets what is too old."""
    limits, longest = history.tapes.limits, 0.0
    for at in range(limits.start[tape], limits.start[tape + 1]):
        longest = max(longest, x[limits.items[at]])
    while (
        history.first[tape] + 2 < history.end[tape]
        and history.values[place(history, tape, history.first[tape] + 2)] < time - longest
    ):
        history.first[tape] += 1
    if not history.end[tape] or history.values[place(history, tape, history.end[tape] - 1)] != time:
        history.end[tape] += 1
    at = place(history, tape, history.end[tape] - 1)
    history.values[at + BEGINS] = time
    return at


@inline
def is_full(history: History, tape: int) -> bool:
    return history.end[tape] - history.first[tape] + SPARE > history.room[tape]
