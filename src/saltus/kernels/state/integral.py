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
    mass: float  # The rate's integral over the panel, or NaN if a rate is invalid there.
    width: float  # The length to try next.
    singular_panels: int  # How many have come in a row.
    # The next jump is where the panel's integral passes `target`.
    target: float
    crossing: float  # Where on [-1, 1] the integral passes `target`, or else where the last jump was.
    found: int  # The next jump lies in this panel.
    threshold: float  # The threshold as it was drawn, while no time has passed since; else NaN.
    hazards: Indices  # In the first reaction method, each channel's equation.
    invalid: float  # In the first reaction method, when a rate became invalid; else NaN.
    rates: Reals  # Each channel's rate, as last evaluated.
    sizes: Reals  # Each channel's bound on the panel.
    culprit: int  # The channel of an invalid rate.
    value: float  # The invalid rate.
    # For checks of the method: thresholds to use before random ones.
    given: Reals
    n_given: int
    n_drawn: int
    integrate: Callable[["Path", "Integral"], float]  # Opens the integral's window, and returns its end.
