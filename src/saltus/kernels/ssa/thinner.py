"""The jump loop under one bound on the total rate: `total_bound`'s steps, on a model's path.

A candidate costs one evaluation of every rate, O(channels). The pending jump is the next candidate or
expiry, so the driver's outputs and pauses leave it alone, and whatever changes a rate discards it.
A step that fails puts its negative status in `path.fault`.

Lewis and Shedler (1979), Naval Research Logistics Quarterly 26(3), 403-413.
"""

import numpy as np

from saltus.jit.native import inline
from saltus.jit.structs import Indices, Reals, Struct
from saltus.kernels.core.actions import fire_compound
from saltus.kernels.core.cells import collect_changes, follow_plan
from saltus.kernels.core.rates import MAX_RATE, add_changes, fail, unchecked_rate
from saltus.kernels.ssa.total_bound import (
    ACCEPTED,
    CALL_FAILED,
    READY,
    REJECTED,
    TotalBound,
    discard,
    next_due,
    resolve,
)
from saltus.kernels.state.codes import Fault
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import START, TIME
from saltus.numerics.containers.lists import Lists
from saltus.numerics.random.stream import exponential, uniform

STEADY = -1  # the source of a rate that is constant between jumps


class Thinner(Struct):
    """The `model` of a TotalBound."""

    path: Path
    bound: TotalBound
    channel: Indices  # in the order that the uniform chooses from: by rule, then element
    source: Indices  # beside `channel`: the slot of a rate that varies,
    plan: Lists  # and one row that computes all of those
    stops: Reals  # the forcing changes, ending with infinity
    stop: int  # the next of them
    earlier: int  # draws made by the paths before this one


def evaluate(state: Thinner, bound: TotalBound, t: float) -> int:
    path, total = state.path, 0.0
    path.x[TIME] = t
    follow_plan(path, state.plan, 0)
    for at in range(bound.channels):
        source = state.source[at]
        value = unchecked_rate(path, state.channel[at]) if source == STEADY else path.x[source]
        if not 0 <= value <= MAX_RATE:
            fail(path, Fault.BAD_RATE, state.channel[at], value)
            return CALL_FAILED
        total += value
        bound.cumulative[at + 1] = total
    return READY


def draw(state: Thinner, bound: TotalBound, rate: float, index: int) -> int:
    bound.wait = exponential(state.path.stream) / rate
    bound.uniform = uniform(state.path.stream)
    return READY


def jump(path: Path, state: Thinner) -> None:
    """Settle candidates and expiries up to `path.horizon`."""
    bound = state.bound
    if path.restart and path.t == path.x[START]:
        state.earlier += bound.draws
        bound.draws = state.stop = 0
    path.restart = 0
    if not path.pending:
        discard(bound)
    while True:
        if not path.pending:
            _schedule(path, state)
        if path.fault or not path.t_next <= path.horizon or path.work <= 0:
            return
        path.work -= 1
        path.t, path.pending = path.t_next, 0
        status = resolve(bound)
        path.rejected += status == REJECTED
        if status < 0:
            fail(path, status, 0, 0.0)
        elif status == ACCEPTED and not _fire(path, state.channel[bound.channel]):
            return
        if path.fault or min(path.due, path.expiry) <= path.t:  # the next bound must see what is due now
            return


@inline
def _schedule(path: Path, state: Thinner) -> None:
    collect_changes(path)
    path.pending, path.t_next = 1, np.inf
    if path.t < path.t1:
        while state.stops[state.stop] <= path.t:
            state.stop += 1
        status = next_due(state.bound, path.t, min(state.stops[state.stop], path.t1))
        path.t_next = state.bound.time
        if status < 0:
            fail(path, status, 0, 0.0)


@inline
def _fire(path: Path, channel: int) -> bool:
    """Returns whether the loop can go on without the driver."""
    if path.n_jumps == path.max_jumps:
        fail(path, Fault.SPENT, channel, 0.0)
    elif path.actions.flags[channel] | path.stepping:
        return fire_compound(path, channel)
    else:
        add_changes(path, channel)
    if not path.fault:
        path.n_jumps += 1
        path.t_moved = path.t
    return not path.fault
