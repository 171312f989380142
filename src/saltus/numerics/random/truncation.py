"""Exact draws from any part of a unimodal distribution, by rejection under a staircase.

The peak is the mode, or the end of the range nearest to it. Stairs lead down from it on each side, each
twice as far out as the last and as high as the density at its inner edge, so about half of all proposals
are accepted (after Devroye 1986, chapter 7). Only ratios of densities are needed, so no tail is too far.
A proposal costs one density a stair: about 20, and two more for each doubling of a spread above 1.
"""

import math
from collections.abc import Callable
from typing import Any

from saltus.jit.native import outline
from saltus.numerics.arithmetic.maths import exp, maximum, minimum, rint
from saltus.numerics.random.stream import Stream, uniform

LogRatio = Callable[[float, float, Any], float]
"""log f(peak + offset) − log f(peak), given the peak, the offset and the distribution's parameters."""

_PROPOSALS = 200  # all fail only if the arithmetic has overflowed


@outline
def between(
    stream: Stream, log_ratio: LogRatio, parameters: Any, mode: float, low: float, high: float, whole: bool
) -> float:
    """A draw from [low, high], which lies within the support; a whole number if `whole`."""
    peak = minimum(maximum(mode, low), high)
    if not (low <= high and math.isfinite(peak)):
        return math.nan
    margin = 0.5 if whole else 0.0  # a whole number owns the reals that round to it
    for _ in range(_PROPOSALS):
        total = offset = ceiling = 0.0
        for direction, span in ((-1.0, peak - low), (1.0, high - peak)):
            reach = span + margin
            inner, outer, height = 0.0, 0.5, 1.0
            while inner < reach and height > 0.0:
                outer = minimum(outer, reach)
                edge = rint(outer) if whole else outer
                below = exp(log_ratio(peak, direction * minimum(edge, span), parameters))
                if inner == 0.0 and not whole and not below > 0.25:
                    outer *= 0.25  # the first stair must be no wider than the peak
                    height = height if outer else 0.0
                    continue
                area = height * (outer - inner)
                total += area
                if uniform(stream) * total < area:  # keeps each stair in proportion to its area
                    offset, ceiling = direction * (inner + uniform(stream) * (outer - inner)), height
                inner, outer, height = outer, 2.0 * outer, minimum(height, below)
        if total == 0.0:  # the range, or the peak, is narrower than any float
            return peak
        offset = rint(offset) if whole else offset
        inside = low <= peak + offset <= high
        if inside and uniform(stream) * ceiling < exp(log_ratio(peak, offset, parameters)):
            return peak + offset
    return math.nan
