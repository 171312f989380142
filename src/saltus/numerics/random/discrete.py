"""Distributions of whole numbers, held as floats, with the arguments of `numpy.random.Generator`.

Each has a sampler, which returns NaN for invalid arguments, and a `_between` form for valid arguments and
whole bounds. The cost of a sampler is bounded, whatever its arguments.
"""

import math
from math import inf, nan
from typing import Any

import numpy as np

from saltus.jit.native import inline, outline
from saltus.numerics.arithmetic.maths import exp, floor, log, log1p, maximum, minimum, sqrt
from saltus.numerics.random.continuous import exponential_between, gamma
from saltus.numerics.random.functions import log_rising
from saltus.numerics.random.stream import Stream, bits, exponential, uniform
from saltus.numerics.random.truncation import LogRatio, between

_LARGEST_WHOLE = 2.0**53  # floats skip whole numbers beyond this
_SEARCH_BELOW = 30.0  # the mean at which rejection becomes the faster; it is valid from 10
_HAT_SLOPE, _HAT_BASE = 2 * math.sqrt(2 / math.e), 3 - 2 * math.sqrt(3 / math.e)

# Mass functions, as `truncation.LogRatio`s.


@inline
def _poisson_mass(peak: float, offset: float, mean: float) -> float:
    return offset * log(mean) - log_rising(peak + 1.0, offset)


@inline
def _binomial_mass(peak: float, offset: float, parameters: tuple[float, float]) -> float:
    n, odds = parameters
    return offset * log(odds) - log_rising(peak + 1.0, offset) - log_rising(n - peak + 1.0, -offset)


@inline
def _negative_binomial_mass(peak: float, offset: float, parameters: tuple[float, float]) -> float:
    """The four gamma functions are paired so that the steps between them are the shorter."""
    n, p = parameters
    if abs(offset) < n:
        ways = log_rising(peak + n, offset) - log_rising(peak + 1.0, offset)
    else:
        ways = log_rising(peak + offset + 1.0, n - 1.0) - log_rising(peak + 1.0, n - 1.0)
    return ways + offset * log1p(-p)


@inline
def _hypergeometric_mass(peak: float, offset: float, urn: tuple[float, float, float]) -> float:
    good, bad, sample = urn
    rising = log_rising(peak + 1.0, offset) + log_rising(bad - sample + peak + 1.0, offset)
    return -rising - log_rising(good - peak + 1.0, -offset) - log_rising(sample - peak + 1.0, -offset)


# A Poisson is the limit of binomials as p goes to 0, so the two share their methods.


@outline
def _search(stream: Stream, mass_at_zero: float, growth: float, odds: float) -> float:
    """Inversion, where the mass at k + 1 is (growth − odds·k) / (k + 1) times that at k."""
    while True:  # repeats only if rounding leaves the masses short of the level
        level, count, mass = uniform(stream), 0.0, mass_at_zero
        while mass > 0.0:
            if level < mass:
                return count
            level -= mass
            mass *= (growth - odds * count) / (count + 1.0)
            count += 1.0


@outline
def _transformed_rejection(
    stream: Stream, log_ratio: LogRatio, parameters: Any, mean: float, p: float
) -> float:
    """Hörmann's (1993) BTRS, in its notation, for p ≤ ½. Offsets from the mode keep large counts precise."""
    deviation, mode = sqrt(mean * (1.0 - p)), floor(mean + p)
    b = 1.15 + 2.53 * deviation
    a = -0.0873 + 0.0248 * b + 0.01 * p
    while True:
        u, v = uniform(stream) - 0.5, uniform(stream)
        us = 0.5 - abs(u)
        if not us:
            continue
        offset = floor((2.0 * a / us + b) * u + (mean - mode + 0.5))
        if us >= 0.07 and v <= 0.92 - 4.2 / b:
            return mode + offset
        height = v * (2.83 + 5.1 / b) * deviation / (a / (us * us) + b)
        if log(height) < log_ratio(mode, offset, parameters):
            return mode + offset


@inline
def poisson(stream: Stream, lam: float = 1.0) -> float:
    if not 0.0 <= lam < inf:
        return nan
    if lam < _SEARCH_BELOW:
        return _search(stream, exp(-lam), lam, 0.0)
    return _transformed_rejection(stream, _poisson_mass, lam, lam, 0.0)


@inline
def poisson_between(stream: Stream, low: float, high: float, lam: float) -> float:
    return between(stream, _poisson_mass, lam, floor(lam), low, high, True) if lam else nan


@inline
def binomial(stream: Stream, n: float, p: float) -> float:
    if not (0.0 <= n < inf and n == floor(n) and 0.0 <= p <= 1.0):
        return nan
    rare = 1.0 - p if p > 0.5 else p
    odds = rare / (1.0 - rare)
    if n * rare < _SEARCH_BELOW:
        count = _search(stream, exp(n * log1p(-rare)), n * odds, odds)
    else:
        count = _transformed_rejection(stream, _binomial_mass, (float(n), odds), n * rare, rare)
    return n - count if p > 0.5 else count


@inline
def binomial_between(stream: Stream, low: float, high: float, n: float, p: float) -> float:
    if not 0.0 < p < 1.0:
        return nan
    mode = n - floor((n + 1.0) * (1.0 - p)) if p > 0.5 else floor((n + 1.0) * p)
    return between(stream, _binomial_mass, (n, p / (1.0 - p)), mode, low, minimum(high, n), True)


@inline
def negative_binomial(stream: Stream, n: float, p: float) -> float:
    """The failures before the nth success: a Poisson whose mean is a gamma."""
    return poisson(stream, gamma(stream, n, (1.0 - p) / p)) if n > 0.0 and 0.0 < p <= 1.0 else nan


@inline
def negative_binomial_between(stream: Stream, low: float, high: float, n: float, p: float) -> float:
    mode = floor((n - 1.0) * (1.0 - p) / p)
    return between(stream, _negative_binomial_mass, (n, p), mode, low, high, True) if p < 1.0 else nan


@inline
def geometric(stream: Stream, p: float) -> float:
    """The trials up to and including the first success."""
    return 1.0 + floor(exponential(stream) / -log1p(-p)) if 0.0 < p <= 1.0 else nan


@inline
def geometric_between(stream: Stream, low: float, high: float, p: float) -> float:
    return low + floor(exponential_between(stream, 0.0, high - low + 1.0, -1.0 / log1p(-p)))


@inline
def integers(stream: Stream, low: float, high: float) -> float:
    """From `low` up to, but not including, `high`."""
    whole = low == floor(low) and high == floor(high)
    if not (whole and -_LARGEST_WHOLE <= low < high <= _LARGEST_WHOLE):
        return nan
    span = np.uint64(np.int64(high) - np.int64(low))
    while True:
        word = bits(stream)
        offset = word % span
        if word - offset <= ~span:  # the last run of `span` words may be cut short
            return float(np.int64(low) + np.int64(offset))


@inline
def integers_between(stream: Stream, low: float, high: float, first: float, end: float) -> float:
    return integers(stream, maximum(low, first), minimum(high + 1.0, end))


@inline
def _fold(good: float, bad: float, sample: float) -> tuple[tuple[float, float, float], float, float, float]:
    """An equivalent urn, which counts the rarer colour in the smaller part, and that count's mode.

    The good ones sampled are origin + sign × that count.
    """
    total, origin, sign = good + bad, 0.0, 1.0
    if sample > total - sample:
        sample, origin, sign = total - sample, good, -1.0
    if good > bad:
        good, bad, origin, sign = bad, good, origin + sign * sample, -sign
    return (good, bad, sample), floor((sample + 1.0) * (good + 1.0) / (total + 2.0)), origin, sign


@inline
def hypergeometric(stream: Stream, ngood: float, nbad: float, nsample: float) -> float:
    """Stadlober's (1989) ratio of uniforms."""
    total = ngood + nbad
    whole = ngood == floor(ngood) and nbad == floor(nbad) and nsample == floor(nsample)
    if not (whole and ngood >= 0.0 and nbad >= 0.0 and 0.0 <= nsample <= total < _LARGEST_WHOLE):
        return nan
    urn, mode, origin, sign = _fold(ngood, nbad, nsample)
    good, bad, sample = urn
    if not good * sample:
        return origin
    mean = sample * good / total
    width = _HAT_BASE + _HAT_SLOPE * sqrt(mean * (bad / total) * (total - sample) / (total - 1.0) + 0.5)
    while True:
        level = 1.0 - uniform(stream)
        offset = floor(mean - mode + 0.5 + width * (uniform(stream) - 0.5) / level)
        if 2.0 * log(level) <= _hypergeometric_mass(mode, offset, urn):
            return origin + sign * (mode + offset)


@inline
def hypergeometric_between(
    stream: Stream, low: float, high: float, ngood: float, nbad: float, nsample: float
) -> float:
    _, mode, origin, sign = _fold(ngood, nbad, nsample)
    low, high = maximum(low, nsample - nbad), minimum(high, minimum(ngood, nsample))
    return between(
        stream, _hypergeometric_mass, (ngood, nbad, nsample), origin + sign * mode, low, high, True
    )
