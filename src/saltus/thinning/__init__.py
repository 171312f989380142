"""Exact thinning of a Python propensity on the caller's arrays, under a bound that the caller proves."""

from saltus.thinning.solve import solve_thinning
from saltus.total_bound.contract import (
    NumpyThinningSampler,
    RateBoundFunction,
    ThinningSample,
    ThinningSampler,
    TotalRateBound,
)

__all__ = [
    "NumpyThinningSampler",
    "RateBoundFunction",
    "ThinningSample",
    "ThinningSampler",
    "TotalRateBound",
    "solve_thinning",
]
