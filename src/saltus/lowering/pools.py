"""Finding the channels whose rates differ only by a constant factor."""

import numpy as np

from saltus.kernels.ssa.pooled import NO_WINDOW, Pools
from saltus.kernels.state.codes import Family
from saltus.kernels.state.tables import ONE, THINNED
from saltus.lowering.derived import per_program
from saltus.lowering.graph.timing import Timing
from saltus.lowering.jumps.rates import PRODUCT
from saltus.lowering.program import Program
from saltus.numerics.containers.lists import Lists, starts

MAX_POOLS = 16


@per_program
def pools(program: Program) -> Pools | None:
    """The model's pools, if they are few, and each thinned one is scaled by its window's bound alone."""
    cells, channels = program.cells, program.channels
    if np.count_nonzero(np.diff(channels.owner)) >= MAX_POOLS:
        return None
    is_constant = program.timing[channels.coefficient] == Timing.STATIC
    weight = np.where(is_constant, channels.coefficient, ONE)
    scale = np.where(is_constant, ONE, channels.coefficient)
    if PRODUCT in program.families:
        products = np.flatnonzero(cells.family[scale] == program.families.index(PRODUCT))
        left, right = cells.inputs.pairs(scale[products])[1].reshape(-1, 2).T
        weighted = program.timing[left] == Timing.STATIC
        weight[products[weighted]], scale[products[weighted]] = left[weighted], right[weighted]
    thinned = program.actions.flags[: channels.size] & THINNED > 0
    order = np.lexsort((scale, channels.partner, channels.owner))
    is_new = np.diff([scale[order], channels.partner[order], channels.owner[order]], prepend=-1).any(axis=0)
    size = int(is_new.sum())
    if size > MAX_POOLS or (cells.family[scale[thinned]] != Family.WINDOW).any():
        return None
    members = Lists(start=starts(np.cumsum(is_new) - 1, size), items=order)
    first = order[is_new]
    window = np.where(thinned[first], program.actions.window[first], NO_WINDOW)
    return Pools(size=size, members=members, weight=weight[order], scale=scale[first], window=window)
