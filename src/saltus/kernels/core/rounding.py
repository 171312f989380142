"""How far rounding may move a time from the one that was meant."""

from saltus.jit.native import inline

TICK_ROUNDING = 2.0**-51  # 7 × 0.1 exceeds 0.7 by less than this share, and is meant to be that time.
LIST_ROUNDING = 2.0**-43  # np.arange or np.cumsum moves a listed time by under this share of the way there.


@inline
def listed_rounding(time: float, origin: float) -> float:
    """How far rounding may have moved a listed time, where the list or the span begins at `origin`."""
    return TICK_ROUNDING * (abs(time) + abs(origin)) + LIST_ROUNDING * (time - origin)
