"""The arithmetic of floats: for each primitive, a function of the same name.

Truth values are 0 and 1, and a NaN makes NaN of whatever it would decide. The functions that are defined here
have no branches, so they can be traced, on vectors too.
"""

import operator
from collections.abc import Callable

from saltus.numerics.arithmetic import maths as m

add, subtract, multiply, negative = operator.add, operator.sub, operator.mul, operator.neg


def __getattr__(name: str) -> m.Scalar:
    """The other primitives are the functions of `maths`."""
    return getattr(m, name)


def square(x: float) -> float:
    return x * x


def saturate(x: float, half: float) -> float:
    return m.divide(x, half + x)


def where(condition: float, a: float, b: float) -> float:
    return m.where(condition != condition, m.NAN, m.where(condition, a, b))


def weighted(weight: float, derivative: float) -> float:
    """Their product, for gradients. A branch that is not taken has no weight, and may have no derivative."""
    return m.where(weight, weight * derivative, 0.0)


def _unless_nan(value: float, a: float, b: float) -> float:
    return m.where((a != a) | (b != b), m.NAN, value)


def _comparison(holds: Callable[[float, float], bool]) -> m.Scalar:
    return lambda a, b: _unless_nan(m.where(holds(a, b), 1.0, 0.0), a, b)


less, less_equal = _comparison(operator.lt), _comparison(operator.le)
greater, greater_equal = _comparison(operator.gt), _comparison(operator.ge)
equal, not_equal = _comparison(operator.eq), _comparison(operator.ne)
logical_xor = _comparison(lambda a, b: (a != 0.0) ^ (b != 0.0))


def is_true(x: float) -> float:
    return m.where(m.absolute(x) > 0.0, 1.0, 0.0)


def logical_not(x: float) -> float:
    return equal(x, 0.0)


def logical_and(a: float, b: float) -> float:
    return m.where((a == 0.0) | (b == 0.0), 0.0, _unless_nan(1.0, a, b))


def logical_or(a: float, b: float) -> float:
    return m.where((m.absolute(a) > 0.0) | (m.absolute(b) > 0.0), 1.0, _unless_nan(0.0, a, b))
