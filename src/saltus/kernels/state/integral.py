"""The part of a path that integrates varying rates, where they are not thinned."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from saltus.jit.structs import Indices, Reals, Struct
from saltus.kernels.state.tables import Varying
from saltus.numerics.chebyshev import Series

if TYPE_CHECKING:
    from saltus.kernels.state.path import Path


class Integral(Struct):
    varying: Varying
    window: int
    # The present panel, with the total rate on it.
    start: float
    start_residue: float
    end: float
    end_residue: float
    length: float
    series: Series
    mass: float  # the integral over it; NaN if a rate is invalid there
    width: float  # to try next
    slivers: int  # in a row
    # The next jump is where the panel's integral passes `target`.
    target: float
    crossing: float  # on [-1, 1]: where that is, or where the last jump was
    found: int  # it lies in this panel
    threshold: float  # as it was drawn, while no time has passed since; else NaN
    hazards: Indices  # in the first reaction method: each channel's equation,
    invalid: float  # and when a rate became invalid, or NaN
    rates: Reals  # by channel, as last evaluated,
    sizes: Reals  # and their bounds on the panel
    culprit: int  # the channel of an invalid rate,
    value: float  # and that rate
    # For checks of the method: thresholds to use before random ones.
    given: Reals
    n_given: int
    n_drawn: int
    integrate: Callable[["Path", "Integral"], float]  # opens its window, and returns the end
