"""Differences of logarithms that stay precise where their two terms are huge."""

import math

from saltus.jit.native import outline
from saltus.numerics.arithmetic.maths import exp, expm1, log, log1p, maximum

_STIRLING_FROM = 10.0  # where five terms of the series are good to 2e-14


@outline
def _stirling_remainder(z: float) -> float:
    """log Γ(z) − (z − ½) log z + z − ½ log 2π."""
    shifted, product, correction = z, 1.0, 0.0
    if z < _STIRLING_FROM:
        while shifted < _STIRLING_FROM:
            product *= shifted
            shifted += 1.0
        correction = (shifted - 0.5) * log(shifted) - (z - 0.5) * log(z) - (shifted - z) - log(product)
    inverse = 1.0 / shifted
    square = inverse * inverse
    series = 1 / 12 - square * (1 / 360 - square * (1 / 1260 - square * (1 / 1680 - square / 1188)))
    return inverse * series + correction


@outline
def log_rising(z: float, steps: float) -> float:
    """log Γ(z + steps) − log Γ(z), with an error in proportion to `steps`, however large z is.

    It is infinite where z + steps ≤ 0, which puts no mass outside a distribution's support.
    """
    end = z + steps
    if not end > 0.0:
        return math.inf
    growth = log1p(steps / z) if abs(steps) < 0.5 * z else log(end) - log(z)
    return (z - 0.5) * growth + steps * (log(end) - 1.0) + (_stirling_remainder(end) - _stirling_remainder(z))


@outline
def softplus_step(start: float, step: float) -> float:
    """How much log(1 + exp(y)) changes as y goes from `start` to `start + step`."""
    if abs(step) < 1.0:
        return log1p(expm1(step) / (1.0 + exp(-start)))
    end = start + step
    linear = maximum(end, 0.0) - maximum(start, 0.0)
    return linear + (log1p(exp(-abs(end))) - log1p(exp(-abs(start))))
