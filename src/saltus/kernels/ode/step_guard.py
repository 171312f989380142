"""The guard on steps, which a stepper needs because its own estimate sees only its stages.

Equations that read the time are bounded as functions of the time alone (see `bounds/interpolation_error.py`),
with the variables held first at the step's start and then at its end. That usually costs two passes over
their cells. Those that could hide a pulse in the variables are bounded along the step's dense output, usually
in one pass, unless the variables have moved too little for that.
"""

from typing import Any

import numpy as np

from saltus.jit.native import inline, outline
from saltus.jit.structs import Reals
from saltus.kernels.bounds.enclosure import enclose_cells
from saltus.kernels.bounds.interpolation_error import (
    FAR,
    NEAR,
    NODES,
    follow_balls,
    gain_of,
    missed,
    moving_ball,
    span_of,
)
from saltus.kernels.core.cells import follow_plan
from saltus.kernels.core.dense import NOISE, enclose_position, is_barely_negative, position, step_tolerance
from saltus.kernels.core.path import Path
from saltus.kernels.core.tables import TIME
from saltus.kernels.ode.step import STEP_WINDOW, is_brief
from saltus.numerics.arithmetic import maths as m

SWEEP = 8.0  # how far an argument may move unguarded, in its function's scale: a stage then lies within 2
# Large terms that cancel have large balls too. But those shrink with the disc, unlike a pulse's.
SHRINKAGE, MOST_RATIO = 16.0, 1000.0


def guard_step(path: Path, integral: Any) -> int:
    """Whether the step that was just attempted can hide nothing."""
    return passes(path) or is_brief(path)


@inline
def passes(path: Path) -> bool:
    return _passes_by_balls(path) or (path.motion.equations.n_differences > 0 and _passes_by_samples(path))


@inline
def _passes_by_balls(path: Path) -> bool:
    motion = path.motion
    if motion.equations.timed and not (_passes_at(path, motion.y) and _passes_at(path, motion.y_end)):
        return False
    if not (motion.equations.n_sharp and (motion.equations.unlimited or _moves_far(path))):
        return True
    resolved = _passes_along(path)
    _hold_variables(path)
    return resolved


@inline
def _moves_far(path: Path) -> bool:
    x, motion, far = path.x, path.motion, False
    for i in range(motion.equations.size):
        sweep = 0.0
        for at in range(i * motion.stride + 1, i * motion.stride + motion.degree + 1):
            sweep += abs(motion.dense[at])
        far |= sweep * x[motion.equations.steepness[i]] > SWEEP
        exponent = x[motion.equations.exponent[i]]
        if sweep * (exponent + 1) > abs(motion.y[i]) and exponent:  # a power's scale is that of a logarithm
            low, high = enclose_position(motion, i, motion.start, motion.end)
            least, most = max(low, -high, 0.0) + motion.atol[i], max(-low, high) + motion.atol[i]
            far |= exponent * m.log(most / least) > SWEEP
    return far


@outline
def _passes_along(path: Path) -> bool:
    motion, windows = path.motion, path.windows
    gain, span = gain_of(NEAR, max(NODES, motion.order)), span_of(motion.length, NEAR)
    _follow_motion(path, span)
    if _unseen(path, gain, False) <= 1:
        return True
    for i in range(motion.equations.size):
        slot = motion.equations.stage[i]
        if windows.radius[slot]:
            windows.low[slot], windows.high[slot] = enclose_position(motion, i, motion.start, motion.end)
    enclose_cells(path, STEP_WINDOW, motion.start, motion.end)
    unseen = _unseen(path, gain, True)
    if not 1 < unseen < np.inf:
        return unseen <= 1
    _follow_motion(path, span / SHRINKAGE)
    return unseen <= MOST_RATIO * _unseen(path, gain, True)


@outline
def _passes_by_samples(path: Path) -> bool:
    """Balls forget that terms move together, so a small divisor can seem to reach zero when it does not.

    Here such a difference is bounded by its samples along the step, and by what its own ball lets them miss.
    """
    x, motion, equations, windows = path.x, path.motion, path.motion.equations, path.windows
    for node in range(NODES):
        x[TIME] = motion.start + motion.length * (1 - m.cos(np.pi * node / (NODES - 1))) / 2
        for i in range(equations.size):
            x[equations.stage[i]] = position(motion, i, x[TIME])
        follow_plan(path, equations.difference_plan, 0)
        for at in range(equations.n_differences):
            slot = equations.differences[at]
            windows.low[slot] = m.minimum(windows.low[slot], x[slot]) if node else x[slot]
            windows.high[slot] = m.maximum(windows.high[slot], x[slot]) if node else x[slot]
            windows.spread[slot] = windows.high[slot] - windows.low[slot]
    _follow_motion(path, span_of(motion.length, NEAR))
    for at in range(equations.n_differences):
        windows.spread[equations.differences[at]] = np.inf
    _hold_variables(path)
    return _within(path, NEAR, False)


@inline
def _hold_variables(path: Path) -> None:
    for i in range(path.motion.equations.size):
        path.windows.radius[path.motion.equations.stage[i]] = 0.0


@outline
def _follow_motion(path: Path, span: float) -> None:
    """The equations' balls over a disc around the step's middle. Motion within the tolerance is none."""
    motion, windows = path.motion, path.windows
    middle = motion.start + motion.length / 2
    for i in range(motion.equations.size):
        centre, radius = moving_ball(motion, i, middle, span)
        _hold(path, i, centre)
        windows.radius[motion.equations.stage[i]] = radius if radius > NOISE * motion.atol[i] else 0.0
    follow_balls(path, STEP_WINDOW, middle, span)


@outline
def _unseen(path: Path, gain: float, enclosed: bool) -> float:
    """The most that a ball allows to be missed, in tolerances, where no enclosure rules that out."""
    motion, worst = path.motion, 0.0
    for at in range(motion.equations.n_sharp):
        i = motion.equations.sharp[at]
        slot, allowed = motion.equations.derivative[i], _allowed(path, i)
        if not (enclosed and missed(path, slot, np.nan, True) <= allowed):
            worst = m.maximum(worst, missed(path, slot, gain, False) / allowed)
    return worst


@inline
def _hold(path: Path, i: int, value: float) -> None:
    slot, noise = path.motion.equations.stage[i], is_barely_negative(path.motion, i, value)
    path.windows.low[slot] = path.windows.high[slot] = path.x[slot] = 0.0 if noise else value


@inline
def _allowed(path: Path, i: int) -> float:
    """The error in an equation's slope that would use up its tolerance."""
    return step_tolerance(path.motion, i) / path.motion.length


@outline
def _passes_at(path: Path, values: Reals) -> bool:
    motion = path.motion
    for i in range(motion.equations.size):
        _hold(path, i, values[i])
    middle = motion.start + motion.length / 2
    follow_balls(path, STEP_WINDOW, middle, span_of(motion.length, NEAR))
    if _within(path, NEAR, False):
        return True
    enclose_cells(path, STEP_WINDOW, motion.start, motion.end)
    if _within(path, NEAR, True):
        return True
    follow_balls(path, STEP_WINDOW, middle, span_of(motion.length, FAR))
    return _within(path, FAR, True)


@inline
def _within(path: Path, ellipse: float, enclosed: bool) -> bool:
    motion, gain = path.motion, gain_of(ellipse, max(NODES, path.motion.order))
    for i in range(motion.equations.size):
        if not missed(path, motion.equations.derivative[i], gain, enclosed) <= _allowed(path, i):
            return False
    return True
