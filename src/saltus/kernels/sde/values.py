"""A stochastic variable within the present step: its value at a time, and bounds over a stretch of time.

A GEOMETRIC variable is y times the exponential of the usual formula (without its y). A REVERTING one, an
Ornstein-Uhlenbeck process, is its mean plus a fading Wiener process on another clock (Doob, Ann. Math.
43:351, 1942); its `decay` is its rate times the step's length.

The formula may stray over an edge within a step. The variable is then held at the edge, and any that are tied
to it are moved back in proportion.
"""

import numpy as np

from saltus.jit.native import inline, outline
from saltus.kernels.core.path import Path
from saltus.kernels.core.tables import TIME
from saltus.kernels.sde.state import GEOMETRIC, REVERTING, Noise
from saltus.kernels.sde.wiener import enclose_wiener, wiener
from saltus.numerics.arithmetic import maths as m


@outline
def parts(noise: Noise, i: int, theta: float) -> tuple[float, float, float]:
    """What a variable is without noise, what multiplies its Wiener process, and that process's clock."""
    form, decay = noise.table.form[i], noise.decay[i]
    if form == REVERTING and decay:
        fading = m.expm1(-decay * theta)
        clock = m.expm1(2 * decay * theta) / m.expm1(2 * decay)
        return noise.y[i] - noise.speed[i] * (fading / decay), noise.gain[i] * (1 + fading), clock
    base = 0.0 if form == GEOMETRIC else noise.y[i]
    return (
        base + theta * (noise.speed[i] + theta * noise.bend[i]),
        noise.gain[i] + theta * noise.tilt[i],
        theta,
    )


@inline
def confined(noise: Noise, i: int, value: float) -> float:
    return m.minimum(m.maximum(value, noise.lower[i]), noise.upper[i])


@inline
def _finished(noise: Noise, i: int, value: float) -> float:
    return noise.y[i] * m.exp(value) if noise.table.form[i] == GEOMETRIC else confined(noise, i, value)


@outline
def _formula(noise: Noise, i: int, theta: float) -> float:
    base, gain, clock = parts(noise, i, theta)
    w = wiener(noise, i, clock)
    return base + (gain + noise.curl[i] * w) * w


@outline
def _recoil(noise: Noise, i: int, first: float, last: float) -> tuple[float, float]:
    """Bounds on how far the edges of its ties move a variable, for θ from `first` to `last`."""
    ties, floor, ceiling = noise.table.ties, (-np.inf, -np.inf), (np.inf, np.inf)
    for at in range(ties.start[i], ties.start[i + 1]):
        j, ratio = ties.items[at], noise.ratio[at]
        if ratio:
            a = b = _formula(noise, j, first)
            if last != first:
                a, b = _enclose_formula(noise, j, first, last)
            lower, upper = noise.lower[j], noise.upper[j]
            if ratio < 0:
                a, b, lower, upper = b, a, upper, lower
            floor = max(floor[0], ratio * (lower - b)), max(floor[1], ratio * (lower - a))
            ceiling = min(ceiling[0], ratio * (upper - b)), min(ceiling[1], ratio * (upper - a))
    return min(max(0.0, floor[0]), ceiling[0]), min(max(0.0, floor[1]), ceiling[1])


@outline
def position(noise: Noise, i: int, theta: float) -> float:
    if not theta > 0:
        return noise.y[i]
    recoil = _recoil(noise, i, theta, theta)[0] if noise.table.tied else 0.0
    return _finished(noise, i, _formula(noise, i, theta) + recoil)


def read(path: Path, noise: Noise, i: int) -> float:
    """A variable at the time in the TIME slot."""
    return position(noise, i, (path.x[TIME] - noise.start) / noise.length)


def enclose(path: Path, noise: Noise, cell: int) -> None:
    """Bound a NOISY cell over the interval of the TIME slot."""
    low, high, i = path.windows.low, path.windows.high, path.cells.serves[cell]
    first, last = (low[TIME] - noise.start) / noise.length, (high[TIME] - noise.start) / noise.length
    least, most = _enclose_formula(noise, i, first, last)
    down, up = _recoil(noise, i, first, last) if noise.table.tied else (0.0, 0.0)
    a, b = _finished(noise, i, least + down), _finished(noise, i, most + up)
    low[cell], high[cell] = m.minimum(a, b), m.maximum(a, b)


@outline
def _enclose_formula(noise: Noise, i: int, first: float, last: float) -> tuple[float, float]:
    base, gain, early = parts(noise, i, first)
    last_base, last_gain, late = parts(noise, i, last)
    least, most = enclose_wiener(noise, i, early, late)
    curl, bulge = noise.curl[i], abs(noise.bend[i]) * (last - first) * (last - first) / 4
    low, high = _enclose_parabola(gain, curl, least, most)
    last_low, last_high = _enclose_parabola(last_gain, curl, least, most)
    return min(base, last_base) - bulge + min(low, last_low), max(base, last_base) + bulge + max(
        high, last_high
    )


@inline
def _enclose_parabola(gain: float, curl: float, least: float, most: float) -> tuple[float, float]:
    """The exact range of (gain + curl w) w. Under a root, its vertex lies at the edge of the domain."""
    vertex = min(max(-gain / (2 * curl), least), most) if curl else least
    a, b, c = (gain + curl * least) * least, (gain + curl * most) * most, (gain + curl * vertex) * vertex
    return min(min(a, b), c), max(max(a, b), c)
