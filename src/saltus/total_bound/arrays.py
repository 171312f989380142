"""The crossing between the caller's array library and NumPy, in which the books are kept."""

import math
from numbers import Real
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device, is_array_api_obj
from numpy.typing import NDArray

from saltus.errors import ModelError
from saltus.total_bound.contract import NUMPY_TYPES, Array

REAL_KINDS = ("bool", "integral", "real floating")


def to_numpy(values: Any) -> NDArray[Any]:
    """An array of any library, or a nested sequence, as a NumPy array that may share its memory."""
    return np.asarray(values) if _namespace(values) in (np, None) else np.from_dlpack(values, device="cpu")


def to_float(value: Any) -> float | None:
    """A real number or scalar array as a float; None for anything else."""
    if isinstance(value, float):
        return float(value)
    if isinstance(value, Real) and not isinstance(value, bool | np.timedelta64):
        try:
            return float(value)
        except OverflowError:
            return -math.inf if value < 0 else math.inf
    xp = _namespace(value)
    if xp and value.shape == () and xp.isdtype(value.dtype, ("integral", "real floating")):
        return float(value)
    return None


def _namespace(value: Any) -> Any:
    """An array's namespace; None for anything else. NumPy needs no compatibility layer, which is slow."""
    if isinstance(value, NUMPY_TYPES):
        return np
    return array_namespace(value) if is_array_api_obj(value) else None


class Library:
    """The namespace, device and floating dtype of the initial state. Integers take the default dtype."""

    def __init__(self, initial: Array) -> None:
        self.namespace = xp = _namespace(initial)
        self.array_type, self.device, self.dtype = type(initial), device(initial), initial.dtype
        if self.dtype not in (xp.float32, xp.float64):
            if not xp.isdtype(self.dtype, "integral"):
                raise ModelError(f"initial has dtype {self.dtype}. Use float64, float32 or integers.")
            self.dtype = xp.__array_namespace_info__().default_dtypes(device=self.device)["real floating"]
        self.numpy_dtype = np.dtype(np.float32 if self.dtype == xp.float32 else np.float64)

    def array(self, values: Any) -> Array:
        """A copy of NumPy values, as the caller's kind of array."""
        return self.namespace.asarray(values, dtype=self.dtype, device=self.device, copy=True)

    def numpy(self, values: Array) -> NDArray[Any]:
        """One of the caller's arrays, as NumPy values in the state's dtype."""
        return to_numpy(values if values.dtype == self.dtype else self.namespace.astype(values, self.dtype))

    def holds(self, value: Any, shape: tuple[int, ...], kinds: str | tuple[str, ...]) -> bool:
        """Whether a value is one of the caller's arrays, of this shape and one of these kinds of dtype."""
        return (
            (type(value) is self.array_type or _namespace(value) is self.namespace)
            and value.shape == shape
            and (value.dtype == self.dtype or self.namespace.isdtype(value.dtype, kinds))
        )
