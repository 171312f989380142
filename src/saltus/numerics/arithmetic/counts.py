"""What may be stored in a species."""

from typing import Any

import numpy as np

from saltus.jit.native import inline

MAX_COUNT = 2.0**53 - 1  # beyond it, a float64 cannot tell neighbouring counts apart


@inline
def is_count(value: Any) -> Any:
    """Whether a number, or each in an array, is a whole count but for rounding, as 0.3 / 0.1 is."""
    nearest = np.rint(value)
    return (nearest >= 0) & (nearest <= MAX_COUNT) & (abs(value - nearest) <= 1e-9 + 1e-14 * nearest)
