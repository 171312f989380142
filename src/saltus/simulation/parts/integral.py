"""The integral of a path's varying rates, where they are not thinned."""

from typing import Any

import numpy as np

from saltus.errors import ModelError
from saltus.jit.native import bind
from saltus.kernels.bounds.interpolation_error import NODES
from saltus.kernels.state.codes import RateMode, WindowKind
from saltus.kernels.state.integral import Integral
from saltus.kernels.state.path import Path
from saltus.kernels.variable_rate.direct import integrate
from saltus.kernels.variable_rate.first_reaction import MAX_OVERSHOOT, follow_hazards, guard_hazards
from saltus.lowering.program import Program
from saltus.numerics import chebyshev
from saltus.simulation import options
from saltus.simulation.parts.bounds import ball
from saltus.simulation.parts.contract import Part, Setup
from saltus.simulation.tolerances import LEAST_RTOL

INTEGRATORS = ("vr_direct", "vr_frm")


def chosen(variable_rate: Any, method: str, is_allowed: bool) -> str:
    """The method of integration that a user's `variable_rate` asks for, if any."""
    options.one_of("variable_rate method", variable_rate, ("auto", "thinning", *INTEGRATORS))
    if variable_rate not in INTEGRATORS:
        return ""
    if not is_allowed:
        raise ModelError(
            f"The method {method} treats varying rates itself, so it cannot go with "
            f"variable_rate={variable_rate!r}. Leave one of them at its default."
        )
    return variable_rate


def attach(path: Path, setup: Setup) -> None:
    program = setup.program
    (window,) = np.flatnonzero(program.windows.kind == WindowKind.INTEGRAL)
    path.bounds.first_mode = RateMode.THINNING if program.windows.singular[window] else RateMode.INTEGRATING
    rates, sizes = np.zeros((2, program.varying.size))
    path.integral = Integral(
        varying=program.varying, window=window, series=chebyshev.series(NODES), rates=rates, sizes=sizes
    )
    if program.has_hazards:
        _adopt_hazards(path, program)


def _adopt_hazards(path: Path, program: Program) -> None:
    """Find their equations. A hazard's error counts the same whatever its size, so its rtol is stricter."""
    inputs, ode = program.cells.inputs, path.ode
    readings = inputs.items[inputs.start[program.varying.source + 1] - 1]
    path.integral.hazards = hazards = program.cells.serves[readings]
    ode.rtol[hazards] = np.clip(LEAST_RTOL, ode.least_rtol / MAX_OVERSHOOT, ode.least_rtol)
    ode.floors.given[hazards], ode.floors.share[hazards] = ode.least_atol, 0.0


def link(path: Path, program: Program) -> None:
    """Kernels that only stand by for thinning are compiled once a path asks for them."""
    if program.has_hazards:
        path.ode.guard = bind(guard_hazards)
    if path.bounds.first_mode or path.bounds.mode:
        path.integral.integrate = bind(follow_hazards if program.has_hazards else integrate)
        path.bounds.ball, path.bounds.mode = ball(program), RateMode.INTEGRATING


def used(program: Program, paths: list[Path]) -> list[str]:
    """The method that has integrated rates on any of these paths, if one has."""
    kinds = program.windows.kind
    if WindowKind.HELD in kinds or (
        WindowKind.INTEGRAL in kinds and any(path.integral.n_drawn for path in paths)
    ):
        return [program.request.integrated or "vr_direct"]
    return []


PART = Part(lambda program: WindowKind.INTEGRAL in program.windows.kind, attach, link)
