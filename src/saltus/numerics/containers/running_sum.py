"""A running total that carries a bound on its own rounding, so that it is added up afresh in time."""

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
    """True of any total whose terms have all gone back to zero, so that it ends at exactly zero."""
    return total.error > DRIFT_ALLOWED * total.value
