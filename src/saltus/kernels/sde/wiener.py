"""Wiener processes over one step, as functions of time that can be read in any order.

Each source is Lévy's construction on [0, 1]: the middle of each dyadic *node* is a Brownian bridge between
its ends, with a normal that depends only on the step's key and the node's number (Gaines and Lyons, SIAM
J. Appl. Math. 57:1455, 1997). Reading a value therefore changes nothing, and all values have the right
joint law. Below its last level a source is linear. A reading costs a normal for each level that it does not
share with the one before.
"""

import numpy as np

from saltus.jit.native import inline, outline
from saltus.kernels.sde.state import Noise
from saltus.numerics.arithmetic import maths as m
from saltus.numerics.random.normal import standard_normal
from saltus.numerics.random.stream import SPARE_BITS, Stream, bits, seed_stream

# A value errs by the leaves' width, but a crossing by its root. So a condition gets the depth of a float.
FOR_VALUES, FOR_CROSSINGS = 24, 56
UNVISITED = -1
# A bridge from a to b over a time ℓ passes u with probability exp(−2 (u − a)(u − b) / ℓ): here, 2e-16.
EXCURSION = 18.0
MOST_NODES = 4  # that cover a stretch

_WIDTHS = 0.5 ** np.arange(FOR_CROSSINGS + 1)
_DEVIATIONS = np.sqrt(_WIDTHS) / 2  # of a node's middle


@inline
def draw_sources(noise: Noise, stream: Stream) -> None:
    """Fix every source over a new step."""
    noise.key = int(bits(stream) >> SPARE_BITS)
    for source in range(noise.table.sources):
        root = source * noise.levels
        noise.left[root], noise.right[root] = 0.0, standard_normal(stream)
        for at in range(root + 1, root + noise.levels):
            if noise.node[at] == UNVISITED:
                break
            noise.node[at] = UNVISITED
    seed_stream(noise.stream, noise.key, 0)


@outline
def ends(noise: Noise, equation: int, level: int, index: int) -> tuple[float, float]:
    """An equation's Wiener process at both ends of a node."""
    mixture, first, last = noise.table.mixture, 0.0, 0.0
    for at in range(mixture.start[equation], mixture.start[equation + 1]):
        source, known = mixture.items[at], level
        root = source * noise.levels
        while known and noise.node[root + known] != index >> (level - known):
            known -= 1
        left, right = noise.left[root + known], noise.right[root + known]
        while known < level:
            child = index >> (level - known - 1)
            seed_stream(noise.stream, noise.key + source, (1 << known) + (child >> 1))
            middle = 0.5 * (left + right) + _DEVIATIONS[known] * standard_normal(noise.stream)
            left, right = m.where(child & 1 == 1, middle, left), m.where(child & 1 == 1, right, middle)
            known += 1
            noise.node[root + known] = child
            noise.left[root + known], noise.right[root + known] = left, right
        first += noise.table.weights[at] * left
        last += noise.table.weights[at] * right
    return first, last


@inline
def _leaf(clock: float, leaves: int) -> int:
    return max(min(int(min(clock, 1.0) * leaves), leaves - 1), 0)


@outline
def wiener(noise: Noise, equation: int, clock: float) -> float:
    if clock >= 1:
        return ends(noise, equation, 0, 0)[1]
    leaves = 1 << (noise.levels - 1)
    left, right = ends(noise, equation, noise.levels - 1, _leaf(clock, leaves))
    return left + (clock * leaves - _leaf(clock, leaves)) * (right - left)


@inline
def enclose_wiener(noise: Noise, equation: int, first: float, last: float) -> tuple[float, float]:
    """Bounds between two readings of the clock."""
    level = depth = noise.levels - 1
    lowest, highest = _leaf(first, 1 << depth), _leaf(last, 1 << depth)
    if highest - lowest <= 1:
        a, b = wiener(noise, equation, first), wiener(noise, equation, last)
        corner = wiener(noise, equation, highest * _WIDTHS[depth]) if highest > lowest else a
        return min(min(a, b), corner), max(max(a, b), corner)
    while highest - lowest >= MOST_NODES:
        lowest, highest, level = lowest >> 1, highest >> 1, level - 1
    low, high, room = np.inf, -np.inf, EXCURSION * _WIDTHS[level] * (level < depth)
    for index in range(lowest, highest + 1):
        left, right = ends(noise, equation, level, index)
        middle, half = 0.5 * (left + right), 0.5 * (right - left)
        radius = m.sqrt(half * half + room)
        low, high = min(low, middle - radius), max(high, middle + radius)
    return low, high
