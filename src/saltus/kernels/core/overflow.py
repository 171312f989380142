"""Failing a path whose exact solution is no longer finite, where no stepper is there to notice.

A closed form tells in advance how long it stays finite. `path.finite_until` is never later than the first
such time, and the driver reviews it only before it would go beyond. So neither output nor jumps test a value.
"""

import numpy as np

from saltus.jit.native import inline
from saltus.kernels.core.rates import fail
from saltus.kernels.state.codes import Fault
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import TIME
from saltus.numerics.arithmetic import maths as m

LOG_LARGEST = 709.0  # This is a little below the logarithm of the largest float.
SLOWEST = 1e-150  # The reciprocal of this rate of growth is still far from overflow.


@inline
def _last_finite(path: Path, i: int) -> float:
    """Until when the terms of `relax` stay finite."""
    x, table = path.x, path.formulas
    x0, a, b, since = x[table.anchor[i]], x[table.inflow[i]], x[table.decay[i]], x[table.since[i]]
    if not abs(x0) + abs(a) + abs(b) < np.inf:
        return since
    if b >= 0 or a == b * x0:
        return np.inf
    size = max(abs(x0), 1.0) + max(abs(a), 1.0) / max(-b, SLOWEST)
    return since + max(LOG_LARGEST - m.log(size), 0.0) / -b


@inline
def note_start(path: Path, i: int) -> None:
    """A closed form has begun again."""
    last = _last_finite(path, i)
    if last < path.finite_until:
        path.finite_until, path.horizon = last, min(path.horizon, last)


def review(path: Path, time: float) -> None:
    """The state is about to hold until `time`. Fail if it cannot."""
    x, table = path.x, path.formulas
    path.finite_until, first = np.inf, 0
    for i in range(table.size):
        last = _last_finite(path, i)
        if last < path.finite_until:
            path.finite_until, first = last, i
    if path.finite_until < time:
        path.t, path.slot = max(path.t, path.finite_until), table.anchor[first]
        defined = abs(x[table.inflow[first]]) + abs(x[table.decay[first]]) < np.inf
        fail(path, Fault.OVERFLOW if defined else Fault.NOT_FINITE, path.actions.opening, x[path.slot])


def check_noise(path: Path, time: float) -> None:
    """Each step of the stochastic equations checks the one before it. This checks the last."""
    path.x[TIME] = time
    for i in range(path.formulas.n_noisy):
        if not abs(path.sde.read(path, path.sde, i)) < np.inf:
            path.t, path.slot = time, path.formulas.noisy[i]
            fail(path, Fault.OVERFLOW, path.actions.opening, np.inf)
            return
