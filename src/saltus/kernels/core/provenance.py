"""Drawing the source that caused a jump, such as who infected whom, for its record.

A source is chosen in proportion to its term of the rate. The uniform is a hash of the jump's time, so the
path's own random numbers are left alone, and every method gives the sources the same law.
"""

import math

from numpy import uint64

from saltus.jit.hints import keep_compact
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import TIME
from saltus.numerics.random.stream import GOLDEN, RESOLUTION, SPARE_BITS, mix

NO_SOURCE = 0.0
WEIGHT, TERM, CODE, INNER, WIDTH = range(5)  # After a salt, a PICK has these inputs for each source.


def pick_source(path: Path, cell: int) -> float:
    """The chosen source's code, plus that of the source within it. A negative term leaves no choice."""
    keep_compact()
    x, inputs = path.x, path.cells.inputs.items
    first, last = path.cells.inputs.start[cell] + 1, path.cells.inputs.start[cell + 1]
    total = 0.0
    for at in range(first, last, WIDTH):
        share = x[inputs[at + WEIGHT]] * x[inputs[at + TERM]]
        total += share if share >= 0 else math.nan
    fraction, exponent = math.frexp(abs(x[TIME]))
    salt = uint64(exponent + 2048) + (uint64(x[inputs[first - 1]]) << uint64(12))
    word = mix(mix(uint64(fraction / RESOLUTION)) + salt * GOLDEN)
    height, reached = (word >> SPARE_BITS) * RESOLUTION * total, 0.0
    for at in range(first, last, WIDTH):
        reached += x[inputs[at + WEIGHT]] * x[inputs[at + TERM]]
        if height < reached:
            return x[inputs[at + CODE]] + x[inputs[at + INNER]]
    return NO_SOURCE
