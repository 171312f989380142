"""The first reaction method for varying rates: each channel fires when its own hazard reaches zero.

A hazard is a hidden equation that starts at minus an Exp(1) threshold, so the stepper's error control covers
it. Nothing else reads it, so a new threshold only shifts its dense output, and the step goes on. With N
rates, each stage of a step costs N evaluations, and so does each jump.

Reference: Salis and Kaznessis, J. Chem. Phys. 122:054103 (2005); Anderson, J. Chem. Phys. 127:214107 (2007).
"""

import numpy as np

from saltus.jit.native import inline, outline
from saltus.kernels.core.dense import position
from saltus.kernels.core.scheduling import enter
from saltus.kernels.ode.singular import is_brief
from saltus.kernels.ode.step_guard import passes
from saltus.kernels.state.integral import Integral
from saltus.kernels.state.ode import ODEState
from saltus.kernels.state.path import Path
from saltus.kernels.variable_rate.panels import is_guarded
from saltus.kernels.variable_rate.rates import after, draw, largest, refuse, total_rate

MAX_OVERSHOOT = 8.0  # of a hazard in one step, beyond which its relative tolerance would be too loose
PROBE = 0.43  # of a step: no stepper has a stage there
MAX_DEFECT = 4.0  # tolerances, for a slope's error times the step, of which the hazard's error is a fraction


def guard_hazards(path: Path) -> int:
    """Whether the step that was just attempted hides nothing, in the time or in the variables."""
    ode, state = path.ode, path.integral
    if is_brief(path):
        return 1
    for i in range(state.varying.size):
        if ode.y_end[state.hazards[i]] > MAX_OVERSHOOT:
            return 0
    state.start, state.end, state.length = ode.start, ode.end, ode.length
    tolerance = ode.least_atol + ode.least_rtol
    return is_guarded(path, state, tolerance) and _follows_rates(path, state, tolerance) and passes(path)


@inline
def _follows_rates(path: Path, state: Integral, tolerance: float) -> bool:
    """Check the hazards' slopes between the stages, since a stepper's estimate can vanish by accident."""
    ode = path.ode
    if not total_rate(path, state, ode.start, PROBE * ode.length) < np.inf:
        return True  # it is reported if the path gets there
    theta = ((ode.start + PROBE * ode.length) - ode.start) / ode.length
    for i in range(state.varying.size):
        rise = 0.0
        for power in range(ode.degree, 0, -1):
            rise = rise * theta + power * ode.dense[state.hazards[i] * ode.stride + power]
        if not abs(rise - ode.length * state.rates[i]) <= MAX_DEFECT * tolerance:
            return False
    return True


def follow_hazards(path: Path, state: Integral) -> float:
    """Renew the hazards' window. Returns its end: the step's, or the first float at which one is zero."""
    bounds, ode = path.bounds, path.ode
    if bounds.fresh:
        bounds.fresh, state.invalid = 0, np.nan
        for i in range(state.varying.size):
            _lower(ode, state.hazards[i], position(ode, state.hazards[i], path.t) + draw(path, state))
    if state.invalid < path.t:
        refuse(path, state)
    if path.stopped or path.fault or ode.end == np.inf:
        return np.inf
    total = total_rate(path, state, path.t, 0.0)
    if not ode.degree and total * (ode.end - ode.start) > ode.least_rtol:  # no step can follow it
        total, state.culprit, state.value = np.nan, largest(state), np.inf
    state.invalid = path.t if total != total else np.nan
    if total != total:  # an event may yet put it right
        return after(path.t)
    end = ode.end
    for i in range(state.varying.size):
        hazard = state.hazards[i]
        if position(ode, hazard, end) < 0:
            continue
        if position(ode, hazard, path.t) < 0:
            end = _first_zero(ode, hazard, path.t, end)
            continue
        if state.rates[i] > 0:
            enter(path, state.varying.channel[i], path.t, np.inf)
        _lower(ode, hazard, draw(path, state))
        bounds.fired = path.t
        return path.t
    return end


@inline
def _lower(ode: ODEState, hazard: int, amount: float) -> None:
    ode.y[hazard] -= amount
    ode.y_end[hazard] -= amount
    ode.dense[hazard * ode.stride] -= amount
    ode.kept.first[hazard] = np.nan


@outline
def _first_zero(ode: ODEState, hazard: int, below: float, reached: float) -> float:
    """By bisection, since a hazard only rises."""
    while True:
        middle = below + (reached - below) / 2
        if not below < middle < reached:
            return reached
        if position(ode, hazard, middle) < 0:
            below = middle
        else:
            reached = middle
