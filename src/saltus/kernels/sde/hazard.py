"""Integrating a noise-driven rate, for the methods that do not thin.

Noise is too rough for any rule of high order, so the rate is held at its true value at the start of each
window, and the aggregator integrates that. A rule that looked ahead would make a jump's time depend on
noise that the jump then discards. The error is of first order in the windows' width.
"""

from saltus.kernels.bounds.enclosure import enclose, reach, value_at
from saltus.kernels.core.rates import unchecked_rate
from saltus.kernels.state.path import Path
from saltus.kernels.state.sde import SDEState
from saltus.kernels.state.tables import START
from saltus.numerics.arithmetic.maths import before

NODES = 16  # windows in a `max_step`
FEWEST = 256  # in the time so far, where they adapt
ABSOLUTE, RELATIVE = 0.005, 0.02  # how far the hazard over such a window may be from what is held


def hold_evenly(path: Path, sde: SDEState, window: int) -> float:
    """Put the rate's present value in the window's cell. Returns its end."""
    path.x[path.bounds.table.cell[window]] = value_at(path, window, path.t)
    return reach(path, window, path.t, sde.max_step / NODES)


def hold_adaptively(path: Path, sde: SDEState, window: int) -> float:
    """The same, over a window that is halved until the hazard's error is bounded."""
    x, bounds, table = path.x, path.bounds, path.bounds.table
    x[table.cell[window]], scale = 1.0, 0.0
    for at in range(table.channels.start[window], table.channels.start[window + 1]):
        scale += abs(unchecked_rate(path, table.channels.items[at]))
    longest = max(path.t - x[START], min(path.t1 - x[START], 1.0)) / FEWEST
    width = min(bounds.width[window], min(longest, sde.max_step / NODES))
    while True:
        end = reach(path, window, path.t, width)
        low, high = enclose(path, window, path.t, before(end))
        mass = scale * (end - path.t)
        error, allowed = (high - low) * mass, ABSOLUTE + RELATIVE * max(low, 0.0) * mass
        if error <= allowed or not mass or before(end) == path.t:
            break
        width = min(width, end - path.t) / 2
    bounds.width[window] = 2 * width if 3 * error <= allowed else width
    x[table.cell[window]] = value_at(path, window, path.t)
    return end
