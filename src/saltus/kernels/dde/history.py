"""Keeping the past on tapes, and reading it: the cells that `lowering/graph/lags.py` makes.

A read is a binary search, and for a stepped variable one polynomial of its dense output.
"""

import numpy as np

from saltus.jit.native import inline, outline
from saltus.kernels.core.cells import follow_plan
from saltus.kernels.core.dense import clamped, horner
from saltus.kernels.core.path import FORGOTTEN, NEGATIVE_LAG, Path
from saltus.kernels.core.rates import fail
from saltus.kernels.core.tables import GIVEN, PAST, RECORD, START, TIME, WAS, Lists
from saltus.kernels.core.tapes import (
    BEGINS,
    ERA_NUMBER,
    HEAD,
    LENGTH,
    LEVEL,
    STEPS,
    VALUE,
    append,
    is_full,
    place,
    search,
)

ROUNDING = 1e-15  # relative to the time, how far below zero it may take a delay


def recall(path: Path, cell: int) -> float:
    """The value of a cell of one of these families."""
    x, history, cells = path.x, path.history, path.cells
    family, inputs, at = cells.family[cell], cells.inputs.items, cells.inputs.start[cell]
    if family == RECORD:
        return _record(path, cell, x[inputs[at]])
    delay = x[inputs[at + 1]]
    time = x[TIME] - max(delay, 0.0)
    if family == PAST:
        return _past(path, cell, cells.serves[inputs[at]], time, inputs[at + 2])
    tape = cells.serves[inputs[at]] if family == WAS else STEPS
    piece = place(history, tape, search(history, tape, BEGINS, time))
    is_valid = delay >= -slack(path, x[TIME])
    if is_valid and history.values[piece + BEGINS] <= time:
        return history.values[piece + (VALUE if family == WAS else ERA_NUMBER)]
    # Other times are only looked ahead to, and the path may never get there in this state.
    if not path.fault and (x[TIME] <= path.t or x[TIME] == path.output.times[path.output.row]):
        path.slot, path.limit = tape, x[TIME]
        fail(path, FORGOTTEN if is_valid else NEGATIVE_LAG, path.actions.opening, delay)
    return np.nan


def recall_now(path: Path, plans: Lists, row: int) -> None:
    """Follow a plan for Python."""
    path.x[TIME] = path.t
    follow_plan(path, plans, row)


@inline
def is_held(path: Path, cell: int) -> bool:
    """Whether this is a read by the equations, which hold its era."""
    cells = path.cells
    return (
        cells.family[cell] == PAST and cells.family[cells.inputs.items[cells.inputs.start[cell] + 2]] == GIVEN
    )


@inline
def slack(path: Path, time: float) -> float:
    """How far below zero errors may take a delay that vanishes."""
    stepped = path.motion.least_rtol * (time - path.x[START]) if path.motion.equations.size else 0.0
    return ROUNDING * abs(time) + stepped


@inline
def _record(path: Path, cell: int, value: float) -> float:
    """The cell counts the changes, so that whatever reads the tape follows them."""
    history, tape, changes = path.history, path.cells.serves[cell], path.x[cell]
    if not changes:
        history.first[tape] = history.end[tape] = 0
    elif history.values[place(history, tape, history.end[tape] - 1) + VALUE] == value:
        return changes
    history.values[append(history, tape, path.t if changes else -np.inf, path.x) + VALUE] = value
    path.full |= is_full(history, tape)
    return changes + 1


@inline
def _past(path: Path, cell: int, equation: int, time: float, era_slot: int) -> float:
    """Beyond the ends of an era, its polynomials go on."""
    history, era = path.history, path.x[era_slot]
    if era != era:
        return np.nan
    piece = search(history, STEPS, BEGINS, time)
    found = history.values[place(history, STEPS, piece) + ERA_NUMBER]
    if found > era:
        piece = search(history, STEPS, ERA_NUMBER, era)
    elif found < era:
        piece = min(search(history, STEPS, ERA_NUMBER, era - 1) + 1, history.end[STEPS] - 1)
    at, column = place(history, STEPS, piece), history.tapes.column[equation]
    if is_held(path, cell):
        if history.era[cell] != era:
            history.era[cell], history.crossed = era, min(history.crossed, history.values[at + LEVEL])
        if piece == history.end[STEPS] - 1:
            history.furthest[column] = max(history.furthest[column], time)
    return clamped(path.motion, equation, polynomial(path, at, column, time))


@outline
def polynomial(path: Path, at: int, column: int, time: float) -> float:
    stride = path.motion.stride
    return horner(path.history.values, at + HEAD + column * stride, stride - 1, theta_of(path, at, time))


@inline
def theta_of(path: Path, at: int, time: float) -> float:
    """The piece before the start is a constant, with no length."""
    values = path.history.values
    return (time - values[at + BEGINS]) / values[at + LENGTH] if values[at + LENGTH] else 0.0
