"""A window's quantity: its value at a time, and bounds on it over a stretch of time."""

import numpy as np

from saltus.jit.native import inline, outline
from saltus.jit.structs import Reals
from saltus.kernels.bounds.steps import noise_end, step_end
from saltus.kernels.core.cells import follow_plan
from saltus.kernels.core.dense import NOISE, enclose_position
from saltus.kernels.state.codes import Family
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import TIME
from saltus.numerics.containers.lists import Lists

SAMPLES = 4  # intervals in a window of a function that can only be sampled
ROUNDING = 1e-9  # relative to a bound, how far rounding may take a rate past it or below zero
MAX_BOUND = 1e200


@inline
def reach(path: Path, window: int, start: float, width: float) -> float:
    """Where a stretch of about this width ends: at least one float on, and within the stops and steps."""
    bounds = path.bounds
    end = min(start + min(width, bounds.table.resolution[window]), bounds.stops[bounds.stop])
    if bounds.table.moving[window]:
        end = min(end, step_end(path, window))
    if bounds.table.noisy[window]:
        end = min(end, noise_end(path, window))
    return end if end > start else np.nextafter(start, np.inf)


@outline
def value_at(path: Path, window: int, time: float) -> float:
    """`evaluate_at` as a call, for what is not done at every candidate."""
    return evaluate_at(path, window, time)


@inline
def evaluate_at(path: Path, window: int, time: float) -> float:
    """If it is NaN, variables that are below zero only by their tolerance are read as zero."""
    table = path.bounds.table
    path.x[TIME], value = time, np.nan
    for clamp in range(1 + table.moving[window]):
        if value != value:
            path.ode.clamp = clamp
            follow_plan(path, table.plan, window)
            value = path.x[table.source[window]]
    path.ode.clamp = 0
    return value


@inline
def enclose(path: Path, window: int, first: float, last: float) -> tuple[float, float]:
    """Bounds from `first` to `last`, inclusive. The window's inputs must be in `low` and `high`."""
    table = path.bounds.table
    if table.resolution[window] < np.inf:
        return _sample(path, window, first, min(last, path.t1))
    return enclose_cells(path, window, first, last)


@inline
def enclose_cells(path: Path, window: int, first: float, last: float) -> tuple[float, float]:
    """The same by interval arithmetic alone, which leaves the bounds of each cell in `low` and `high`."""
    low = high = np.nan
    for clamp in range(1 + path.bounds.table.moving[window]):
        if low != low:
            path.ode.clamp = clamp
            low, high = _follow_intervals(path, window, first, last)
    path.ode.clamp = 0
    return low, high


@outline
def is_noise(path: Path, window: int, sign: float) -> bool:
    """Whether the errors of the differential equations could give the quantity this sign now."""
    if not path.bounds.table.moving[window]:
        return False
    path.ode.nudge, path.ode.lenient = NOISE, 1
    low, high = enclose(path, window, path.t, path.t)
    path.ode.nudge, path.ode.lenient = 0.0, 0
    return not (high < 0 if sign >= 0 else low > 0)


@inline
def _follow_intervals(path: Path, window: int, first: float, last: float) -> tuple[float, float]:
    low, high, table = path.bounds.low, path.bounds.high, path.bounds.table
    low[TIME], high[TIME] = first, last
    for step in range(table.plan.start[window], table.plan.start[window + 1]):
        enclose_cell(path, table.plan.items[step])
    return low[table.source[window]], high[table.source[window]]


@inline
def enclose_cell(path: Path, cell: int) -> None:
    """From the bounds of its inputs, and those of TIME."""
    cells, inputs, low, high = path.cells, path.cells.inputs.items, path.bounds.low, path.bounds.high
    if cells.family[cell] == Family.DENSE:
        path.ode.enclose(path, cell)
    elif cells.family[cell] == Family.NOISY:
        path.sde.enclose(path, path.sde, cell)
    elif cells.family[cell] <= Family.RECORD:
        path.dde.enclose(path, cell)
    elif cells.family[cell] != Family.SUM:
        path.enclose(cells.family[cell], low, high, inputs, cells.inputs.start[cell], cell)
    else:
        enclose_sum(cells.inputs, low, high, cell)


def enclose_dense(path: Path, cell: int) -> None:
    low, high = path.bounds.low, path.bounds.high
    low[cell], high[cell] = enclose_position(path.ode, path.cells.serves[cell], low[TIME], high[TIME])


@inline
def enclose_sum(inputs: Lists, low: Reals, high: Reals, cell: int) -> None:
    least = most = 0.0
    for at in range(inputs.start[cell], inputs.start[cell + 1], 2):
        weight, term = low[inputs.items[at]], inputs.items[at + 1]
        least += weight * (low[term] if weight >= 0 else high[term])
        most += weight * (high[term] if weight >= 0 else low[term])
    low[cell], high[cell] = (least, most) if least <= most else (np.nan, np.nan)


@outline
def _sample(path: Path, window: int, first: float, last: float) -> tuple[float, float]:
    """Bounds from samples closer than the user's resolution, widened by their own spread."""
    least, most = np.inf, -np.inf
    for step in range(SAMPLES + 1):
        value = value_at(path, window, min(first + (last - first) * step / SAMPLES, last))
        if value != value:
            return np.nan, np.nan
        least, most = min(least, value), max(most, value)
    margin = most - least
    return (max(least - margin, 0.0) if least >= 0 else least - margin), most + margin
