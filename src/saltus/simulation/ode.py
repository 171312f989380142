"""The settings and the state of a path's differential equations."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from saltus.errors import ModelError
from saltus.expr.graph import Call
from saltus.expr.inputs import require_plain
from saltus.jit.structs import Reals
from saltus.kernels.core.dense import TINY
from saltus.kernels.core.path import Bounds, Floors, Motion
from saltus.kernels.ode import STEPPERS
from saltus.lowering.program import Program
from saltus.model.model import Model
from saltus.simulation import options, steppers

RTOL = 1e-8
NEGLIGIBLE = 0.01  # times rtol: the share of a variable's scale that stands in for an atol
HAZARD_ATOL = 1e-10  # the integral of a rate has no unit
ROUNDING = 10 * np.finfo(float).eps  # allowed for each operation, since error estimates magnify it
LEAST_RTOL = 10 * np.finfo(float).eps


class Stepping(NamedTuple):
    stepper: str = "auto"
    rtol: Any = RTOL
    atol: Any = None
    max_step: float | None = None

    def checked(self, model: Model, precise: bool) -> "Stepping":
        options.one_of("stepper", self.stepper, STEPPERS)
        for name, given, least in (
            ("rtol", self.rtol, TINY if precise else LEAST_RTOL),
            ("atol", {} if self.atol is None else self.atol, TINY),
        ):
            for value in _values(given):
                require_plain(value, name)
                if not (isinstance(value, Real) and least <= float(value) < np.inf):
                    raise ModelError(f"{name}={value!r} must be a finite number of at least {least:.2g}.")
        require_plain(self.max_step, "max_step")
        if self.max_step is not None and not (isinstance(self.max_step, Real) and self.max_step > 0):
            raise ModelError(f"max_step={self.max_step!r} must be a positive time, or None.")
        return self._replace(rtol=_by_name(self.rtol, model), atol=_by_name(self.atol, model))

    def least_atol(self, default: float) -> float:
        return min(_values(self.atol), default=None) or default

    def motion(self, program: Program) -> Motion:
        equations, size = program.equations, program.equations.size
        motion = Motion(
            equations=equations,
            least_rtol=min(_values(self.rtol), default=RTOL),
            least_atol=self.least_atol(HAZARD_ATOL),
            max_step=np.inf if self.max_step is None else self.max_step,
        )
        if size:
            for name in ("y", "y_end", "slope", "slope_end", "error", "atol", "negligible", "exact"):
                setattr(motion, name, np.zeros(size))
            motion.divisors = np.zeros(equations.n_divisors)
            motion.kept = Bounds(**{name: np.full(size, np.nan) for name in Bounds.fields})
            motion.stepper = steppers.build(program, self.stepper)
            motion.stride = steppers.degree(motion.stepper) + 1
            motion.dense = np.zeros(size * motion.stride)
            motion.rtol = _spread(self.rtol, RTOL, program)
            motion.floors = _floors(_spread(self.atol or 0.0, 0.0, program), motion.rtol, program)
        return motion


def _floors(given: Reals, rtol: Reals, program: Program) -> Floors:
    vectors = {name: np.zeros(len(given)) for name, hint in Floors.fields.items() if hint == Reals}
    vectors |= {"given": given, "share": NEGLIGIBLE * rtol * (given == 0)}
    used: Any = program.cells.family[program.equations.plan.items] if program.calls_out else []
    opaque = any(isinstance(program.families[family], Call) for family in set(used) if family >= 0)
    return Floors(unit=ROUNDING, wanted=program.equations.algebraic, opaque=opaque, **vectors)


def _by_name(tolerance: Any, model: Model) -> Any:
    if not isinstance(tolerance, Mapping):
        return tolerance
    return {model.symbol(key).name: value for key, value in tolerance.items()}


def _values(tolerance: Any) -> list[Any]:
    return list(tolerance.values()) if isinstance(tolerance, Mapping) else [tolerance]


def _spread(tolerance: Any, default: float, program: Program) -> Reals:
    """A tolerance for each equation."""
    if not isinstance(tolerance, Mapping):
        return np.full(program.equations.size, tolerance)
    by_slot = np.full(program.cells.size, default)
    for variable in program.flows:
        if variable.name in tolerance and variable in program.constants.places:
            by_slot[program.constants.places[variable]] = tolerance[variable.name]
    return by_slot[program.equations.anchor]
