"""What `dtype` does: results in float32, or whole runs in mpmath's working precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike

from saltus.errors import ModelError
from saltus.extras import how_to_install

MAX_FLOAT32_COUNT = 2**24
NAMES = ("float64", "float32")


def is_arbitrary(dtype: DTypeLike) -> bool:
    """Whether `dtype` is `mpmath.mpf`, which is found without importing mpmath. Others are checked."""
    if getattr(dtype, "__name__", None) == "mpf":
        return True
    if not any(dtype is each for each in (float, np.float64, np.float32)) and str(dtype) not in NAMES:
        raise ModelError(
            f"dtype={dtype!r} must be np.float64, np.float32 or mpmath.mpf. The last needs the package "
            f"mpmath. {how_to_install('mpmath')}"
        )
    return False


@contextmanager
def arithmetic(dtype: DTypeLike) -> Iterator[None]:
    if not is_arbitrary(dtype):
        yield
        return
    from saltus.ensemble.backends import mpmath as arbitrary

    with arbitrary.working():
        yield


def stored(result: xr.Dataset, dtype: DTypeLike, names: list[str]) -> xr.Dataset:
    """The result in its `dtype`. Times, and what float32 would miscount or overflow, stay float64."""
    if is_arbitrary(dtype):
        from saltus.ensemble.backends import mpmath as arbitrary

        return arbitrary.rounded(result)
    if np.dtype(dtype) == np.float32:
        for variable in map(result.variables.__getitem__, names):  # assigning to a Dataset would copy it all
            if _suits_float32(variable.values):
                variable.values = variable.values.astype(np.float32)
    return result


def _suits_float32(values: np.ndarray) -> bool:
    large = np.abs(values[np.abs(values) > MAX_FLOAT32_COUNT])
    large = large[large < np.inf]
    return not len(large) or bool((large % 1).any() and large.max() <= np.finfo(np.float32).max)
