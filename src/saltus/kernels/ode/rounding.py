"""How far rounding may take each derivative from its true value.

Where terms cancel, that can be far more than any share of the variable. This is a running error analysis
(Higham, Accuracy and Stability of Numerical Algorithms, 3.3): each result that varies is off by one rounding,
which reaches the derivative through the partial derivatives. It costs a few evaluations of the equations, so
it is compiled and run only for a path whose steps fail as they would on noise.
"""

from collections.abc import Callable

import numpy as np

from saltus.jit.structs import Flags, Indices, Reals, Struct
from saltus.kernels.core.path import Path
from saltus.kernels.core.tables import SUM, TIME
from saltus.kernels.ode.equations import slope
from saltus.kernels.ode.jacobian import FIRST_PARTIAL

OWN = 0  # the place, before a formula's partial derivatives, of the rounding within it
OF_TIME = 0.25  # the time is rounded only once


class Rounding(Struct):
    sizes: Reals  # by slot, its error in units of rounding; 0 for what stays the same throughout a step
    partials: Reals  # beside the cells' inputs
    formulas: Flags  # by family: the leaf has it
    leaf: Callable[[int, Reals, Indices, int, Reals], None]  # (family, x, inputs, first input, partials)


def measure(path: Path, state: Rounding) -> None:
    """Put the error of each derivative in `floors.errors`, for the step that is about to be attempted."""
    x, motion, equations, sizes = path.x, path.motion, path.motion.equations, state.sizes
    for i in range(equations.size):
        x[equations.stage[i]] = motion.y[i] or motion.floors.scale[i]
        sizes[equations.stage[i]] = abs(x[equations.stage[i]])
    slope(path, motion.end, motion.floors.errors, 0)
    sizes[TIME] = OF_TIME * abs(motion.end)
    inputs, partials = path.cells.inputs, state.partials
    for step in range(equations.plan.start[1]):
        cell = equations.plan.items[step]
        family, first, last = path.cells.family[cell], inputs.start[cell], inputs.start[cell + 1]
        size = abs(x[cell])
        if family == SUM:
            for at in range(first, last, 2):
                term = inputs.items[at + 1]
                size += abs(x[inputs.items[at]]) * max(sizes[term], abs(x[term]))
        elif family >= 0 and state.formulas[family]:
            for at in range(first, last + FIRST_PARTIAL):
                partials[at] = 0.0
            state.leaf(family, x, inputs.items, first, partials)
            size = partials[first + OWN] if partials[first + OWN] < np.inf else size
            for at in range(first, last):
                passed_on = abs(partials[FIRST_PARTIAL + at]) * sizes[inputs.items[at]]
                size += passed_on if passed_on < np.inf else 0.0
        sizes[cell] = size
    for i in range(equations.size):
        motion.floors.errors[i] = motion.floors.unit * sizes[equations.derivative[i]]
        x[equations.stage[i]] = motion.y[i]
