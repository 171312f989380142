"""The integral of the total rate along a path, and the rates that it is made of.

Times here are a float and a *residue*, what rounding took from it. Rates add the residue to their differences
with t, so a singularity in t - t_last is resolved however large t is.
"""

import numpy as np

from saltus.jit.native import inline, outline
from saltus.kernels.bounds.enclosure import enclose_cells, value_at
from saltus.kernels.core.dense import NOISE
from saltus.kernels.core.rates import fail
from saltus.kernels.state.codes import Fault
from saltus.kernels.state.integral import Integral
from saltus.kernels.state.path import Path
from saltus.numerics.random.stream import exponential

ROUNDING = 1e-9  # relative to a rate's size on the panel, how far rounding may take it below zero


@inline
def shifted(time: float, offset: float) -> tuple[float, float]:
    """The sum, as a float and its residue (Knuth's two-sum)."""
    total = time + offset
    part = total - time
    return total, (time - (total - part)) + (offset - part)


@inline
def after(time: float) -> float:
    return np.nextafter(time, np.inf)


@inline
def ceiling(time: float, residue: float) -> float:
    return after(time) if residue > 0 else time


@outline
def total_rate(path: Path, state: Integral, origin: float, offset: float) -> float:
    """Evaluate every rate. The sum is NaN if one is negative or not finite."""
    varying, total = state.varying, 0.0
    time, path.x[varying.residue] = shifted(origin, offset)
    value_at(path, state.window, time)
    path.rate_evaluations += varying.size
    widened = False
    for i in range(varying.size):
        rate = path.x[varying.source[i]]
        if rate < -ROUNDING * state.sizes[i] and path.bounds.table.moving[state.window]:
            if not widened:
                path.ode.nudge, widened = NOISE, True
                enclose_cells(path, state.window, time, time)
                path.ode.nudge = 0.0
            if not path.bounds.high[varying.source[i]] < 0:  # the equations' errors explain it
                rate = 0.0
        if not -ROUNDING * state.sizes[i] <= rate < np.inf:
            state.culprit, state.value = varying.channel[i], rate
            return np.nan
        state.rates[i] = max(rate, 0.0)
        total += state.rates[i]
    return total


@outline
def draw(path: Path, state: Integral) -> float:
    """A new threshold."""
    state.n_drawn += 1
    return state.given[state.n_drawn - 1] if state.n_drawn <= state.n_given else exponential(path.stream)


@inline
def refuse(path: Path, state: Integral) -> None:
    """Fail for the last invalid rate."""
    fail(path, Fault.BAD_RATE, state.culprit, state.value)
    path.bounds.opened[path.actions.window[state.culprit]] = path.t  # so that no stale bound is blamed


@inline
def largest(state: Integral) -> int:
    """The channel whose rate was last found to be the largest."""
    most = 0
    for i in range(state.varying.size):
        most = i if state.rates[i] > state.rates[most] else most
    return state.varying.channel[most]
