"""What a path needs to integrate rates, and to guard its steps and conditions."""

from typing import Any

import numpy as np

from saltus.codegen.source import ball_leaf
from saltus.errors import ModelError
from saltus.jit.native import bind
from saltus.kernels.bounds.interpolation_error import NODES
from saltus.kernels.bounds.margins import SAMPLES, Margins, tighten
from saltus.kernels.core.path import HELD, INTEGRAL, INTEGRATING, THINNING, Path
from saltus.kernels.ode.step_guard import guard_step
from saltus.kernels.ssa import AGGREGATORS
from saltus.kernels.variable_rate.direct import integrate
from saltus.kernels.variable_rate.first_reaction import MAX_OVERSHOOT, follow_hazards, guard_hazards
from saltus.kernels.variable_rate.state import Integral
from saltus.lowering.derived import per_program
from saltus.lowering.program import Program
from saltus.numerics import chebyshev
from saltus.simulation import options
from saltus.simulation.ode import LEAST_RTOL

INTEGRATORS = ("vr_direct", "vr_frm")


def chosen(variable_rate: Any, method: str) -> str:
    """The method of integration that a user's `variable_rate` asks for, if any."""
    options.one_of("variable_rate method", variable_rate, ("auto", "thinning", *INTEGRATORS))
    if variable_rate not in INTEGRATORS:
        return ""
    if method not in ("auto", "pooled", *AGGREGATORS):
        raise ModelError(
            f"The method {method} treats varying rates itself, so it cannot go with "
            f"variable_rate={variable_rate!r}. Leave one of them at its default."
        )
    return variable_rate


def equip(path: Path, program: Program) -> None:
    """Give a new path its state."""
    if len(program.guarded_windows()):
        path.windows.radius, path.windows.spread = np.full((2, program.cells.size), [[0], [np.inf]])
    if most := program.windows.margins.lengths().max():
        path.margins = Margins(series=chebyshev.series(NODES), samples=np.zeros(most * SAMPLES))
    for window in np.flatnonzero(program.windows.kind == INTEGRAL):
        path.windows.first_mode = THINNING if program.windows.singular[window] else INTEGRATING
        rates, sizes = np.zeros((2, program.varying.size))
        path.integral = Integral(
            varying=program.varying, window=window, series=chebyshev.series(NODES), rates=rates, sizes=sizes
        )
        if _has_hazards(program):
            _adopt_hazards(path, program)


def _adopt_hazards(path: Path, program: Program) -> None:
    """Find their equations. A hazard's error counts the same whatever its size, so its rtol is stricter."""
    inputs, motion = program.cells.inputs, path.motion
    readings = inputs.items[inputs.start[program.varying.source + 1] - 1]
    path.integral.hazards = hazards = program.cells.serves[readings]
    motion.rtol[hazards] = np.clip(LEAST_RTOL, motion.least_rtol / MAX_OVERSHOOT, motion.least_rtol)
    motion.floors.given[hazards], motion.floors.share[hazards] = motion.least_atol, 0.0


def link(path: Path, program: Program) -> None:
    """Give a path its functions. Those that stand by for thinning are compiled once a path asks for them."""
    hazards = _has_hazards(program)
    if program.equations.forced:
        path.ball, path.guard = _ball(program), bind(guard_hazards if hazards else guard_step)
    if len(program.windows.margins.items):
        path.ball, path.tighten = _ball(program), bind(tighten)
    if program.windows.size and (path.windows.first_mode or path.windows.mode):
        path.ball, path.integrate = _ball(program), bind(follow_hazards if hazards else integrate)
        path.windows.mode = INTEGRATING


def used(program: Program, paths: list[Path]) -> list[str]:
    """The method that has integrated rates on any of these paths, if one has."""
    kinds = program.windows.kind
    if HELD in kinds or (INTEGRAL in kinds and any(path.integral.n_drawn for path in paths)):
        return [program.request.integrated or "vr_direct"]
    return []


def _has_hazards(program: Program) -> bool:
    return program.request.integrated == "vr_frm" and program.varying.size > 0


@per_program
def _ball(program: Program) -> Any:
    wanted = sorted(program.formulas_under(program.guarded_windows()))
    return ball_leaf({family: program.families[family] for family in wanted})
