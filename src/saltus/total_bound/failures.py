"""Words for what went wrong on a path."""

import reprlib
from typing import Any

from saltus.kernels.ssa.total_bound import Failure, TotalBound, total_rate

_MESSAGES: dict[int, str] = {
    Failure.INVALID_BOUND: (
        "The rate bound at t={t} is {offered}. Give zero, or a positive number that neither overflows nor "
        "rounds to zero in {dtype}."
    ),
    Failure.INVALID_EXPIRY: (
        "The rate bound at t={t} has valid_until={valid_until}. Return a finite time with "
        "{t} < valid_until <= {limit}."
    ),
    Failure.BROKEN_BOUND: (
        "The total rate at t={t} is {total}, which exceeds the bound {rate}. Raise rate_bound: it must cover "
        "the sum of all rates until t={valid_until}, with room for rounding in {dtype}."
    ),
    Failure.INVALID_SAMPLE: (
        "Draw {draws} of the sampler, at t={t}, has waiting_time={wait} and uniform={uniform}. Return a "
        "finite, positive waiting_time and a uniform in [0, 1)."
    ),
    Failure.STALLED_CLOCK: (
        "The clock cannot advance from t={t} by a wait of {wait}, drawn at the bound {rate}. Tighten "
        "rate_bound, or measure time from a nearer origin."
    ),
    Failure.SPENT_BUDGET: (
        "The run has drawn all of max_candidates={draws} by t={t}, where the bound is {rate}. Raise "
        "max_candidates, or tighten rate_bound."
    ),
}


def describe(status: int, bound: TotalBound) -> str:
    """The place, value and remedy of a failed step. CALL_FAILED is for the callable itself to describe."""
    return _MESSAGES[status].format(
        t=bound.time,
        total=total_rate(bound),
        dtype="float32" if bound.single else "float64",
        **{name: getattr(bound, name) for name, hint in TotalBound.fields.items() if hint in (int, float)},
    )


def sketch(value: Any) -> str:
    """A short account of a value of the wrong kind."""
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        library = type(value).__module__.partition(".")[0]
        return f"an array ({library}, {value.dtype}) of shape {tuple(value.shape)}"
    return reprlib.repr(value)
