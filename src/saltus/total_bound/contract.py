"""What the caller supplies: bounds and samples."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from saltus.errors import ModelError

Array = Any  # It may be of any library that follows the array API standard.
NUMPY_TYPES = np.ndarray, np.generic


class TotalRateBound(NamedTuple):
    """A bound on the sum of every rate, with the state held fixed, up to but not at `valid_until`."""

    rate: float
    valid_until: float


class RateBoundFunction(Protocol):
    """Bounds the total rate from `t` on, with `t < valid_until <= limit`.

    `limit` is the next forcing change or the final time, whichever is earlier.
    """

    def __call__(self, t: float, state: Array, limit: float, /) -> TotalRateBound: ...


class ThinningSample(NamedTuple):
    """A positive, finite wait and an independent uniform in [0, 1): scalar arrays of the state's library."""

    waiting_time: Array
    uniform: Array


class ThinningSampler(Protocol):
    """Draws a wait, exponential at `bound_rate`, and a uniform. `draw_index` counts a run's draws from 0."""

    def __call__(self, bound_rate: Array, draw_index: int, /) -> ThinningSample: ...


class NumpyThinningSampler:
    """The sampler for NumPy states. `seed` is anything that `numpy.random.default_rng` takes.

    Each call advances the stream, so a replay needs a new sampler.
    """

    def __init__(self, seed: int | np.random.SeedSequence | np.random.Generator | None = None) -> None:
        try:
            self._generator = np.random.default_rng(seed)
        except (TypeError, ValueError) as error:
            raise ModelError(
                f"seed is {seed!r}. Give a non-negative integer or a NumPy Generator."
            ) from error

    def __call__(self, bound_rate: Array, draw_index: int, /) -> ThinningSample:
        if not isinstance(bound_rate, NUMPY_TYPES):
            raise ModelError(
                f"NumpyThinningSampler needs a NumPy array, and bound_rate is {bound_rate!r}. For a state "
                "from another library, give a sampler= that returns that library's arrays."
            )
        dtype: Any = bound_rate.dtype
        wait = self._generator.exponential(1 / float(bound_rate))
        # Drawn in the dtype itself: a float64 uniform could round up to 1.
        uniform = self._generator.random(dtype=dtype)
        return ThinningSample(np.asarray(wait, dtype), np.asarray(uniform, dtype))
