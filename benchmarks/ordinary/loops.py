"""The plain loops. A model's own functions are inlined, so each compiles as if it were written out."""

from typing import NamedTuple

import numba
import numpy as np

from benchmarks.harness import POINTS

inlined = numba.njit(inline="always", error_model="numpy")
RING = 2**16  # delayed jumps that may wait at once


class Case(NamedTuple):
    model: object
    span: float
    saved: list[str]  # the first elements of the loop's state
    loop: object  # fills an array by path, time and variable


@inlined
def _unmoved(x, elapsed):
    return x


def direct(start, span, rates, fire, move=_unmoved, delay=np.inf, delayed=-1):
    """Gillespie's direct method on a tuple of floats.

    `fire(x, channel, t, rng)` may thin a rate that is only a bound. `move(x, elapsed)` is the motion between
    jumps. The channel `delayed` fires once more after a fixed `delay`, as the channel -1.
    """
    rates, fire = inlined(rates), inlined(fire)
    move = move if move is _unmoved else inlined(move)
    start, step = tuple(map(float, start)), span / (POINTS - 1)

    @numba.njit(error_model="numpy")
    def loop(rng, out):
        ring = np.empty(RING)
        for path in range(len(out)):
            x, t, row, output, first, end = start, 0.0, 0, 0.0, 0, 0
            while True:
                a, total = rates(x), 0.0
                for rate in a:
                    total += rate
                before, t = t, t + rng.standard_exponential() / total
                arrives = delayed >= 0 and first < end and ring[first % RING] < t
                if arrives:
                    t, first = ring[first % RING], first + 1
                while output < t and row < POINTS:
                    seen = move(x, output - before)
                    for column in range(out.shape[2]):
                        out[path, row, column] = seen[column]
                    row += 1
                    output = row * step
                if row == POINTS:
                    break
                channel = -1
                if not arrives:
                    channel, left = 0, rng.random() * total
                    while channel < len(a) - 1 and left >= a[channel]:
                        left -= a[channel]
                        channel += 1
                    if channel == delayed:
                        ring[end % RING], end = t + delay, end + 1
                x = fire(move(x, t - before), channel, t, rng)

    return loop
