"""The part of a path that steps its ordinary, algebraic and delay differential equations."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from saltus.jit.native import inline
from saltus.jit.parking import exchange
from saltus.jit.structs import Flags, Indices, Reals, Struct
from saltus.kernels.state.tables import Equations

if TYPE_CHECKING:
    from saltus.kernels.state.path import Path


class Ranges(Struct):
    """By variable: a stretch of time, and the dense output's range over it."""

    first: Reals
    last: Reals
    low: Reals
    high: Reals


class Steps(Struct):
    """By clock: its present step, as all but the stepper see it."""

    start: Reals
    end: Reals
    length: Reals
    proposal: Reals
    degree: Indices


class Rounding(Struct):
    sizes: Reals  # Each slot's error, in roundings. It is 0 for a slot that is constant over a step.
    partials: Reals  # One for each input of each cell.
    formulas: Flags  # By family: `leaf` can differentiate it.
    leaf: Callable[[int, Reals, Indices, int, Reals], float]  # (family, x, inputs, first input, partials)


class Floors(Struct):
    """What sets the absolute tolerances (see `ode/floors.py`). Vectors are by equation."""

    busy: int  # Some floor is in use.
    given: Reals  # The user's atol, or 0.
    share: Reals  # The share of a variable's scale that is negligible; 0 if the user gave an atol.
    least: Reals  # A floor that holds until the variable outgrows it.
    rising: int  # Some variable is rising from zero.
    began: Reals  # When each rise began, or NaN.
    scale: Reals  # What a rising variable's inflow is about to bring.
    due: float  # When the scales are to be found again.
    fresh: int  # A rise has just begun.
    horizon: float  # The first step length that was offered after a rise began.
    inflow: Reals  # The derivative from which each scale was found.
    reached: Reals  # A cap on the scale of a variable that no other rising one feeds; else infinity.
    earlier: Reals  # Working space.
    fed: Reals  # Working space.
    balanced: Reals  # Working space.
    rounds: int  # Rounding is being measured.
    errors: Reals  # How far rounding may change each derivative.
    noise: Reals  # How far rounding may move each variable in this step.
    slack: Reals  # How far each algebraic equation's residual moves when its variables move by a tolerance.
    unit: float  # The relative error that is allowed for each rounding.
    asked: float  # When this path asked for `measure`, which it may use from then on.
    wanted: int  # Some path has asked for `measure`, so it is compiled.
    rounding: Rounding
    measure: Callable[["Path", Rounding], None]
    opaque: int  # The equations call an external function.
    stalls: float  # Recent failed steps that rounding did not explain.
    parking: Reals

    parked = "busy", "rising", "due", "fresh", "horizon", "rounds", "asked", "stalls"


class ODEState(Struct):
    """The present steps of the differential equations. Vectors have an element for each equation.

    Numbers describe the step of one `clock`, which has the equations from `first` to before `last`.
    """

    equations: Equations
    present: Steps
    clock: int
    first: int
    last: int
    window: int  # The step occupies it.
    start: float
    end: float
    length: float
    y: Reals
    y_end: Reals
    slope: Reals
    slope_end: Reals
    error: Reals
    divisors: Reals  # The values of the equations' divisors at the step's start.
    order: int  # The power of the length that the error follows.
    smooth: int  # The step goes on from the end of the last one, with nothing changed.
    self_starting: int  # The stepper needs no `slope`.
    dense: Reals  # `stride` coefficients for each equation, from the constant up to the power `degree`.
    stride: int
    degree: int
    kept: Ranges
    nudge: float  # Usually 0. Readings gain this many errors, and bounds this many tolerances.
    clamp: int  # Read a variable as 0 if it is below zero only by what is negligible.
    lenient: int  # A nudge widens bounds by what is negligible too.
    proposal: float  # The next step's length, or 0 if there is no guess.
    stuck: int  # Steps in a row that failed, or were too short for the clock.
    rushed: int  # How many of the latter there have been since the last proper step.
    worst: int  # The equation with the largest error.
    steps: int
    evaluations: int
    rtol: Reals
    atol: Reals
    negligible: Reals  # A tiny share of each variable's largest size so far, or the user's atol.
    exact: Flags  # The variable has not moved since it was assigned.
    floors: Floors
    least_rtol: float
    least_atol: float
    max_step: float
    stepper: Any  # Each `step` has its own kind of state.
    step: Callable[["Path", Any, int], None]  # It steps a clock.
    enclose: Callable[["Path", int], None]  # It bounds a DENSE cell by an interval.
    guard: Callable[["Path"], int]  # Returns whether the attempted step can hide no pulse.
    parking: Reals

    parked = "stuck", "rushed", "worst"


@inline
def reset_ode(ode: ODEState) -> None:
    ode.end, ode.proposal = np.nan, 0.0
    ode.stuck = ode.steps = ode.evaluations = 0
    for clock in range(ode.equations.clocks):
        ode.present.end[clock], ode.present.proposal[clock], ode.present.degree[clock] = np.nan, 0.0, 0
    for i in range(ode.equations.size):  # A rate may read these while another clock takes its first step.
        ode.dense[i * ode.stride] = ode.error[i] = 0.0


@inline
def turn_to(ode: ODEState, clock: int) -> None:
    """Make the numbers those of another clock."""
    exchange(ode, ode.parking, ode.clock, clock)
    exchange(ode.floors, ode.floors.parking, ode.clock, clock)
    equations, present = ode.equations, ode.present
    ode.clock, ode.window = clock, equations.window[clock]
    ode.first, ode.last = equations.first[clock], equations.first[clock + 1]
    ode.start, ode.end, ode.length = present.start[clock], present.end[clock], present.length[clock]
    ode.proposal, ode.degree = present.proposal[clock], present.degree[clock]


@inline
def show_step(ode: ODEState) -> None:
    """Let the readers of the variables see the step as it now is."""
    clock, present = ode.clock, ode.present
    present.start[clock], present.end[clock], present.length[clock] = ode.start, ode.end, ode.length
    present.proposal[clock], present.degree[clock] = ode.proposal, ode.degree


@inline
def is_first_step(ode: ODEState) -> bool:
    return ode.end != ode.end
