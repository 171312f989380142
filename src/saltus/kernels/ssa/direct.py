"""Gillespie's direct method (J. Comput. Phys. 22:403, 1976): O(channels) a jump.

Every rate is evaluated afresh, so no total can drift. For a small model, generated code makes most jumps
with the same arithmetic (see `codegen/jumps/`).
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from saltus.jit.native import inline
from saltus.jit.structs import Indices, Reals, Struct
from saltus.kernels.core.cells import collect_changes
from saltus.kernels.core.rates import MAX_RATE, compute_lazy, rate, reactant_pairs
from saltus.kernels.ssa.credit import earned, regained
from saltus.kernels.ssa.loop import Aggregator, jump_loop
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import LAZY, Actions, Cells, Channels
from saltus.numerics.random.stream import exponential, uniform


class Direct(Struct):
    cumulative: Reals
    lazy: Indices  # These coefficients must be computed before each draw.
    n_lazy: int
    generated: Callable[[Path, Reals, Indices], None]  # It makes ordinary steps, given the memo and guide.
    general: Callable[[Path, Any], None]  # This is the jump loop, which makes all others.
    memo: Reals
    guide: Indices
    credit: int  # While it is negative, generated code is not tried.


def lazy_coefficients(cells: Cells, channels: Channels) -> Indices:
    return np.unique(channels.coefficient[cells.flags[channels.coefficient] & LAZY > 0])


def build(cells: Cells, channels: Channels, actions: Actions) -> Direct:
    lazy = lazy_coefficients(cells, channels)
    return Direct(cumulative=np.zeros(channels.size + 1), lazy=lazy, n_lazy=len(lazy))


@inline
def start(path: Path, state: Direct) -> None:
    pass


@inline
def update(path: Path, state: Direct, slots: Indices, first: int, last: int) -> None:
    pass


@inline
def _rate(path: Path, channel: int, checked: bool) -> float:
    if checked:
        return rate(path, channel)
    return path.x[path.channels.coefficient[channel]] * reactant_pairs(path, channel)


@inline
def _add_up(path: Path, state: Direct, checked: bool) -> float:
    """The total, or NaN if a rate is negative. Two channels a step halve the chain of additions."""
    total, negative, size = 0.0, False, path.channels.size
    for channel in range(0, size, 2):
        first = _rate(path, channel, checked)
        second = _rate(path, channel + 1, checked) if channel + 1 < size else 0.0
        negative |= (first < 0) | (second < 0)
        state.cumulative[channel] = total + first
        state.cumulative[channel + 1] = total = total + (first + second)
    return np.nan if negative else total


@inline
def draw(path: Path, state: Direct) -> float:
    wait, choice = exponential(path.stream), uniform(path.stream)
    for at in range(state.n_lazy):
        compute_lazy(path, state.lazy[at])
    total = _add_up(path, state, False)
    if not total <= MAX_RATE:
        total = _add_up(path, state, True)
    # The threshold is below the total, so it picks a channel whose rate is not zero.
    threshold, passed, last = choice * total, 0, path.channels.size - 1
    while passed < last and state.cumulative[passed] <= threshold:
        passed += 1
    path.channel = passed
    return wait / np.float64(total)  # Uncompiled, an empty total is a Python 0, which would raise.


DIRECT = Aggregator("Gillespie's direct method", build, jump_loop(start, update, draw))


@inline
def jump_once(path: Path, general: Callable[[Path, Any], None]) -> None:
    """Make the jump or the draw that generated code has refused, unless the driver must go first."""
    if path.due > path.t and not (path.full or (path.pending and path.t_next > path.horizon)):
        spare = max(path.work - 1, 0)
        path.work -= spare
        general(path, path.aggregator)
        path.work += spare


def jump_by_generated_code(path: Path, state: Direct) -> None:
    """Where few steps in a row are ordinary, the general loop is quicker, and takes over for a while."""
    first, work = path.n_jumps, path.work
    if state.credit < 0:
        state.general(path, path.aggregator)
        state.credit = regained(state.credit, path.n_jumps - first)
        return
    collect_changes(path)
    state.generated(path, state.memo, state.guide)
    state.credit = earned(state.credit, work - path.work, 1)
    jump_once(path, state.general)
