"""Taking one step of the differential equations, and what a stepper must provide for it.

A step is a window (see `bounds/windows.py`): it lasts until its end, or until a jump or event changes
something that the equations read, and the windows that read its dense output are renewed with it.

A stepper has a state Struct, and two kernels:

- `attempt(path, state)` goes from `motion.y` at `motion.start`, where the slope is `motion.slope`, over
  `motion.length`, which it may shorten. It fills `y_end`, `slope_end` and `error`, and sets `motion.order`,
  the power of the length that the error follows. `motion.smooth` says that the step goes on from the last
  accepted one.
- `interpolate(path, state)` is called once the error is small enough. It fills `motion.dense` and sets
  `motion.degree`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from saltus.jit.native import inline, outline, specialised
from saltus.kernels.bounds.enclosure import reach, value_at
from saltus.kernels.core.cells import follow_plan
from saltus.kernels.core.dense import NOISE, forget_bounds, position, step_tolerance, tolerance
from saltus.kernels.core.path import VANISHING, Motion, Path
from saltus.kernels.core.rates import fail
from saltus.kernels.core.tables import START, TIME
from saltus.kernels.ode.equations import slope
from saltus.kernels.ode.floors import (
    BRIEFEST,
    begin_floors,
    note_failure,
    note_success,
    note_values,
    set_floors,
)
from saltus.numerics.arithmetic import maths as m

STEP_WINDOW = 0  # the first that is laid out
SAFETY, MAX_SHRINK, MAX_GROWTH = 0.9, 0.1, 10.0
FEWEST_FLOATS = 8  # that a step may span
END_OF_TIME = 1e300  # where an infinite span is taken to end, before a step overflows
MAX_STUCK = 64  # floats that a path may crawl over, to reach a switch that ends the trouble
ROUGH = 3.0  # an error that falls by a lower power of the length than this may be rounding
MAX_CREEP = 1e4  # tolerances, over which a variable is as good as linear


def stepping(attempt: Any, interpolate: Any) -> Callable[[Path, Any], None]:
    """The entry point that takes a step from the present time, with one stepper."""

    def step(path: Path, state: Any) -> None:
        motion = path.motion
        if path.t >= END_OF_TIME:
            motion.end = np.inf
            return
        _set_out(path)
        shortest = FEWEST_FLOATS * (-abs(path.t) - m.before(-abs(path.t)))
        length, growth = max(motion.proposal, shortest), MAX_GROWTH
        first_length, roughness = length, np.inf
        while length >= shortest:
            motion.end = reach(path, STEP_WINDOW, path.t, min(length, motion.max_step))
            motion.length = offered = motion.end - path.t
            if motion.floors.busy:
                set_floors(path)
            attempt(path, state)
            excess = _excess(motion)
            if excess <= 1:
                interpolate(path, state)
                forget_bounds(motion)
                excess = max(excess, _leak(path))
                if excess <= 1 and _may_hide_something(path):
                    excess = m.exp2(motion.order)  # which halves the step
            if excess <= 1:
                if motion.length < offered:  # the stepper finds its own length
                    motion.proposal = 2 * motion.length
                else:
                    factor = _factor(motion, excess)
                    motion.proposal = max(motion.length * min(factor, growth), length * min(factor, 1.0))
                if motion.floors.busy:
                    note_success(path)
                motion.steps += 1
                motion.stuck = 0
                return
            if excess == np.inf and _may_creep(path):
                _creep(path, motion.end, 1)
                return
            former, roughness = roughness, excess / m.power(motion.length / first_length, ROUGH)
            note_failure(path, former < roughness < np.inf)
            if motion.floors.asked == path.t:  # the next step will know the rounding
                _creep(path, np.nextafter(path.t, np.inf), 0)
                motion.length = motion.proposal = first_length
                return
            factor = _factor(motion, excess)
            length, growth = motion.length * (factor if factor > MAX_SHRINK else MAX_SHRINK), 1.0
        _creep(path, np.nextafter(path.t, np.inf), 0)

    step.__annotations__["state"] = attempt.__annotations__["state"]
    return specialised(step, attempt)


@inline
def _factor(motion: Motion, excess: float) -> float:
    """By which the step's length should change."""
    return SAFETY * m.power(excess, -1.0 / motion.order)


@outline
def _set_out(path: Path) -> None:
    """Find the state and its slope at the present time, and for a new path, a first length."""
    x, motion = path.x, path.motion
    equations = motion.equations
    motion.smooth = path.t == motion.end and not motion.stuck
    if motion.end != motion.end:  # a new path
        begin_floors(path)
    for i in range(equations.size):
        if x[equations.since[i]] == path.t:  # it has just been assigned
            x[equations.since[i]], motion.y[i], motion.smooth = -np.inf, x[equations.anchor[i]], 0
            motion.exact[i] = equations.mass[i] != 0
        else:
            value = motion.y_end[i] if path.t == motion.end else position(motion, i, path.t)
            motion.y[i], motion.exact[i] = value, motion.exact[i] & (value == motion.y[i])
        x[equations.stage[i]], motion.slope[i] = motion.y[i], motion.slope_end[i]
    if not (motion.smooth or (motion.self_starting and motion.proposal)):
        slope(path, path.t, motion.slope, 0)
    motion.start = path.t
    note_values(path)
    if not motion.proposal:
        size = speed = 0.0
        for i in range(equations.size):
            if motion.y[i] or not motion.floors.share[i]:
                size = max(size, abs(motion.y[i]) / tolerance(motion, i, motion.y[i]))
                speed = max(speed, abs(motion.slope[i]) / tolerance(motion, i, motion.y[i]))
        motion.proposal = 0.01 * size / speed if size > 1 and speed > 1 else 1e-6
        if motion.floors.rising:  # errors are relative to the step's end, which must not be far off
            motion.proposal = min(motion.proposal, min(path.t1 - x[START], 1.0))


@outline
def _excess(motion: Motion) -> float:
    """The largest error as a multiple of its tolerance; infinite if anything is not finite."""
    excess = 0.0
    for i in range(motion.equations.size):
        ratio = abs(motion.error[i]) / step_tolerance(motion, i)
        if not ratio + abs(motion.y_end[i]) + abs(motion.slope_end[i]) < np.inf:
            ratio = np.inf
        if ratio > excess:
            excess, motion.worst = ratio, i
    return excess


@inline
def is_brief(path: Path) -> bool:
    return path.motion.length <= BRIEFEST * max(abs(path.t), min(path.t1 - path.x[START], 1.0))


@inline
def _may_hide_something(path: Path) -> bool:
    equations = path.motion.equations
    if equations.n_divisors and _crosses_pole(path) and not is_brief(path):
        return True
    return equations.forced != 0 and not path.guard(path, path.integral)


@outline
def _crosses_pole(path: Path) -> bool:
    x, motion, equations, crosses = path.x, path.motion, path.motion.equations, False
    for at_end in range(2):
        x[TIME] = motion.end if at_end else motion.start
        for i in range(equations.size):
            x[equations.stage[i]] = motion.y_end[i] if at_end else motion.y[i]
        follow_plan(path, equations.divisor_plan, 0)
        for at in range(equations.n_divisors):
            crosses |= at_end > 0 and motion.divisors[at] * x[equations.divisors[at]] < 0
            motion.divisors[at] = x[equations.divisors[at]]
    return crosses


@outline
def _leak(path: Path) -> float:
    """How far errors that only `atol` allows could move the integrated rate, as a multiple of `rtol`."""
    motion, windows = path.motion, path.windows
    relative = True
    for i in range(motion.equations.size):
        relative &= abs(motion.error[i]) <= motion.rtol[i] * abs(motion.y_end[i])
    if relative:
        return 0.0
    change = total = 0.0
    for at in range(windows.table.n_sensitive):
        window = windows.table.sensitive[at]
        motion.nudge = 1.0
        above = value_at(path, window, motion.end)
        motion.nudge = -1.0
        below = value_at(path, window, motion.end)
        if abs(above - below) < np.inf:
            change += windows.scale[window] * abs(above - below) / 2
            total += windows.scale[window] * abs(above + below) / 2
    motion.nudge = 0.0
    return motion.length * change / (motion.least_rtol * (1 + motion.length * total))


@outline
def _may_creep(path: Path) -> bool:
    """Whether a step that left the equations' domain hardly moves, as at the very foot of a root."""
    motion = path.motion
    creeps = not motion.equations.algebraic
    for i in range(motion.equations.size):
        most = MAX_CREEP if abs(motion.error[i]) < np.inf else NOISE
        creeps &= abs(motion.length * motion.slope[i]) <= most * tolerance(motion, i, motion.y[i])
        path.x[motion.equations.stage[i]] = motion.y[i]
    if creeps:  # unless it is the time that leaves the domain
        slope(path, motion.end, motion.slope_end, 0)
        for i in range(motion.equations.size):
            creeps &= abs(motion.slope_end[i]) < np.inf
    return creeps


@outline
def _creep(path: Path, end: float, degree: int) -> None:
    """No proper step can be taken. Stand still or follow the tangent, in case an event then helps."""
    motion = path.motion
    motion.end, motion.length, motion.degree = end, end - path.t, degree
    motion.proposal = degree * motion.length
    for i in range(motion.equations.size):
        rise = motion.length * motion.slope[i] if degree else 0.0
        motion.dense[i * motion.stride], motion.dense[i * motion.stride + 1] = motion.y[i], rise
        motion.y_end[i] = motion.y[i] + rise
    forget_bounds(motion)
    motion.stuck += 1
    if motion.stuck > MAX_STUCK:
        path.slot = motion.equations.anchor[motion.worst]
        fail(path, VANISHING, path.actions.opening, motion.y[motion.worst])
