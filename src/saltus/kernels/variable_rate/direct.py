"""The direct method for varying rates: a jump comes when their total integrates to an Exp(1) threshold.

The integral is a window (see `bounds/windows.py`), so it works beside any aggregator and stepper. The window
ends with its panel or at the jump, which enters the event queue. When an input changes, the stored
antiderivative says how much of the threshold is left. A jump that changes no input keeps the panel. With N
rates, a panel costs N evaluations a node, a jump N more, and finding its time none.

Reference: Gillespie, J. Comput. Phys. 22:403 (1976); Salis and Kaznessis, J. Chem. Phys. 122:054103 (2005).
"""

import numpy as np

from saltus.jit.native import inline, outline
from saltus.kernels.core.scheduling import enter
from saltus.kernels.state.integral import Integral
from saltus.kernels.state.path import Path
from saltus.kernels.variable_rate.panels import LONGEST, fit_panel
from saltus.kernels.variable_rate.rates import ceiling, draw, refuse, shifted, total_rate
from saltus.numerics.chebyshev import clenshaw, invert
from saltus.numerics.random.stream import uniform


def integrate(path: Path, state: Integral) -> float:
    """Renew the integral's window. Returns its end."""
    bounds, window = path.bounds, state.window
    if bounds.fresh:
        state.width, state.singular_panels, bounds.fresh = 1.0, 0, 0
        state.target = draw(path, state)
        _start_at(state, path.t, 0.0)
    elif bounds.heap.keys[bounds.heap.place[window]] < np.inf:  # it has not expired
        _commit(path, state)
    while not path.stopped:
        if not state.found and state.mass > state.target:
            area, guess = 2 * state.target / state.length, 2 * state.target / state.mass - 1
            state.crossing, state.found = invert(state.series, area, state.crossing, guess), 1
        if _due(state) > path.t:
            return _due(state)
        if state.found:
            _fire(path, state)
            return path.t
        if state.mass != state.mass:
            refuse(path, state)
            break
        state.target -= state.mass
        _start_at(state, state.end, state.end_residue)
        if state.start >= min(path.t1, LONGEST) and state.start_residue >= 0:
            break
        fit_panel(path, state)
    return np.inf


@inline
def _start_at(state: Integral, time: float, residue: float) -> None:
    """Leave an empty panel there."""
    state.start, state.start_residue = state.end, state.end_residue = time, residue
    state.length, state.mass, state.crossing, state.found, state.threshold = 0.0, 0.0, -1.0, 0, np.nan


@inline
def _offset(state: Integral) -> float:
    """How far the crossing is from the panel's first float."""
    return state.start_residue + state.length * (state.crossing + 1) / 2


@outline
def _due(state: Integral) -> float:
    """The first float from the jump on, or else from the panel's end."""
    end = ceiling(state.end, state.end_residue)
    return min(ceiling(*shifted(state.start, _offset(state))), end) if state.found else end


@inline
def _commit(path: Path, state: Integral) -> None:
    """An input has changed, so the rest of the panel is void."""
    time, residue = path.t, 0.0
    if state.threshold == state.threshold and path.bounds.fired == path.t:
        # The jump's time was rounded up. Where that matters, and the rates allow it, make up for it.
        lost = (path.t - state.start) - _offset(state)
        matters = lost * state.mass > path.ode.least_rtol * state.length
        if matters and total_rate(path, state, path.t, -lost) < np.inf:
            time, residue = shifted(path.t, -lost)
        state.target = state.threshold
    elif state.mass > 0:
        x = min(2 * ((path.t - state.start) - state.start_residue) / state.length - 1, 1.0)
        if x > -1:
            used = state.length / 2 * clenshaw(state.series.integral, state.series.basis.size, x)
            state.target = max(state.target - used, 0.0)
    _start_at(state, time, residue)


@inline
def _fire(path: Path, state: Integral) -> None:
    """Choose a channel by its share of the rate. Within the fit's error there may be none."""
    choice = uniform(path.stream) * total_rate(path, state, state.start, _offset(state))
    chosen = -1
    if choice != choice and state.value < np.inf:
        refuse(path, state)
    for i in range(state.varying.size):
        if choice >= 0 and state.rates[i] > 0:
            chosen, choice = state.varying.channel[i], choice - state.rates[i]
    if choice != choice and state.value == np.inf:
        chosen = state.culprit
    if chosen >= 0:
        enter(path, chosen, path.t, np.inf)
    state.threshold = draw(path, state)
    state.target += state.threshold
    state.found, path.bounds.fired = 0, path.t
