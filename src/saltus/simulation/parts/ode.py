"""The present step of a path's differential equations. Other parts read its tolerances."""

import numpy as np

from saltus.expr.graph import Call
from saltus.jit.native import bind
from saltus.jit.parking import parking
from saltus.jit.structs import Reals
from saltus.kernels.bounds.enclosure import enclose_dense
from saltus.kernels.ode.step_guard import guard_step
from saltus.kernels.state.ode import Floors, ODEState, Ranges, Steps
from saltus.kernels.state.path import Path
from saltus.lowering.program import Program
from saltus.simulation import steppers
from saltus.simulation.parts.bounds import ball
from saltus.simulation.parts.contract import Part, Setup
from saltus.simulation.tolerances import RTOL, per_equation

NEGLIGIBLE = 0.01  # times rtol: the share of a variable's scale that stands in for an atol
HAZARD_ATOL = 1e-10  # the integral of a rate has no unit
ROUNDING = 10 * np.finfo(float).eps  # allowed for each operation, since error estimates magnify it


def attach(path: Path, setup: Setup) -> None:
    program, stepping, size = setup.program, setup.stepping, setup.program.equations.size
    path.ode = ode = ODEState(
        equations=program.equations,
        least_rtol=stepping.least_rtol(),
        least_atol=stepping.least_atol(HAZARD_ATOL),
        max_step=np.inf if stepping.max_step is None else stepping.max_step,
    )
    if not size:
        return
    for name in ("y", "y_end", "slope", "slope_end", "error", "atol", "negligible", "exact"):
        setattr(ode, name, np.zeros(size))
    ode.divisors = np.zeros(len(program.equations.divisors.items))
    clocks, ode.last, ode.window = (
        program.equations.clocks,
        program.equations.first[1],
        program.equations.window[0],
    )
    ode.present = Steps(**{name: np.zeros(clocks) for name in Steps.fields})
    ode.parking = parking(ODEState, clocks)
    ode.kept = Ranges(**{name: np.full(size, np.nan) for name in Ranges.fields})
    ode.stepper = steppers.build(program, stepping.stepper)
    ode.stride = steppers.degree(ode.stepper) + 1
    ode.dense = np.zeros(size * ode.stride)
    ode.rtol = per_equation(stepping.rtol, RTOL, program)
    ode.floors = _floors(per_equation(stepping.atol or 0.0, 0.0, program), ode.rtol, program)


def link(path: Path, program: Program) -> None:
    if program.equations.size:
        steppers.link(path, program)
        path.ode.enclose = bind(enclose_dense)
    if program.equations.needs_guard:
        path.bounds.ball = ball(program)
    if program.equations.needs_guard and not program.has_hazards:  # which have a guard of their own
        path.ode.guard = bind(guard_step)


def _floors(given: Reals, rtol: Reals, program: Program) -> Floors:
    vectors = {name: np.zeros(len(given)) for name, hint in Floors.fields.items() if hint == Reals}
    vectors |= {"given": given, "share": NEGLIGIBLE * rtol * (given == 0)}
    vectors["parking"] = parking(Floors, program.equations.clocks)
    used = set(program.cells.family[program.equations.plan.items]) if program.calls_out else set()
    opaque = any(isinstance(program.families[family], Call) for family in used if family >= 0)
    return Floors(unit=ROUNDING, wanted=program.equations.algebraic, opaque=opaque, **vectors)


PART = Part(lambda program: True, attach, link)
