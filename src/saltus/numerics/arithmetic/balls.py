"""Ball arithmetic: for each primitive, a function of the same name on `(centre, radius)` pairs.

A ball is a complex disc with a real centre. A result is centred on the primitive's value at its arguments'
centres, and holds its analytic continuation over their discs. Where there may be none (a pole, a branch
cut, or a switch that the discs' real diameters leave undecided), the radius is infinite or NaN. Radii of 0
give a radius of 0. Rounding is ignored, because a radius matters only once it far exceeds the rounding error.

Each function costs a few evaluations of its primitive. Reference: Gargantini and Henrici, Circular
arithmetic and the determination of polynomial zeros, Numer. Math. 18:305 (1972).
"""

from collections.abc import Callable
from math import inf, pi
from math import log as _log
from math import sqrt as _sqrt

from saltus.jit.native import inline, outline, specialised
from saltus.jit.structs import Reals
from saltus.numerics.arithmetic import intervals
from saltus.numerics.arithmetic import maths as m

Ball = tuple[float, float]
Unary = Callable[[Ball], Ball]
Binary = Callable[[Ball, Ball], Ball]

ONE = (1.0, 0.0)
LOG_2, LOG_10, ERF_SLOPE = _log(2.0), _log(10.0), 2.0 / _sqrt(pi)


@inline
def _diameter(a: Ball) -> intervals.Interval:
    return a[0] - a[1], a[0] + a[1]


@inline
def _over(radius: float, clearance: float) -> float:
    """A radius divided by the distance that is left to a singularity."""
    return m.where(radius == 0.0, 0.0, m.where(clearance > 0.0, m.divide(radius, clearance), inf))


def _unary(function: m.Scalar, radius: Callable[[float, float], float]) -> Unary:
    """`radius(c, r)` bounds how far the function moves over a disc."""

    def ball(a: Ball) -> Ball:
        return function(a[0]), m.where(a[1] == 0.0, 0.0, radius(a[0], a[1]))

    return inline(specialised(ball, function))


# Arithmetic


@inline
def negative(a: Ball) -> Ball:
    return -a[0], a[1]


@inline
def add(a: Ball, b: Ball) -> Ball:
    return a[0] + b[0], a[1] + b[1]


@inline
def subtract(a: Ball, b: Ball) -> Ball:
    return a[0] - b[0], a[1] + b[1]


@inline
def multiply(a: Ball, b: Ball) -> Ball:
    radius = m.absolute(a[0]) * b[1] + a[1] * (m.absolute(b[0]) + b[1])
    return a[0] * b[0], m.where(a[1] + b[1] == 0.0, 0.0, radius)


@inline
def square(a: Ball) -> Ball:
    return multiply(a, a)


@inline
def divide(a: Ball, b: Ball) -> Ball:
    quotient = m.divide(a[0], b[0])
    moved = a[1] + m.where(b[1] == 0.0, 0.0, m.absolute(quotient) * b[1])
    return quotient, m.where((b[1] > 0.0) & (b[1] >= m.absolute(b[0])), inf, _over(moved, abs(b[0]) - b[1]))


@inline
def saturate(x: Ball, half: Ball) -> Ball:
    """It is also 1 - half / (half + x), which is the tighter form where x is large."""
    total = add(half, x)
    direct = divide(x, total)
    return direct[0], m.minimum(direct[1], divide(half, total)[1])


# Functions of one argument


@inline
def _exp(c: float, r: float) -> float:
    return m.exp(c + r) * -m.expm1(-r)


@inline
def _logarithm(c: float, r: float) -> float:
    return m.log1p(_over(r, c - r))


@inline
def _root(c: float, r: float) -> float:
    return _over(r, m.sqrt(c) + m.sqrt(c - r))


@inline
def _wave(value: float, slope: float, r: float) -> float:
    """f(c + z) - f(c) is f(c) (cos z - 1) + f'(c) sin z, or the same with cosh and sinh."""
    half = m.sinh(r / 2.0)
    return m.absolute(value) * 2.0 * half * half + m.absolute(slope) * m.sinh(r)


@inline
def _expit(c: float, r: float) -> float:
    """The function is odd about its centre, so take the side on which the exponential is small."""
    return divide(ONE, (1.0 + m.exp(-m.absolute(c)), _exp(-m.absolute(c), r)))[1]


@inline
def _bernoulli(c: float, r: float) -> float:
    """Within π of the real axis the slope is below 1.5. Far from 0, use f(-z) = f(z) + z and exp(-z)."""
    fading = m.exp(-m.absolute(c)), _exp(-m.absolute(c), r)
    far = divide(multiply((m.absolute(c), r), fading), subtract(ONE, fading))[1] + m.where(c < 0.0, r, 0.0)
    near = m.where(r <= pi, 1.5 * r, inf)
    return m.where(far < near, far, near)


@inline
def _arcsin(c: float, r: float) -> float:
    """The slope is 1 / sqrt(±(1 - z²)), for arcsin, arccos and arccosh."""
    return _over(r, m.sqrt(m.absolute(1.0 - c) - r) * m.sqrt(m.absolute(1.0 + c) - r))


@inline
def _erf(c: float, r: float) -> float:
    nearest = m.maximum(m.absolute(c) - r, 0.0)
    return ERF_SLOPE * r * m.exp(r * r - nearest * nearest)


@inline
def _gammaln(c: float, r: float) -> float:
    """In the right half-plane the slope is within 1 / Re z of log z."""
    size = m.maximum(m.absolute(m.log(c - r)), m.absolute(m.log(c + r)))
    return r * (size + pi / 2.0) + _over(r, c - r)


@inline
def _arctan(c: float, r: float) -> float:
    clearance = m.hypot(c, 1.0) - r
    return _over(_over(r, clearance), clearance)


exp = _unary(m.exp, _exp)
expm1 = _unary(m.expm1, _exp)
exp2 = _unary(m.exp2, inline(lambda c, r: _exp(LOG_2 * c, LOG_2 * r)))
log = _unary(m.log, _logarithm)
log2 = _unary(m.log2, inline(lambda c, r: _logarithm(c, r) / LOG_2))
log10 = _unary(m.log10, inline(lambda c, r: _logarithm(c, r) / LOG_10))
log1p = _unary(m.log1p, inline(lambda c, r: _logarithm(1.0 + c, r)))
sqrt = _unary(m.sqrt, _root)
cbrt = _unary(m.cbrt, inline(lambda c, r: m.cbrt(abs(c)) * m.expm1(_logarithm(abs(c), r) / 3.0)))
sin = _unary(m.sin, inline(lambda c, r: _wave(m.sin(c), m.cos(c), r)))
cos = _unary(m.cos, inline(lambda c, r: _wave(m.cos(c), m.sin(c), r)))
tan = _unary(m.tan, inline(lambda c, r: divide(sin((c, r)), cos((c, r)))[1]))
sinh = _unary(m.sinh, inline(lambda c, r: _wave(m.sinh(c), m.cosh(c), r)))
cosh = _unary(m.cosh, inline(lambda c, r: _wave(m.cosh(c), m.sinh(c), r)))
tanh = _unary(m.tanh, inline(lambda c, r: 2.0 * _expit(2.0 * c, 2.0 * r)))
expit = _unary(m.expit, _expit)
bernoulli = _unary(m.bernoulli, _bernoulli)
arcsin = _unary(m.arcsin, _arcsin)
arccos = _unary(m.arccos, _arcsin)
arccosh = _unary(m.arccosh, _arcsin)
arctan = _unary(m.arctan, _arctan)
arcsinh = _unary(m.arcsinh, inline(lambda c, r: _over(r, m.hypot(c, 1.0) - r)))
arctanh = _unary(m.arctanh, inline(lambda c, r: (_logarithm(1.0 + c, r) + _logarithm(1.0 - c, r)) / 2.0))
erf = _unary(m.erf, _erf)
erfc = _unary(m.erfc, _erf)
gammaln = _unary(m.gammaln, _gammaln)
gamma = _unary(m.gamma, inline(lambda c, r: m.gamma(c) * m.expm1(_gammaln(c, r))))


# Functions of several arguments


@outline
def power(a: Ball, b: Ball) -> Ball:
    value, size = m.power(a[0], b[0]), m.absolute(a[0])
    if a[1] + b[1] == 0.0:
        return value, 0.0
    whole = (b[1] == 0.0) & (b[0] == m.floor(b[0]))
    if whole & (b[0] >= 0.0):
        return value, m.power(size + a[1], b[0]) * -m.expm1(-b[0] * m.log1p(m.divide(a[1], size)))
    exponent = multiply(log((size if whole else a[0], a[1])), b)
    return value, _exp(exponent[0], exponent[1])


@inline
def hypot(a: Ball, b: Ball) -> Ball:
    return m.hypot(a[0], b[0]), sqrt(add(square(a), square(b)))[1]


@outline
def arctan2(y: Ball, x: Ball) -> Ball:
    """The angle is the imaginary part of log(x + iy)."""
    cut = (x[0] - x[1] < 0.0) & (y[1] > 0.0) & (m.absolute(y[0]) <= y[1])
    return m.arctan2(y[0], x[0]), inf if cut else _logarithm(m.hypot(x[0], y[0]), x[1] + y[1])


@outline
def logaddexp(a: Ball, b: Ball) -> Ball:
    larger = a if a[0] >= b[0] else b
    return m.logaddexp(a[0], b[0]), larger[1] + log1p(exp((-m.absolute(a[0] - b[0]), a[1] + b[1])))[1]


@inline
def choose(x: Ball, n: Ball) -> Ball:
    return m.choose(x[0], n[0]), m.where(x[1] + n[1] == 0.0, 0.0, inf)


@inline
def relax(x0: Ball, a: Ball, b: Ball, dt: Ball) -> Ball:
    """Only the time may vary. A step z in it adds the slope times (1 - exp(-b z)) / b."""
    speed = m.absolute(b[0])
    reach = m.exp(speed * dt[1] - b[0] * dt[0]) * m.relax_weights(speed, dt[1])[1]
    radius = m.where(x0[1] + a[1] + b[1] == 0.0, m.absolute(a[0] - b[0] * x0[0]) * reach, inf)
    return m.relax(x0[0], a[0], b[0], dt[0]), radius


# Switches


@inline
def _decided(values: intervals.Interval) -> Ball:
    return values[0], m.where(values[0] == values[1], 0.0, inf)


def _stepwise(enclosure: intervals.Unary, name: str) -> Unary:
    def ball(a: Ball) -> Ball:
        return _decided(enclosure(_diameter(a)))

    ball.__qualname__ = name
    return inline(ball)


def _stepwise_pair(enclosure: intervals.Binary, name: str) -> Binary:
    def ball(a: Ball, b: Ball) -> Ball:
        return _decided(enclosure(_diameter(a), _diameter(b)))

    ball.__qualname__ = name
    return inline(ball)


sign, floor, ceil, trunc, rint, logical_not, is_true = (
    _stepwise(getattr(intervals, name), name)
    for name in ("sign", "floor", "ceil", "trunc", "rint", "logical_not", "is_true")
)
less, less_equal, greater, greater_equal, equal, not_equal = (
    _stepwise_pair(getattr(intervals, name), name)
    for name in ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
)
logical_and, logical_or, logical_xor, floor_divide, heaviside = (
    _stepwise_pair(getattr(intervals, name), name)
    for name in ("logical_and", "logical_or", "logical_xor", "floor_divide", "heaviside")
)


@inline
def where(condition: Ball, a: Ball, b: Ball) -> Ball:
    decided = (condition[1] == 0.0) | (condition[1] < m.absolute(condition[0]))
    return m.where(condition[0], a[0], b[0]), m.where(decided, m.where(condition[0], a[1], b[1]), inf)


@inline
def absolute(a: Ball) -> Ball:
    return m.absolute(a[0]), m.where(a[1] <= m.absolute(a[0]), a[1], inf)


@inline
def minimum(a: Ball, b: Ball) -> Ball:
    apart = a[1] + b[1] <= m.absolute(a[0] - b[0])
    return m.minimum(a[0], b[0]), m.where(apart, m.where(a[0] < b[0], a[1], b[1]), inf)


@inline
def maximum(a: Ball, b: Ball) -> Ball:
    return negative(minimum(negative(a), negative(b)))


@inline
def remainder(a: Ball, b: Ball) -> Ball:
    return m.remainder(a[0], b[0]), a[1] + multiply(floor_divide(a, b), b)[1]


@inline
def fmod(a: Ball, b: Ball) -> Ball:
    return m.fmod(a[0], b[0]), a[1] + multiply(trunc(divide(a, b)), b)[1]


@inline
def interp_previous(x: Reals, table: int, v: Ball) -> Ball:
    return _decided(intervals.interp_previous(x, table, _diameter(v)))


@outline
def interp_linear(x: Reals, table: int, v: Ball) -> Ball:
    value, (first, last) = m.interp_linear(x, table, v[0]), _diameter(v)
    straight = m.knot_before(x, table, first) == m.knot_before(x, table, last)
    if not (straight and v[1] < inf) or first < x[table + 1] < last:
        return value, inf
    return value, m.absolute(m.interp_linear(x, table, last) - value)
