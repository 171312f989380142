"""The derivative of every primitive, away from its kinks and steps."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from saltus.expr.functions import where
from saltus.expr.graph import Expr, apply, as_expr
from saltus.expr.primitives import PRIMITIVES
from saltus.expr.switches import STEPWISE

_ASYMPTOTIC = 10  # from this argument on, four terms give the digamma function to 1e-10
_BRIEF = 1e-5  # below this exponent, a relaxation's difference quotient would cancel


def partials(op: str, value: Expr, *args: Expr) -> tuple[Expr, ...]:
    """A primitive's derivative by each argument, in terms of those and of its own value."""
    return tuple(map(as_expr, _RULES[op](value, *args)))


def _digamma(x: Expr) -> Expr:
    """Digamma, by reflection, recurrence and a series (Abramowitz and Stegun, 6.3.7, 6.3.5, 6.3.18)."""
    positive = apply("maximum", x, 1 - x)
    far: Any = positive + _ASYMPTOTIC
    series = np.log(far) - 0.5 / far - (1 / 12 - (1 / 120 - 1 / 252 / far**2) / far**2) / far**2
    near = series - sum(1 / (positive + k) for k in range(_ASYMPTOTIC))
    return near - where(x < 0.5, np.pi / np.tan(np.pi * x), 0)


def _relax(value: Expr, x0: Expr, a: Expr, b: Expr, dt: Expr) -> tuple[Expr, ...]:
    decay: Any = np.exp(-b * dt)
    gain = apply("relax", 0, 1, b, dt)
    gain_by_b = where(abs(b * dt) < _BRIEF, dt * dt * (b * dt / 3 - 0.5), (dt * decay - gain) / b)
    return decay, gain, a * gain_by_b - x0 * dt * decay, a - b * value


_RULES: dict[str, Callable[..., tuple[Any, ...]]] = {
    **dict.fromkeys(STEPWISE & PRIMITIVES.keys(), lambda y, *args: (0,) * len(args)),
    "add": lambda y, *terms: (1,) * len(terms),
    "subtract": lambda y, a, b: (1, -1),
    "multiply": lambda y, a, b: (b, a),
    "divide": lambda y, a, b: (1 / b, -y / b),
    "remainder": lambda y, a, b: (1, -(a // b)),
    "fmod": lambda y, a, b: (1, -np.trunc(a / b)),
    "negative": lambda y, x: (-1,),
    "power": lambda y, a, b: (b * a ** (b - 1), y * np.log(a)),
    "square": lambda y, x: (2 * x,),
    "absolute": lambda y, x: (where(x < 0, -1, 1),),
    "minimum": lambda y, a, b: (a < b, a >= b),
    "maximum": lambda y, a, b: (a > b, a <= b),
    "where": lambda y, condition, a, b: (0, condition != 0, condition == 0),
    "sqrt": lambda y, x: (0.5 / y,),
    "cbrt": lambda y, x: (1 / (3 * y * y),),
    "hypot": lambda y, a, b: (a / y, b / y),
    "exp": lambda y, x: (y,),
    "exp2": lambda y, x: (math.log(2) * y,),
    "expm1": lambda y, x: (np.exp(x),),
    "log": lambda y, x: (1 / x,),
    "log2": lambda y, x: (1 / math.log(2) / x,),
    "log10": lambda y, x: (1 / math.log(10) / x,),
    "log1p": lambda y, x: (1 / (1 + x),),
    "logaddexp": lambda y, a, b: (np.exp(a - y), np.exp(b - y)),
    "sin": lambda y, x: (np.cos(x),),
    "cos": lambda y, x: (-np.sin(x),),
    "tan": lambda y, x: (1 + y * y,),
    "arcsin": lambda y, x: (1 / np.sqrt(1 - x * x),),
    "arccos": lambda y, x: (-1 / np.sqrt(1 - x * x),),
    "arctan": lambda y, x: (1 / (1 + x * x),),
    "arctan2": lambda y, a, b: (b / (a * a + b * b), -a / (a * a + b * b)),
    "sinh": lambda y, x: (np.cosh(x),),
    "cosh": lambda y, x: (np.sinh(x),),
    "tanh": lambda y, x: (1 - y * y,),
    "arcsinh": lambda y, x: (1 / np.hypot(x, 1),),
    "arccosh": lambda y, x: (1 / np.sqrt(x * x - 1),),
    "arctanh": lambda y, x: (1 / (1 - x * x),),
    "erf": lambda y, x: (2 / math.sqrt(math.pi) * np.exp(-x * x),),
    "erfc": lambda y, x: (-2 / math.sqrt(math.pi) * np.exp(-x * x),),
    "gamma": lambda y, x: (y * _digamma(x),),
    "gammaln": lambda y, x: (_digamma(x),),
    "expit": lambda y, x: (y * (1 - y),),
    "choose": lambda y, x, n: (where(x < n, 0, y * (_digamma(x + 1) - _digamma(x - n + 1))), 0),
    "saturate": lambda y, x, half: (half / (half + x) / (half + x), -y / (half + x)),
    "bernoulli": lambda y, x: (y * (1 - x - y) / x,),
    "relax": _relax,
}
