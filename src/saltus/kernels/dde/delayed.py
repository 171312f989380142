"""Steps of equations whose past is read, with any stepper.

A step that is cut short is a break in the solution, and begins an era. The equations hold the era that
each lag reads, as they hold any switch, so they stop where the lag crosses a break. That stop is a break
one derivative smoother, and so on until the error that it could cause has the order of the step's own. A
step that reads its own span is repeated on its own dense output until that settles. Reference: Bellen and
Zennaro, Numerical Methods for Delay Differential Equations (2003).
"""

from typing import Any

import numpy as np

from saltus.jit.native import inline
from saltus.kernels.core.dense import position, tolerance
from saltus.kernels.core.path import Path
from saltus.kernels.core.tapes import (
    BEGINS,
    ERA_NUMBER,
    HEAD,
    LENGTH,
    LEVEL,
    STEPS,
    append,
    is_full,
    place,
    search,
)
from saltus.kernels.dde.history import polynomial

LEAST_LEVELS = 3  # of smoothness that are followed, whatever the order
CONTRACTION = 0.5  # that each repeat of a step must achieve, or the step is halved
COARSEST = 4.0  # how many times longer a step may be than one that it reads
FAINT = 0.1  # of the tolerance


def remembering_step(path: Path, state: Any) -> None:
    """Take a step with `path.plain_step`, and put it on the tape."""
    history, motion = path.history, path.motion
    is_first = motion.end != motion.end
    if is_first:
        _begin_steps(path)
    for at in range(history.tapes.n_delays):
        _keep_to_the_grain(path, history.tapes.read[at], path.t - path.x[history.tapes.delays[at]])
    history.crossed, steps, previous, level = np.inf, motion.steps, np.inf, np.nan
    while True:
        for column in range(history.tapes.columns):
            history.furthest[column] = -np.inf
        motion.steps = steps
        path.plain_step(path, state)
        if level != level:
            is_new = is_first or history.crossed == np.inf
            level = (
                np.inf if motion.smooth else 0.0 if is_new else history.crossed + 1 - history.tapes.neutral
            )
        if is_first and motion.equations.algebraic and not (history.tapes.neutral or path.fault):
            is_first, motion.proposal = False, motion.length
            _settle_start(path)
            continue
        mismatch = _mismatch(path)
        # The equations hold an earlier era than one that this step begins, so they have not read it.
        if _keep_step(path, level) or mismatch <= 1 or path.fault:
            return
        is_settling = mismatch < CONTRACTION * previous
        motion.proposal = motion.length if is_settling else motion.length / 2
        previous = mismatch if is_settling else np.inf


@inline
def _begin_steps(path: Path) -> None:
    history, motion = path.history, path.motion
    history.first[STEPS] = history.end[STEPS] = 0
    at = append(history, STEPS, -np.inf, path.x)
    for field in range(LENGTH, history.width[STEPS]):
        history.values[at + field] = 0.0
    for column in range(history.tapes.columns):
        initial = path.x[motion.equations.anchor[history.tapes.equation[column]]]
        history.values[at + HEAD + column * motion.stride] = initial


@inline
def _settle_start(path: Path) -> None:
    """An algebraic variable's initial value is the consistent one, not its guess."""
    history, motion = path.history, path.motion
    for column in range(history.tapes.columns):
        at = place(history, STEPS, 0) + HEAD + column * motion.stride
        history.values[at] = motion.y[history.tapes.equation[column]]


@inline
def _keep_to_the_grain(path: Path, equation: int, time: float) -> None:
    """Short steps in the past mark a narrow feature, which the stages of a long step could miss."""
    history, motion = path.history, path.motion
    for piece in range(search(history, STEPS, BEGINS, time), history.end[STEPS]):
        at = place(history, STEPS, piece)
        ahead, length = history.values[at + BEGINS] - time, history.values[at + LENGTH]
        if not ahead < motion.proposal:
            return
        if length and max(ahead, COARSEST * length) < motion.proposal and _has_feature(path, equation, at):
            motion.proposal = max(ahead, COARSEST * length)


@inline
def _has_feature(path: Path, equation: int, at: int) -> bool:
    """Whether a variable is more than a parabola on a piece, which may be short for another's sake."""
    values, motion = path.history.values, path.motion
    row, rest = at + HEAD + path.history.tapes.column[equation] * motion.stride, 0.0
    for power in range(3, motion.stride):
        rest += abs(values[row + power])
    return rest > FAINT * tolerance(motion, equation, values[row])


@inline
def _mismatch(path: Path) -> float:
    """How far what the step read of its own span is from what it gave, in tolerances."""
    history, motion, worst = path.history, path.motion, 0.0
    at = place(history, STEPS, history.end[STEPS] - 1)
    for column in range(history.tapes.columns):
        equation, span = history.tapes.equation[column], min(history.furthest[column], motion.end) - path.t
        for half in range(1, 3 if span > 0 else 1):
            time = path.t + span * half / 2
            value = position(motion, equation, time)
            ratio = abs(value - polynomial(path, at, column, time)) / tolerance(motion, equation, value)
            worst = max(worst, ratio) if ratio == ratio else np.inf
    return worst


@inline
def _keep_step(path: Path, level: float) -> bool:
    """Returns whether this begins an era that was not on the tape."""
    history, motion, values = path.history, path.motion, path.history.values
    last = place(history, STEPS, history.end[STEPS] - 1)
    era, era_level = values[last + ERA_NUMBER], values[last + LEVEL]
    at = append(history, STEPS, path.t, path.x)
    has_begun = values[place(history, STEPS, history.end[STEPS] - 2) + ERA_NUMBER] < era
    begins = level <= min(max(LEAST_LEVELS, motion.order - 2), history.tapes.deepest) and not has_begun
    values[at + LENGTH], values[at + ERA_NUMBER] = motion.length, era + begins
    values[at + LEVEL] = level if begins else min(level, era_level)
    for column in range(history.tapes.columns):
        row = history.tapes.equation[column] * motion.stride
        for power in range(motion.stride):
            term = motion.dense[row + power] if power <= motion.degree else 0.0
            values[at + HEAD + column * motion.stride + power] = term
    path.full |= is_full(history, STEPS)
    return begins
