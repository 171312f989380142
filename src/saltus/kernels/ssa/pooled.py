"""The direct method over pools of channels whose rates keep their proportions: O(pools + log channels).

A channel's rate is its constant weight times its pool's factor, so a change of state or of a window's bound
costs nothing for each channel. The pool is found as in `direct.py`, and the channel by bisection.
"""

import numpy as np

from saltus.jit.native import inline, outline
from saltus.jit.structs import Indices, Reals, Struct, Table
from saltus.kernels.core.rates import MAX_RATE, compute_lazy, rate, reactant_pairs
from saltus.kernels.ssa.loop import jump_loop
from saltus.kernels.state.path import NO_CHANNEL, Path
from saltus.kernels.state.tables import LAZY
from saltus.numerics.arithmetic import maths as m
from saltus.numerics.containers.bisection import first_above
from saltus.numerics.containers.lists import Lists
from saltus.numerics.random.stream import exponential, uniform

NO_WINDOW = -1


class Pools(Table):
    """A pool's factor is its `scale` times the reactants that all its members have."""

    size: int
    members: Lists
    weight: Indices  # For each member, this slot holds its weight.
    scale: Indices
    window: Indices  # A pool's scale is the bound of this window, unless it is NO_WINDOW.


class Pooled(Struct):
    pools: Pools
    cumulative: Reals  # These are the running sums of the sizes of each pool's weights.
    least: Reals  # This is each pool's least weight.
    most: Reals
    rates: Reals  # This is each pool's total rate.


def build(pools: Pools) -> Pooled:
    least, most, rates = np.zeros((3, pools.size))
    return Pooled(pools=pools, cumulative=np.zeros(len(pools.weight)), least=least, most=most, rates=rates)


@inline
def start(path: Path, state: Pooled) -> None:
    pools = state.pools
    for pool in range(pools.size):
        total, least, most = 0.0, np.inf, -np.inf
        for at in range(pools.members.start[pool], pools.members.start[pool + 1]):
            weight = path.x[pools.weight[at]]
            state.cumulative[at] = total = total + abs(weight)
            least, most = m.minimum(least, weight), m.maximum(most, weight)
        state.least[pool], state.most[pool] = least, most


@inline
def update(path: Path, state: Pooled, slots: Indices, first: int, last: int) -> None:
    """Tell each window what multiplies its bound, which it would find only by visiting every channel."""
    pools, bounds = state.pools, path.bounds
    for pool in range(pools.size):
        if pools.window[pool] != NO_WINDOW:
            bounds.scale[pools.window[pool]] = 0.0
    for pool in range(pools.size):
        if pools.window[pool] != NO_WINDOW:
            last = pools.members.start[pool + 1] - 1
            share = reactant_pairs(path, pools.members.items[last]) * state.cumulative[last]
            bounds.scale[pools.window[pool]] += share if share <= MAX_RATE else 0.0


@inline
def _total_rate(path: Path, state: Pooled, pool: int) -> float:
    members, scale = state.pools.members, state.pools.scale[pool]
    pairs = reactant_pairs(path, members.items[members.start[pool]])
    if not pairs:
        return 0.0
    if path.cells.flags[scale] & LAZY:
        compute_lazy(path, scale)
    factor = path.x[scale] * pairs
    total = abs(factor) * state.cumulative[members.start[pool + 1] - 1]
    if factor * state.least[pool] >= 0 and factor * state.most[pool] >= 0 and total <= MAX_RATE:
        return total
    return _checked_total(path, members, pool)


@outline
def _checked_total(path: Path, members: Lists, pool: int) -> float:
    total = 0.0
    for at in range(members.start[pool], members.start[pool + 1]):
        total += rate(path, members.items[at])
    return total


@inline
def draw(path: Path, state: Pooled) -> float:
    pools, total = state.pools, 0.0
    for pool in range(pools.size):
        state.rates[pool] = total = total + _total_rate(path, state, pool)
    path.channel = NO_CHANNEL
    if not total:
        return np.inf
    # Each threshold is below its total, so it picks a pool, and a channel, whose rate is not zero.
    pool, threshold = 0, uniform(path.stream) * total
    while pool < pools.size - 1 and state.rates[pool] <= threshold:
        pool += 1
    first, last = pools.members.start[pool], pools.members.start[pool + 1] - 1
    threshold = uniform(path.stream) * state.cumulative[last]
    path.channel = pools.members.items[first_above(state.cumulative, first, last, threshold)]
    return exponential(path.stream) / total


jump = jump_loop(start, update, draw)
