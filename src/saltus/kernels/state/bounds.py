"""The part of a path that bounds varying rates and conditions over windows of time."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from saltus.jit.native import inline
from saltus.jit.structs import Flags, Indices, Longs, Reals, Struct, Table
from saltus.numerics.chebyshev import Series
from saltus.numerics.containers.heap import Heap, clear
from saltus.numerics.containers.lists import Lists

if TYPE_CHECKING:
    from saltus.kernels.state.path import Path

Ball = Callable[[int, Reals, Reals, Indices, int, int], int]  # (family, centres, radii, inputs, first, cell)


class WindowTable(Table):
    """Quantities that vary between jumps, each pinned down over a window of time."""

    size: int
    kind: Indices
    cell: Indices  # holds the bound, or the truth, over the window
    source: Indices  # the quantity itself,
    plan: Lists  # and the cells that lead to it
    inputs: Lists  # the slots under that plan which jumps and events change
    channels: Lists  # that an envelope thins
    own: Lists  # the slots of a user's upper bound, lower bound and window; or of a margin and its offset
    own_plan: Lists  # the cells that lead to those
    sense: Reals  # for a comparison with hysteresis, the sign of a margin that makes it true; else 0
    margins: Lists  # the cells of that plan which `bounds/margins.py` can bound
    trigger: Indices  # the event that a condition serves, or -1 if there is none
    private: Flags  # that event is all that reads it
    resolution: Reals  # finite where the quantity can only be sampled
    moving: Flags  # it reads the dense output, so it ends with the step
    noisy: Flags  # it reads a stochastic variable, so it ends with their step
    sensitive: Indices  # the moving windows of rates
    n_sensitive: int
    singular: Flags  # an envelope that may find no bound, or the integral that then takes over
    replays: Flags  # it reads the past through a lag


class Margins(Struct):
    series: Series
    samples: Reals  # by margin of the window in hand


class BoundState(Struct):
    table: WindowTable
    heap: Heap  # by the time each ends
    opened: Reals
    width: Reals
    floor: Reals  # the lower bound
    scale: Reals  # what multiplies an envelope's factor, summed over its channels
    pooled: int  # the aggregator keeps that up to date, and a new bound costs it nothing
    turned: Reals  # when a comparison last changed
    risen: Reals  # when a condition last turned true,
    jumps: Longs  # and after how many jumps
    hurried: Longs  # how often in a row it has done so at once
    strain: Reals  # rejections, or undecided windows, of late
    low: Reals  # by slot
    high: Reals
    stops: Reals  # times that no window spans, ending with infinity
    stop: int  # the next of them
    radius: Reals  # by slot
    spread: Reals  # by slot: how far samples along the stretch lie apart, or infinity
    mode: int  # of the integral,
    first_mode: int
    fresh: int  # which needs a new threshold,
    fired: float  # and when it last put a jump on the agenda
    margins: Margins
    renew: Callable[["Path", int], None]  # opens a window
    accept: Callable[["Path", int], int]  # thins a channel's candidate
    tighten: Callable[["Path", Margins, int, float, float], None]
    ball: Ball  # returns 0 for a family that it does not have


@inline
def reset_bounds(bounds: BoundState) -> None:
    clear(bounds.heap)
    bounds.stop, bounds.mode, bounds.fired = 0, bounds.first_mode, np.nan
    for window in range(bounds.table.size):
        bounds.width[window], bounds.strain[window], bounds.turned[window] = 1.0, 0.0, -np.inf
        bounds.scale[window], bounds.risen[window], bounds.hurried[window] = 1.0, -np.inf, 0
