"""The fastest rate at which the equations let nearby solutions part or meet, by power iteration."""

import numpy as np

from saltus.jit.native import inline, outline
from saltus.jit.structs import Reals
from saltus.kernels.core.path import Motion, Path
from saltus.kernels.ode.equations import slope

PROBE = 1e-9  # of a variable's size, by which it is moved: well above rounding, and short of a nearby pole
SEED = 1e-3  # that is added to the direction, so that no mode is ever lost


@outline
def fastest_rate(path: Path, direction: Reals, scratch: Reals) -> float:
    """One more iteration at the step's start, by a difference of slopes. It improves `direction`."""
    motion = path.motion
    for i in range(motion.equations.size):
        direction[i] += SEED * (1 + i * i % 7)
        path.x[motion.equations.stage[i]] = motion.y[i] + direction[i] * _unit(motion, i)
    slope(path, motion.start, scratch, 0)
    before = after = 0.0
    for i in range(motion.equations.size):
        before = max(before, abs(direction[i]))
        direction[i] = (scratch[i] - motion.slope[i]) / _unit(motion, i)
        after = max(after, abs(direction[i])) if direction[i] == direction[i] else np.inf
    for i in range(motion.equations.size):
        direction[i] = direction[i] / after if 0 < after < np.inf else 0.0
    return after / before


@inline
def _unit(motion: Motion, i: int) -> float:
    return motion.atol[i] + PROBE * abs(motion.y[i])
