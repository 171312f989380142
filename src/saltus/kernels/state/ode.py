"""The part of a path that steps its ordinary, algebraic and delay differential equations."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from saltus.jit.native import inline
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


class Rounding(Struct):
    sizes: Reals  # by slot, its error in units of rounding; 0 for what stays the same throughout a step
    partials: Reals  # beside the cells' inputs
    formulas: Flags  # by family: the leaf has it
    leaf: Callable[[int, Reals, Indices, int, Reals], None]  # (family, x, inputs, first input, partials)


class Floors(Struct):
    """What sets the absolute tolerances (see `ode/floors.py`). Vectors are by equation."""

    busy: int  # some floor is in use
    given: Reals  # the user's atol, or 0
    share: Reals  # of a variable's scale that is negligible; 0 where the user has given an atol
    least: Reals  # the floor apart from a rise and rounding
    rising: int  # some variable is rising from zero
    began: Reals  # when each rise began, or NaN
    scale: Reals
    due: float  # when the scales are to be found again
    fresh: int  # a rise has just begun
    horizon: float  # the first step that was offered since then
    inflow: Reals  # that gave each scale
    reached: Reals  # a cap on the scale of a variable that no other rising one feeds; else infinity
    fed: Reals  # working space
    balanced: Reals  # working space
    rounds: int  # rounding is being measured
    errors: Reals  # that it may cause in each derivative
    noise: Reals  # how far those may move each variable in this step
    unit: float  # the error that is allowed for each rounding
    asked: float  # when the path first asked for `measure`, which it may use at any later time
    wanted: int  # some path has asked
    rounding: Rounding
    measure: Callable[["Path", Rounding], None]
    opaque: int  # the equations call an external function
    stalls: float  # recent failures that rounding did not explain


class ODEState(Struct):
    """The present step of the differential equations. Vectors have an element for each equation."""

    equations: Equations
    start: float
    end: float
    length: float
    y: Reals
    y_end: Reals
    slope: Reals
    slope_end: Reals
    error: Reals
    divisors: Reals  # of the equations, at the step's start
    order: int
    smooth: int
    self_starting: int  # the stepper needs no `slope`
    dense: Reals  # `stride` coefficients for each equation, from the constant up to the power `degree`
    stride: int
    degree: int
    kept: Ranges
    nudge: float  # usually 0: errors added to a variable that is read, or tolerances to its bounds
    clamp: int  # read a variable as 0 if it is below zero only by what is negligible
    lenient: int  # a nudge to bounds covers what is negligible too
    proposal: float  # the next step's length; 0 where there is no guess
    stuck: int  # failed steps in a row,
    worst: int  # and the equation to blame
    steps: int
    evaluations: int
    rtol: Reals
    atol: Reals
    negligible: Reals  # a tiny share of each variable's largest size so far, or the user's atol
    exact: Flags  # the variable has not moved since it was assigned
    floors: Floors
    least_rtol: float
    least_atol: float
    max_step: float
    stepper: Any  # each `step` has its own kind of state
    step: Callable[["Path", Any], None]
    guard: Callable[["Path"], int]  # whether the attempted step can hide no pulse


@inline
def reset_ode(ode: ODEState) -> None:
    ode.end, ode.proposal = np.nan, 0.0
    ode.stuck = ode.steps = ode.evaluations = 0


@inline
def is_first_step(ode: ODEState) -> bool:
    return ode.end != ode.end
