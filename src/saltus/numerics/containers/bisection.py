"""Picking from cumulative weights, in O(log n)."""

from saltus.jit.native import inline
from saltus.jit.structs import Reals


@inline
def first_above(cumulative: Reals, first: int, last: int, threshold: float) -> int:
    """The first place from `first` to `last` whose cumulative weight exceeds the threshold, or else `last`.

    A threshold below the total therefore never picks a weight of zero. `cumulative[last]` is not read.
    """
    while first < last:
        middle = (first + last) >> 1
        first, last = (middle + 1, last) if cumulative[middle] <= threshold else (first, middle)
    return first
