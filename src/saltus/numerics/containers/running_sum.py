"""A running total that carries a bound on its own rounding, and so knows when to be summed afresh."""

from saltus.jit.native import inline
from saltus.jit.structs import Struct

ROUNDING = 1.2e-16
DRIFT_ALLOWED = 1e-10


class Total(Struct):
    value: float
    error: float


@inline
def reset(total: Total) -> None:
    total.value = total.error = 0.0


@inline
def add(total: Total, change: float) -> None:
    total.value += change
    total.error += ROUNDING * (abs(change) + abs(total.value))


@inline
def drifted(total: Total) -> bool:
    """Whether rounding may matter. It does once all terms are back at 0, so the total becomes exactly 0."""
    return total.error > DRIFT_ALLOWED * total.value
