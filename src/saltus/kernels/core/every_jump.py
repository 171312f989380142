"""The times of the rows of `t_eval="jumps"`: the start, each change, and the end.

Where a saved value moves between changes, there are also even times, and a row one float before each change.
That row is written before every candidate, while the old state can still be read, and is taken back if the
candidate changes nothing.
"""

import numpy as np

from saltus.jit.native import inline
from saltus.kernels.state.path import Path
from saltus.numerics.arithmetic.maths import before

INTERVALS = 100  # between the even times


def time_next_row(path: Path, change: float) -> None:
    """Set the next row's time, given that the state holds from now until `change`."""
    output, times = path.output, path.output.times
    if output.row and times[output.row - 1] == output.tentative < path.t:
        output.row -= not path.moved
        output.tentative = np.nan
    elif output.row and path.moved and times[output.row - 1] == path.t:
        output.row -= 1
    last = times[output.row - 1] if output.row else -np.inf
    if path.moved or (path.stopped and last < path.t):
        path.moved, output.owed = 0, path.t
    if output.owed > last:
        time = output.owed
    elif path.stopped or last >= path.t1:
        time = np.inf
    else:
        time = _next_even(times[0], path.t1, last) if output.moves and path.t1 < np.inf else path.t1
        if (
            output.moves
            and path.t < change <= path.until
            and last < before(change) < time
            and change < np.inf
        ):
            output.tentative = time = before(change)
    times[output.row] = output.meant[output.row] = time
    times[output.row + 1] = np.inf


@inline
def _next_even(start: float, end: float, last: float) -> float:
    """The first time after `last` that `np.linspace` gives."""
    step = (end - start) / INTERVALS
    for index in range(int((last - start) / step), INTERVALS):
        if start + index * step > last:
            return min(start + index * step, end)
    return end
