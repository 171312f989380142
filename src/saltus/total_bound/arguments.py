"""Checks on the arguments of `solve_thinning`."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from saltus.errors import ModelError
from saltus.expr.inputs import require_plain
from saltus.total_bound.arrays import to_numpy
from saltus.total_bound.failures import sketch

_LARGEST_BUDGET = np.iinfo(np.int64).max


def finite_array(name: str, values: Any) -> NDArray[Any]:
    """An array of finite real numbers."""
    require_plain(values, name)
    message = "{} is {}. Give a rectangular array of real numbers."
    try:
        array = to_numpy(values)
    except ValueError as error:
        raise ModelError(message.format(name, sketch(values))) from error
    if array.dtype.kind not in "iuf":
        raise ModelError(message.format(name, sketch(values)))
    require(name, array, np.isfinite(array), "Give finite numbers.")
    return array


def require(name: str, array: NDArray[Any], valid: NDArray[np.bool_], remedy: str) -> None:
    """Refuse the first element that is not valid."""
    if not valid.all():
        index = [int(position) for position in np.unravel_index(valid.argmin(), valid.shape)]
        raise ModelError(f"{name}{index or ''} is {array[tuple(index)]}. {remedy}")


def increasing_times(name: str, values: Any, required: bool = False) -> list[float]:
    """Finite times in strictly increasing order."""
    times = finite_array(name, values).astype(np.float64)
    if times.ndim != 1:
        raise ModelError(f"{name} has shape {times.shape}. Give a one-dimensional sequence of times.")
    if required and not len(times):
        raise ModelError(f"{name} is empty. Give at least the initial time.")
    require(name, times, np.diff(times, prepend=-np.inf) > 0, "Give strictly increasing times.")
    return times.tolist()


def candidate_budget(value: Any) -> int:
    """A positive whole number, capped at what no run can reach."""
    if not is_integer(value) or value < 1:
        raise ModelError(f"max_candidates is {value!r}. Give a positive integer, such as 10**6.")
    return min(int(value), _LARGEST_BUDGET)


def is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def function(name: str, value: Any, parameters: str) -> Any:
    """Something that can be called."""
    if not callable(value):
        raise ModelError(f"{name} is {sketch(value)}. Give a function of ({parameters}).")
    return value
