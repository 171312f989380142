"""The integral of the total rate along a path, and the rates that it is made of.

Times here are a float and a *residue*, what rounding took from it. Rates add the residue to their differences
with t, so a singularity in t - t_last is resolved however large t is.
"""

import numpy as np

from saltus.jit.native import inline, outline
from saltus.jit.structs import Indices, Reals, Struct
from saltus.kernels.bounds.enclosure import enclose_cells, value_at
from saltus.kernels.core.dense import NOISE
from saltus.kernels.core.path import BAD_RATE, Path
from saltus.kernels.core.rates import fail
from saltus.kernels.core.tables import Varying
from saltus.numerics.chebyshev import Series
from saltus.numerics.random.stream import exponential

ROUNDING = 1e-9  # relative to a rate's size on the panel, how far rounding may take it below zero


class Integral(Struct):
    varying: Varying
    window: int
    # The present panel, with the total rate on it.
    start: float
    start_residue: float
    end: float
    end_residue: float
    length: float
    series: Series
    mass: float  # the integral over it; NaN if a rate is invalid there
    width: float  # to try next
    slivers: int  # in a row
    # The next jump is where the panel's integral passes `target`.
    target: float
    crossing: float  # on [-1, 1]: where that is, or where the last jump was
    found: int  # it lies in this panel
    threshold: float  # as it was drawn, while no time has passed since; else NaN
    hazards: Indices  # in the first reaction method: each channel's equation,
    invalid: float  # and when a rate became invalid, or NaN
    rates: Reals  # by channel, as last evaluated,
    sizes: Reals  # and their bounds on the panel
    culprit: int  # the channel of an invalid rate,
    value: float  # and that rate
    # For checks of the method: thresholds to use before random ones.
    given: Reals
    n_given: int
    n_drawn: int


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
        if rate < -ROUNDING * state.sizes[i] and path.windows.table.moving[state.window]:
            if not widened:
                path.motion.nudge, widened = NOISE, True
                enclose_cells(path, state.window, time, time)
                path.motion.nudge = 0.0
            if not path.windows.high[varying.source[i]] < 0:  # the equations' errors explain it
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
    fail(path, BAD_RATE, state.culprit, state.value)
    path.windows.opened[path.actions.window[state.culprit]] = path.t  # so that no envelope excuses it


@inline
def largest(state: Integral) -> int:
    """The channel whose rate was last found to be the largest."""
    most = 0
    for i in range(state.varying.size):
        most = i if state.rates[i] > state.rates[most] else most
    return state.varying.channel[most]
