"""Writing a recorded action into the log of firings."""

from saltus.jit.hints import keep_compact
from saltus.kernels.core.cells import follow_clamped
from saltus.kernels.core.rates import fail
from saltus.kernels.state.codes import Fault
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import TIME
from saltus.numerics.arithmetic.maths import UNDECIDED

LOG_HEAD = 3


def observe(path: Path, action: int, after: int) -> None:
    keep_compact()
    log, observed = path.events.log, path.actions.observed
    path.x[TIME] = path.t
    if not follow_clamped(path, path.actions.observer, action):
        fail(path, Fault.BAD_VALUE, action, UNDECIDED)
        return
    row, first = log.row * log.width, observed.start[action]
    log.values[row], log.values[row + 1], log.values[row + 2] = path.index, path.t, action
    for at in range(first, observed.start[action + 1]):
        log.values[row + LOG_HEAD + 2 * (at - first) + after] = path.x[observed.items[at]]
    log.row += after
    path.full |= log.row == log.rows
