"""Tapes: rings of pieces, each of which holds from its start until the next one's.

Tape 0 has the steps of the differential equations. Each of its pieces is a head, then a polynomial for each
equation that is lagged. Any other tape has one slot's values. Finding a piece takes O(log n).
"""

from saltus.jit.native import inline, outline
from saltus.jit.structs import Reals
from saltus.kernels.state.dde import DDEState

STEPS = 0
# A piece of tape 0. An era is a run of steps with no break inside; LEVEL is the smoothness at its start.
BEGINS, LENGTH, ERA_NUMBER, LEVEL, HEAD = range(5)
VALUE, PAIR = 1, 2  # A piece of any other tape is a PAIR of numbers: its start, and its VALUE.
SPARE = 2  # A ring must grow once it has fewer free places than this.


@inline
def place(dde: DDEState, tape: int, piece: int) -> int:
    return dde.offset[tape] + (piece & (dde.room[tape] - 1)) * dde.width[tape]


@outline
def search(dde: DDEState, tape: int, field: int, key: float) -> int:
    """The last piece in which this field is at most `key`; failing that, the first."""
    low, high = dde.first[tape], dde.end[tape] - 1
    while low < high:
        middle = (low + high + 1) >> 1
        if dde.values[place(dde, tape, middle) + field] <= key:
            low = middle
        else:
            high = middle - 1
    return low


@outline
def append(dde: DDEState, tape: int, time: float, x: Reals) -> int:
    """The place for a piece that begins now, which replaces any other that does. Forgets what is too old."""
    limits, longest = dde.tapes.limits, 0.0
    for at in range(limits.start[tape], limits.start[tape + 1]):
        longest = max(longest, x[limits.items[at]])
    while (
        dde.first[tape] + 2 < dde.end[tape]
        and dde.values[place(dde, tape, dde.first[tape] + 2)] < time - longest
    ):
        dde.first[tape] += 1
    if not dde.end[tape] or dde.values[place(dde, tape, dde.end[tape] - 1)] != time:
        dde.end[tape] += 1
    at = place(dde, tape, dde.end[tape] - 1)
    dde.values[at + BEGINS] = time
    return at


@inline
def is_full(dde: DDEState, tape: int) -> bool:
    return dde.end[tape] - dde.first[tape] + SPARE > dde.room[tape]
