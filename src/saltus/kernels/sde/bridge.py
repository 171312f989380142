"""Brownian and geometric motion that nothing watches, and that every jump assigns.

A step then lasts until the pending jump, so its end is known before any output in it is written. Outputs
are bridged towards that end, from a stream of their own, at one normal each. A step's
`length` is 1, the left of a source's root is its value at the time `seen`, and the right is the normal
that fixes its end.
"""

import numpy as np

from saltus.jit.native import inline
from saltus.jit.structs import Reals
from saltus.kernels.core.path import Output, Path
from saltus.kernels.core.tables import NOISY, TIME
from saltus.kernels.sde.state import GEOMETRIC, Noise
from saltus.numerics.arithmetic import maths as m
from saltus.numerics.random.normal import standard_normal

SMALL = 2.0  # an exponent for which `_small_exp` is good to 1e-14


@inline
def _bridge(w: float, target: float, seen: float, time: float, end: float, normal: float) -> float:
    """A source at a later time, given its value when last seen and at the end."""
    share = (time - seen) / (end - seen)
    return (1 - share) * w + (share * target + m.sqrt((time - seen) * (1 - share)) * normal)


@inline
def _target(noise: Noise, source: int, end: float) -> float:
    return noise.right[source * noise.levels] * m.sqrt(end - noise.start) if end < np.inf else 0.0


@inline
def _small_exp(exponent: float) -> float:
    """The sixteenth power of a Taylor polynomial. Unlike the library's, it can be vectorised."""
    x = exponent * (1 / 16)
    square = x * x
    fourth = square * square
    tail = (1 / 24 + x * (1 / 120)) + square * (1 / 720 + x * (1 / 5040))
    tail += fourth * (1 / 40320 + x * (1 / 362880))
    value = 1 + (x + square * (1 / 2 + x * (1 / 6)) + fourth * tail)
    for _ in range(4):
        value *= value
    return value


@inline
def _value(geometric: bool, y: float, change: float) -> float:
    if not geometric:
        return y + change
    return y * (_small_exp(change) if abs(change) <= SMALL else m.exp(change))


def read(path: Path, noise: Noise, i: int) -> float:
    """A variable at the time in the TIME slot, which never goes back."""
    table, time, end = noise.table, path.x[TIME], min(path.t_next, path.t1)
    if time > noise.seen:
        for source in range(table.sources):
            w, target = noise.left[source * noise.levels], _target(noise, source, end)
            noise.left[source * noise.levels] = _bridge(
                w, target, noise.seen, time, end, standard_normal(noise.stream)
            )
        noise.seen = time
    w = 0.0
    for at in range(table.mixture.start[i], table.mixture.start[i + 1]):
        w += table.weights[at] * noise.left[table.mixture.items[at] * noise.levels]
    change = (time - noise.start) * noise.speed[i] + noise.gain[i] * w
    return _value(table.form[i] == GEOMETRIC, noise.y[i], change)


def write_rows(path: Path, noise: Noise) -> None:
    """All the output before the pending jump, where there is one source and only slots are saved."""
    output = path.output
    first = last = output.row
    while output.times[last] < path.t_next:
        last += 1
    _walk(noise, output.times, first, last, min(path.t_next, path.t1))
    for column in range(output.width):
        slot, at = output.slots[column], output.offset + column
        if path.cells.family[slot] == NOISY:
            _write_column(output, noise, path.cells.serves[slot], at, first, last)
        else:
            for row in range(first, last):
                output.values[at + row * output.width] = path.x[slot]
    output.row = last


@inline
def _walk(noise: Noise, times: Reals, first: int, last: int, end: float) -> None:
    """The source at these rows. The last is bridged, and a free walk is tilted to meet it."""
    w, seen, time, walk = noise.left[0], noise.seen, times[last - 1], noise.walk
    reached = _bridge(w, _target(noise, 0, end), seen, time, end, standard_normal(noise.stream))
    walk[first] = w = w + m.sqrt(times[first] - seen) * standard_normal(noise.stream)
    for row in range(first + 1, last):
        walk[row] = w = w + noise.roots[row] * standard_normal(noise.stream)
    slope = (reached - w) / (time - seen)
    for row in range(first, last):
        walk[row] += slope * (times[row] - seen)
    walk[last - 1] = noise.left[0] = reached
    noise.seen = time


@inline
def _write_column(output: Output, noise: Noise, i: int, at: int, first: int, last: int) -> None:
    """Geometric motion first tries a loop without branches."""
    y, speed, gain, start = noise.y[i], noise.speed[i], noise.gain[i], noise.start
    times, values, width, walk = output.times, output.values, output.width, noise.walk
    geometric = small = noise.table.form[i] == GEOMETRIC
    for row in range(first, last if geometric else first):
        change = (times[row] - start) * speed + gain * walk[row]
        values[at + row * width] = y * _small_exp(change)
        small &= abs(change) <= SMALL
    for row in range(first, first if small else last):
        values[at + row * width] = _value(geometric, y, (times[row] - start) * speed + gain * walk[row])
