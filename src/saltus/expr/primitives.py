"""The one table of operations that expressions are made of.

Every value is a float. Truth values are 0 and 1, and any other number counts as true. A NaN is neither: it
makes NaN of whatever it would decide, as in Kleene's logic, so `False & NaN` is false and `NaN < 1` is NaN.
Each entry has a function of the same name in `floats`, `intervals` and `balls`, under `numerics/arithmetic/`.
"""

from collections.abc import Callable
from importlib import import_module
from string import Formatter
from typing import Any, NamedTuple

import numpy as np

from saltus.jit.structs import Reals
from saltus.numerics.arithmetic.maths import HALF_LIFE, MAX_CHOSEN

OR, AND, NOT, COMPARISON, SUM, PRODUCT, UNARY, POWER, CALL = range(1, 10)


class Primitive(NamedTuple):
    """One operation. In `text`, {0}, {1}, ... stand for its arguments."""

    numpy: Callable[..., Any]
    """Evaluates it on arrays of floats. The result may need casting to float."""
    text: str
    """How people read it."""
    precedence: int
    """How tightly `text` binds, in Python's order."""

    @property
    def arity(self) -> int:
        """How many arguments it takes."""
        return sum(field is not None for _, field, _, _ in Formatter().parse(self.text))


def _call(name: str, numpy: Callable[..., Any], arity: int) -> tuple[str, Primitive]:
    """An entry that is shown as a call."""
    return name, Primitive(numpy, f"{name}({', '.join(f'{{{place}}}' for place in range(arity))})", CALL)


def _operator(ufunc: np.ufunc, text: str, precedence: int, numpy: Any = None) -> tuple[str, Primitive]:
    """An entry that is shown as an operator."""
    return ufunc.__name__, Primitive(numpy or ufunc, text, precedence)


def _comparison(ufunc: np.ufunc, symbol: str) -> tuple[str, Primitive]:
    return _operator(ufunc, f"{{0}} {symbol} {{1}}", COMPARISON, _strict(ufunc))


def _strict(ufunc: np.ufunc) -> Callable[..., Reals]:
    return lambda *args: np.where(np.isnan(args[0]) | np.isnan(args[-1]), np.nan, ufunc(*args))


def _is_true(x: Reals) -> Any:
    return np.abs(x) > 0


def _and(a: Reals, b: Reals) -> Reals:
    return np.where((a == 0) | (b == 0), 0.0, _strict(np.logical_and)(a, b))


def _or(a: Reals, b: Reals) -> Reals:
    return np.where(_is_true(a) | _is_true(b), 1.0, _strict(np.logical_or)(a, b))


def _where(condition: Reals, a: Reals, b: Reals) -> Reals:
    return np.where(np.isnan(condition), np.nan, np.where(condition, a, b))


def _special(name: str) -> Callable[[Reals], Reals]:
    """A function of `scipy.special`, which is slow to import."""
    return lambda x: getattr(import_module("scipy.special"), name)(x)


def _gammaln(x: Reals) -> Reals:
    """SciPy's gammaln, brought into line with the C library's at -inf and for subnormal numbers."""
    size = np.abs(x)
    with np.errstate(divide="ignore"):
        ordinary = np.where(size < np.finfo(float).tiny, -np.log(size), _special("gammaln")(x))
    return np.where(size == np.inf, np.inf, ordinary)


def _choose(x: Reals, n: Reals) -> Reals:
    valid = (n >= 0) & (n <= MAX_CHOSEN) & (n == np.floor(n))
    ways = np.ones(np.broadcast(x, n).shape)
    for taken in range(int(np.max(n, where=valid, initial=0))):
        ways = np.where(taken < n, ways * (x - taken) / (taken + 1), ways)
    return np.where(valid, np.where(x < n, 0.0, ways), np.nan)


def _bernoulli(x: Reals) -> Reals:
    with np.errstate(all="ignore"):  # in the branches not taken
        return np.where(x == 0, 1.0, np.where(x == np.inf, 0.0, x / np.expm1(x)))


def _relax(x0: Reals, a: Reals, b: Reals, dt: Reals) -> Reals:
    exponent = -b * dt
    with np.errstate(invalid="ignore", divide="ignore"):  # in the branches not taken
        change = np.expm1(exponent)
        brief = dt * np.where(exponent == 0, 1.0, change / exponent)
        gain = np.where(np.abs(exponent) < HALF_LIFE, brief, -change / b)
    return np.where((dt == 0) | ((b < 0) & (a - b * x0 == 0)), x0, x0 * np.exp(exponent) + a * gain)


_UFUNCS = (
    *(np.fmod, np.absolute, np.sign, np.floor, np.ceil, np.trunc, np.rint, np.minimum, np.maximum),
    *(np.heaviside, np.sqrt, np.cbrt, np.hypot),
    *(np.exp, np.exp2, np.expm1, np.log, np.log2, np.log10, np.log1p, np.logaddexp),
    *(np.sin, np.cos, np.tan, np.arcsin, np.arccos, np.arctan, np.arctan2),
    *(np.sinh, np.cosh, np.tanh, np.arcsinh, np.arccosh, np.arctanh),
)

PRIMITIVES: dict[str, Primitive] = dict(
    [
        _operator(np.add, "{0} + {1}", SUM),
        _operator(np.subtract, "{0} - {1}", SUM),
        _operator(np.multiply, "{0} * {1}", PRODUCT),
        _operator(np.divide, "{0} / {1}", PRODUCT),
        _operator(np.floor_divide, "{0} // {1}", PRODUCT),
        _operator(np.remainder, "{0} % {1}", PRODUCT),
        _operator(np.negative, "-{0}", UNARY),
        _operator(np.power, "{0}**{1}", POWER),
        _operator(np.square, "{0}**2", POWER),
        _comparison(np.less, "<"),
        _comparison(np.less_equal, "<="),
        _comparison(np.greater, ">"),
        _comparison(np.greater_equal, ">="),
        _comparison(np.equal, "=="),
        _comparison(np.not_equal, "!="),
        _operator(np.logical_and, "{0} and {1}", AND, _and),
        _operator(np.logical_or, "{0} or {1}", OR, _or),
        _operator(np.logical_not, "not {0}", NOT, _strict(np.logical_not)),
        _call("logical_xor", _strict(np.logical_xor), 2),
        _call("is_true", _is_true, 1),
        *(_call(ufunc.__name__, ufunc, ufunc.nin) for ufunc in _UFUNCS),
        *(_call(name, _special(name), 1) for name in ("erf", "erfc", "gamma", "expit")),
        _call("gammaln", _gammaln, 1),
        _call("where", _where, 3),
        _call("choose", _choose, 2),
        _call("saturate", lambda x, half: np.divide(x, half + x), 2),
        _call("bernoulli", _bernoulli, 1),
        _call("relax", _relax, 4),
    ]
)
