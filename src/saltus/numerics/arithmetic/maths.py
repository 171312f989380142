"""The scalar functions that leaves and kernels call, under NumPy's names.

None of them raises, and each gives the same bits compiled and uncompiled, because both call the C library.
The elementary ones are lowered straight to an instruction or a call, so Numba has nothing to compile.
"""

import ctypes
import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from saltus.jit import intrinsics
from saltus.jit.intrinsics import Emit, calling, calling_c, compiled_as
from saltus.jit.native import inline, outline
from saltus.jit.structs import Reals

Scalar = Callable[..., float]

MAX_CHOSEN = 1000  # bounds the loop in `choose`
HALF_LIFE = math.log(2.0)
# log 2 is HALF_LIFE + LOG_2_ERROR. Between these exponents, exp is neither 0 nor infinite.
LOG_2_ERROR, LEAST_EXPONENT, GREATEST_EXPONENT = 2.3190468138462996e-17, -746.0, 710.0
INVERSE_FACTORIALS = tuple(1 / math.factorial(n) for n in range(14))
TANH_NEAR_ZERO = 0.25
NAN = math.nan
UNDECIDED = -1.0123456789012345e308  # marks an output that a NaN in a condition left undefined

EXTERNAL: dict[Scalar, int] = {}  # the arity of each function that a back end must supply, by its C name

_LIBRARY = ctypes.CDLL("ucrtbase" if os.name == "nt" else None)


def _lowered(name: str, python: Callable[..., Any], emit: Emit, arity: int) -> Scalar:
    """A function of floats. Uncompiled it calls `python`; compiled it is the code that `emit` builds."""

    def function(*arguments: float) -> float:
        for number in arguments:
            if hasattr(number, "apply"):  # a `multiprecision.Precise` number, or a traced one
                return number.apply(name, *arguments)
        if np.ndarray in map(type, arguments):  # the vectors of a leaf that is not compiled
            return np.vectorize(python, otypes=[float])(*arguments)
        return np.float64(python(*arguments))  # unlike a Python float, it may be divided by zero

    function.__name__ = function.__qualname__ = name
    return compiled_as(emit, float, *[float] * arity)(function)


def _external(name: str, python: Callable[..., Any], emit: Emit, arity: int) -> Scalar:
    function = _lowered(name, python, emit, arity)
    EXTERNAL[function] = arity
    return function


def _in_c(symbol: str, arity: int) -> Scalar:
    return ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_double] * arity)((symbol, _LIBRARY))


def _library(symbol: str, arity: int = 1) -> Scalar:
    """A function of the C library."""
    function = _in_c(symbol, arity)
    return _external(symbol, function, calling_c(symbol, function), arity)


def _instruction(name: str, python: Callable[..., Any], arity: int = 1) -> Scalar:
    """An operation whose result IEEE 754 fixes, and which LLVM may therefore vectorise."""
    return _external(name, python, calling(f"llvm.{name}.f64"), arity)


def _minimum(a: float, b: float) -> float:
    return a if a < b or a != a or (a == b and np.signbit(a)) else b


before = _lowered("before", lambda x: np.nextafter(x, -np.inf), intrinsics.previous_float, 1)
power_of_two = _lowered("power_of_two", np.exp2, intrinsics.power_of_two, 1)  # for whole -1022 to 1023
divide = _lowered("divide", np.divide, intrinsics.quotient, 2)
where = _lowered("where", lambda condition, a, b: a if condition else b, intrinsics.select, 3)

minimum = _instruction("minimum", _minimum, 2)  # propagates NaN, and takes -0 to be less than 0
maximum = _instruction("maximum", lambda a, b: -_minimum(-a, -b), 2)
copysign = _instruction("copysign", np.copysign, 2)
absolute = _instruction("fabs", np.fabs)
floor = _instruction("floor", np.floor)
ceil = _instruction("ceil", np.ceil)
trunc = _instruction("trunc", np.trunc)
rint = _instruction("rint", np.rint)
sqrt = _instruction("sqrt", np.sqrt)
fma = _instruction("fma", _in_c("fma", 3), 3)  # a · b + c, rounded once

power = _library("pow", 2)
fmod = _library("fmod", 2)
hypot = _library("hypot", 2)
arctan2 = _library("atan2", 2)
cbrt = _library("cbrt")
exp = _library("exp")
exp2 = _library("exp2")
expm1 = _library("expm1")
log = _library("log")
log2 = _library("log2")
log10 = _library("log10")
log1p = _library("log1p")
sin = _library("sin")
cos = _library("cos")
tan = _library("tan")
arcsin = _library("asin")
arccos = _library("acos")
arctan = _library("atan")
sinh = _library("sinh")
_cosh = _library("cosh")
_tanh = _library("tanh")
arcsinh = _library("asinh")
arccosh = _library("acosh")
arctanh = _library("atanh")
erf = _library("erf")
erfc = _library("erfc")
gamma = _library("tgamma")
gammaln = _library("lgamma")


@inline
def tanh(x: float) -> float:
    """Away from 0, one exponential gives it to 15 digits, several times sooner than the library."""
    return (
        copysign(1.0 - 2.0 / (exp(2.0 * absolute(x)) + 1.0), x) if absolute(x) > TANH_NEAR_ZERO else _tanh(x)
    )


@inline
def cosh(x: float) -> float:
    """One exponential gives it sooner than the library does, until that exponential would overflow."""
    half = 0.5 * exp(absolute(x))
    return half + 0.25 / half if half < math.inf else _cosh(x)


@inline
def sign(x: float) -> float:
    return where(x != x, x, 1.0 * (x > 0.0) - 1.0 * (x < 0.0))


@inline
def heaviside(x: float, at_zero: float) -> float:
    return where(x == 0.0, at_zero, where(x != x, x, 1.0 * (x > 0.0)))


@inline
def remainder(a: float, b: float) -> float:
    """Python's `a % b`, which has the sign of `b`."""
    rest = fma(-floor(divide(a, b)), b, a)
    if 0.0 < rest < b:  # Then the quotient was right, and the library's slow division is not needed.
        return rest
    rest = fmod(a, b)
    return copysign(where((rest != 0.0) & ((rest < 0.0) != (b < 0.0)), rest + b, rest), b)


@inline
def floor_divide(a: float, b: float) -> float:
    """Python's `a // b`: the floor of the exact quotient, so 1 // 0.1 is 9."""
    rest = fmod(a, b)
    quotient = (a - rest) / b - 1.0 * ((rest != 0.0) & ((rest < 0.0) != (b < 0.0)))
    whole = floor(quotient)
    whole += 1.0 * (quotient - whole > 0.5)
    return where(b == 0.0, divide(a, b), copysign(whole, divide(a, b)))


@inline
def expit(x: float) -> float:
    return 1.0 / (1.0 + exp(-x))


@inline
def bernoulli(x: float) -> float:
    """x / (exp(x) - 1), and its limits."""
    return where(x == 0.0, 1.0, where(x == math.inf, 0.0, divide(x, expm1(x))))


@inline
def logaddexp(a: float, b: float) -> float:
    return maximum(a, b) + log1p(exp(-where(a == b, 0.0, absolute(a - b))))


@inline
def choose(x: float, n: float) -> float:
    """The ways to take `n` from a count `x`; NaN unless `n` is a whole number up to `MAX_CHOSEN`."""
    valid = (n >= 0.0) & (n <= MAX_CHOSEN) & (n == floor(n))
    ways, taken = 1.0, 0.0
    while valid & (taken < n):
        ways = ways * (x - taken) / (taken + 1.0)  # a whole number at every step, so exact
        taken += 1.0
    return where(valid, where(x < n, 0.0, ways), math.nan)


@compiled_as(lambda builder, x: x.type(0.0), float, float)
def _is_precise(x: float) -> float:
    """Whether it is a `multiprecision.Precise` number."""
    return getattr(x, "is_precise", False)


@inline
def _secant_of_exp(x: float) -> float:
    """(exp(x) - 1) / x by its Taylor series, for |x| up to half of log 2."""
    square, even, odd = x * x, INVERSE_FACTORIALS[13], INVERSE_FACTORIALS[12]
    for n in (11, 9, 7, 5, 3):
        even, odd = fma(even, square, INVERSE_FACTORIALS[n]), fma(odd, square, INVERSE_FACTORIALS[n - 1])
    return fma(fma(even, x, odd), x, 1.0)


@inline
def relax_weights(b: float, dt: float) -> tuple[float, float]:
    """The weights of x0 and of a in `relax`, each to a few ulps.

    There is no branch and no call of the library, so lanes find them as vectors.
    """
    exponent = minimum(maximum(-b * dt, LEAST_EXPONENT), GREATEST_EXPONENT)
    if _is_precise(exponent):
        return exp(-b * dt), -expm1(-b * dt) / b if exponent else dt
    doublings = rint(exponent * (1.0 / HALF_LIFE))
    rest = fma(doublings, -LOG_2_ERROR, fma(doublings, -HALF_LIFE, exponent))
    secant, half = _secant_of_exp(rest), floor(0.5 * doublings)
    decay = fma(secant, rest, 1.0) * power_of_two(half) * power_of_two(doublings - half)
    return decay, where(doublings, divide(1.0 - decay, b), dt * secant)


@inline
def is_unmoved(x0: float, a: float, b: float, dt: float) -> bool:
    """Whether `relax` is exactly x0, because no time has passed or x0 is an unstable equilibrium.

    In these cases its terms may be infinite, or cancel.
    """
    return (dt == 0.0) | ((b < 0.0) & (a - b * x0 == 0.0))


@inline
def relax(x0: float, a: float, b: float, dt: float) -> float:
    """The solution of x' = a - b x, a time `dt` after it was `x0`."""
    return relaxed(x0, a, relax_weights(b, dt), is_unmoved(x0, a, b, dt))


@inline
def relaxed(x0: float, a: float, weights: tuple[float, float], unmoved: bool) -> float:
    value = where(unmoved, x0, x0 * weights[0] + a * weights[1])
    return value + 0.0  # turns -0 into 0, so that `intervals.relax` need not allow for it


@outline
def knot_before(x: Reals, table: int, v: float) -> int:
    """Where in `x` the last abscissa up to `v` is; the first abscissa if there is none.

    A table is its length n at `x[table]`, then n increasing abscissae, then n finite ordinates.
    """
    low, high = table + 1, table + 1 + int(x[table])
    share = divide(v - x[low], x[high - 1] - x[low])
    if 0.0 <= share < 1.0:  # Most tables are evenly spaced.
        guess = low + int(share * (x[table] - 1.0))
        if x[guess] <= v < x[guess + 1]:
            return guess
    while high - low > 1:
        middle = (low + high) >> 1
        if x[middle] <= v:
            low = middle
        else:
            high = middle
    return low


@inline
def interp_previous(x: Reals, table: int, v: float) -> float:
    """The right-continuous step function through a table, constant beyond its ends."""
    return where(v != v, v, x[knot_before(x, table, v) + int(x[table])])


@outline
def interp_linear(x: Reals, table: int, v: float) -> float:
    """The piecewise linear function through a table, constant beyond its ends."""
    n, knot = int(x[table]), knot_before(x, table, v)
    left = x[knot + n]
    if (v <= x[knot]) | (knot == table + n):
        return where(v != v, v, left)
    right = x[knot + n + 1]
    value = left + (right - left) * ((v - x[knot]) / (x[knot + 1] - x[knot]))
    return minimum(maximum(value, minimum(left, right)), maximum(left, right))  # rounding may overshoot
