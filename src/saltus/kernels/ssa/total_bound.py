"""Thinning under one bound on the total rate, which the user certifies.

Candidates arrive at the rate of the bound. One uniform, scaled by the bound, falls either in a channel's
share of the cumulative rates, which fires it, or beyond them all, which rejects. A candidate costs one
evaluation of every rate; a firing adds a bisection and a new bound, checked by a second evaluation.

Lewis and Shedler (1979), Naval Research Logistics Quarterly 26(3), 403-413.

The steps
---------
The driver owns the clock, the state, outputs and firing. A new `TotalBound` is ready for use; to reuse one
for another path, `discard` and set `draws` to 0.

`next_due(bound, t, limit)` returns READY, with the next candidate or expiry in `bound.time`. `t` is the time
    now, and `limit` the earlier of the final time and the first forcing change strictly after `t`. Ask only
    while `t < limit`. Then `t < bound.time <= limit`, and it is infinite only if `limit` is. Until `resolve`
    or `discard`, asking again does nothing, so outputs and pauses cannot change a path.
`resolve(bound)`, with the state as it is at `bound.time`, returns EXPIRED, REJECTED or ACCEPTED. On ACCEPTED
    the driver fires `bound.channel`. The next `next_due` renews the bound, except after REJECTED.
`discard(bound)` drops the bound and the candidate. Call it when anything else changes the state or the rates.

A negative status is a `Failure` at `bound.time`, and the record keeps the values at fault, which
`saltus.total_bound.failures.describe` puts into words.

The callables
-------------
Each takes `bound.model` and the record first, and returns 0, or anything else for CALL_FAILED, having kept
its own account of why. The steps check what `query` and `draw` set; `evaluate` checks each of its rates.

`query(model, bound, t, limit)` sets `offered` and `valid_until`. With `constant` set it is never called:
    `offered` then stands until each `limit`.
`evaluate(model, bound, t)` sets `cumulative[c + 1]` to `rounded(cumulative[c] + rounded(rate of c))`, channel
    by channel, and fails on a negative or NaN rate.
`draw(model, bound, rate, index)` sets `wait`, exponential at `rate`, and an independent `uniform`.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from saltus.jit.codes import Code
from saltus.jit.native import inline
from saltus.jit.structs import Reals, Struct
from saltus.numerics.containers.bisection import first_above


class Outcome(Code):
    """What a step returns when it succeeds."""

    READY = 0
    EXPIRED = 1
    REJECTED = 2
    ACCEPTED = 3


class Failure(Code):
    """What a step returns when it fails. All are negative."""

    CALL_FAILED = -1
    INVALID_BOUND = -2
    INVALID_EXPIRY = -3
    BROKEN_BOUND = -4
    INVALID_SAMPLE = -5
    STALLED_CLOCK = -6
    SPENT_BUDGET = -7


class Phase(Code):
    NEEDS_BOUND = 0
    NEEDS_CANDIDATE = 1
    PENDING = 2


class TotalBound(Struct):
    """One path's thinning."""

    # These are set by the driver.
    model: Any
    query: Callable[[Any, "TotalBound", float, float], int]
    evaluate: Callable[[Any, "TotalBound", float], int]
    draw: Callable[[Any, "TotalBound", float, int], int]
    constant: int
    single: int  # The state is float32, not float64.
    max_candidates: int
    channels: int
    cumulative: Reals  # It begins as channels + 1 zeros.

    # These are set by the callables.
    offered: float
    valid_until: float
    wait: float
    uniform: float

    # These are set by the steps.
    phase: int
    rate: float  # This is `offered` in the state's precision.
    limit: float
    draws: int
    time: float
    channel: int


@inline
def next_due(bound: TotalBound, t: float, limit: float) -> int:
    """Put the time of the next candidate or expiry in `bound.time`."""
    if bound.phase == Phase.PENDING:
        return Outcome.READY
    bound.time = t
    if bound.phase == Phase.NEEDS_BOUND:
        status = _renew(bound, t, limit)
        if status != Outcome.READY:
            return status
        bound.phase = Phase.NEEDS_CANDIDATE
    candidate = math.inf
    if bound.rate > 0:
        status = _sample(bound)
        if status != Outcome.READY:
            return status
        candidate = t + bound.wait
        if candidate <= t:
            return Failure.STALLED_CLOCK
    bound.time = min(candidate, bound.valid_until)
    bound.phase = Phase.PENDING
    return Outcome.READY


@inline
def resolve(bound: TotalBound) -> int:
    """Settle what is due at `bound.time`. An expiry wins a tie with a candidate."""
    discard(bound)
    if bound.time == bound.valid_until:
        return Outcome.EXPIRED
    status = _check_rates(bound)
    if status != Outcome.READY:
        return status
    threshold = rounded(bound, rounded(bound, bound.uniform) * bound.rate)
    if threshold >= total_rate(bound):
        bound.phase = Phase.NEEDS_CANDIDATE
        return Outcome.REJECTED
    bound.channel = first_above(bound.cumulative, 1, bound.channels, threshold) - 1
    return Outcome.ACCEPTED


@inline
def discard(bound: TotalBound) -> None:
    """Forget the bound and the candidate. Waits have no memory, so the law is unchanged."""
    bound.phase = Phase.NEEDS_BOUND


@inline
def rounded(bound: TotalBound, value: float) -> float:
    """A value in the state's precision."""
    return np.float64(np.float32(value)) if bound.single else value


@inline
def total_rate(bound: TotalBound) -> float:
    """The sum of the rates last evaluated."""
    return bound.cumulative[bound.channels]


@inline
def is_valid_bound(bound: TotalBound) -> bool:
    """Whether `offered` is zero, or is positive and finite in the state's precision."""
    return bound.offered == 0 or 0 < rounded(bound, bound.offered) < math.inf


@inline
def _renew(bound: TotalBound, t: float, limit: float) -> int:
    bound.limit = bound.valid_until = limit
    if not bound.constant:
        if bound.query(bound.model, bound, t, limit):
            return Failure.CALL_FAILED
        if not (t < bound.valid_until <= limit and bound.valid_until < math.inf):
            return Failure.INVALID_EXPIRY
    if not is_valid_bound(bound):
        return Failure.INVALID_BOUND
    bound.rate = rounded(bound, bound.offered)
    return _check_rates(bound)


@inline
def _check_rates(bound: TotalBound) -> int:
    if bound.evaluate(bound.model, bound, bound.time):
        return Failure.CALL_FAILED
    return Outcome.READY if total_rate(bound) <= bound.rate else Failure.BROKEN_BOUND


@inline
def _sample(bound: TotalBound) -> int:
    index = bound.draws
    if index >= bound.max_candidates:
        return Failure.SPENT_BUDGET
    if bound.draw(bound.model, bound, bound.rate, index):
        return Failure.CALL_FAILED
    if not (0 < bound.wait < math.inf and 0 <= bound.uniform < 1):
        return Failure.INVALID_SAMPLE
    bound.draws = index + 1
    return Outcome.READY
