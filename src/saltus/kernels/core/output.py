"""Writing a path's saved values."""

from saltus.jit.hints import keep_compact
from saltus.jit.native import inline, outline
from saltus.kernels.core.cells import follow_clamped
from saltus.kernels.core.rates import fail
from saltus.kernels.state.codes import Fault
from saltus.kernels.state.path import NO_CHANNEL, Path
from saltus.kernels.state.tables import TIME
from saltus.numerics.arithmetic.maths import UNDECIDED

SLOTS_PER_WORK = 16


@inline
def write_row(path: Path, time: float) -> None:
    """Write the next row, for a time up to which the state holds."""
    write_row_except(path, time, 0, 0)


@inline
def repeat_row(path: Path, end: float) -> None:
    """Copy the row that was just written to all that are due before `end`, if nothing in it moves."""
    output = path.output
    if output.times[output.row] < end and not (output.moves or output.every_jump or path.fault):
        _repeat(path, end)


@outline
def _repeat(path: Path, end: float) -> None:
    keep_compact()
    output, work = path.output, path.work
    times, values, width, row = output.times, output.values, output.width, output.row
    first = output.offset + (row - 1) * width
    while times[row] < end and work > 0:
        for column in range(width):
            values[output.offset + row * width + column] = values[first + column]
        row, work = row + 1, work - width // SLOTS_PER_WORK
    output.row, path.work = row, work


@inline
def write_row_except(path: Path, time: float, gap: int, gap_end: int) -> None:
    """The same, leaving the columns from `gap` up to `gap_end` for the caller to fill."""
    x, output = path.x, path.output
    x[TIME] = time
    if not follow_clamped(path, output.plan, 0):
        path.t = time
        fail(path, Fault.BAD_VALUE, NO_CHANNEL, UNDECIDED)
        return
    first = output.offset + output.row * output.width
    for column in range(gap):
        output.values[first + column] = x[output.slots[column]]
    for column in range(gap_end, output.width):
        output.values[first + column] = x[output.slots[column]]
    output.row += 1
    path.work -= output.width // SLOTS_PER_WORK
    if output.every_jump:
        path.full |= output.row + 3 > output.rows
