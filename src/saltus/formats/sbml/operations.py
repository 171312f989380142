"""What each operation of SBML's MathML means."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Protocol

import libsbml

from saltus import random
from saltus.expr.graph import Expr, apply, as_expr, node, t
from saltus.expr.transforms import ONE, ZERO, total
from saltus.expr.truths import IEEE, is_truth
from saltus.formats.sbml.levels import compared, stepped

AVOGADRO = 6.02214179e23  # SBML fixes this value for its symbol
SHORT_CHAIN = 8  # operands; a longer chain is folded as a tree, to stay shallow
ANY = range(10**9)
Builder = tuple[Sequence[int], Callable[..., Expr]]  # how many arguments it may have, and what it does


class Names(Protocol):
    converted: set[Expr]

    def delayed(self, x: Expr, delay: Expr) -> Expr: ...
    def value(self, name: str) -> Expr: ...
    def rate(self, name: str) -> Expr: ...
    def id_of(self, value: Expr) -> str: ...


def _fold(op: str, *args: Expr) -> Expr:
    if len(args) <= SHORT_CHAIN:
        return reduce(partial(apply, op), args)
    return apply(op, _fold(op, *args[: len(args) // 2]), _fold(op, *args[len(args) // 2 :]))


def _ieee(test: Expr) -> Expr:
    """SBML's form of a comparison, in which NaN is unequal to everything, and neither less nor greater."""
    if test.op == "logical_not":
        return test.with_args(map(_ieee, test.args))
    return node(test.op, test.args, IEEE)


def truth(value: Expr) -> Expr:
    """A number as a condition. Anything but 0 is true, NaN included."""
    return value if is_truth(value) else _ieee(value != 0)


def _not(value: Expr) -> Expr:
    return ~truth(value)


def _logic(op: str, empty: Expr) -> Builder:
    """A logical operation of any number of operands. A lone one gives its truth, not its value."""
    return ANY, lambda *args: _fold(op, *map(truth, args), *[empty] * (len(args) < 2))


def _comparison(op: str, names: Names, *args: Expr) -> Expr:
    tests = [_ieee(compared(op, *pair, names.converted)) for pair in pairwise(args)]
    return _fold("logical_and", *tests) if tests else ONE


def _piecewise(*args: Expr) -> Expr:
    if len(args) <= 3:
        value, condition, otherwise = (*args, as_expr(math.nan), ZERO)[:3]
        return value if len(args) == 1 else apply("where", truth(condition), value, otherwise)
    half = len(args) // 4 * 2
    any_early = _fold("logical_or", *map(truth, args[1:half:2]))
    return apply("where", any_early, _piecewise(*args[: half - 1]), _piecewise(*args[half:]))


def _root(degree: Expr, x: Expr) -> Expr:
    if degree is as_expr(2):
        return apply("sqrt", x)
    is_odd = degree.op == "number" and degree.detail % 2 == 1
    return apply("sign", x) * abs(x) ** (1 / degree) if is_odd else x ** (1 / degree)


def _log(base: Expr, x: Expr) -> Expr:
    return apply("log10", x) if base is as_expr(10) else apply("log", x) / apply("log", base)


def _factorial(n: Expr) -> Expr:
    value = apply("gamma", n + 1)
    return apply("where", _ieee(n == apply("floor", n)), apply("rint", value), value)


def _draw(function: Callable[..., Expr], count: int) -> Builder:
    """A distribution of `count` arguments, which two bounds may follow."""
    return (count, count + 2), lambda *args: function(*args[:count], truncate=args[count:] or None)


def _centred(function: Callable[..., Expr]) -> Builder:
    """A distribution with a location and a scale. A lone argument is the scale."""
    _, build = _draw(function, 2)
    return (1, 2, 4), lambda *args: build(ZERO, *args) if len(args) == 1 else build(*args)


def _of_reciprocal(op: str, x: Expr) -> Expr:
    return apply(op, 1 / x)


def _reciprocal_of(op: str, x: Expr) -> Expr:
    return 1 / apply(op, x)


_CIRCULAR = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_RECIPROCALS = dict(zip(("csc", "sec", "cot", "csch", "sech", "coth"), _CIRCULAR, strict=True))
_PLAIN = {"abs": "absolute", "exp": "exp", "ln": "log"}
_PLAIN |= {name: name for op in _CIRCULAR for name in (op, f"arc{op}")}
_FUNCTIONS: dict[str, Builder] = {
    **{name: ((1,), partial(apply, op)) for name, op in _PLAIN.items()},
    **{name: ((1,), partial(_reciprocal_of, op)) for name, op in _RECIPROCALS.items()},
    **{f"arc{name}": ((1,), partial(_of_reciprocal, f"arc{op}")) for name, op in _RECIPROCALS.items()},
    "factorial": ((1,), _factorial),
    "log": ((2,), _log),
    "root": ((2,), _root),
    "power": ((2,), Expr.__pow__),
    "piecewise": (ANY[1:], _piecewise),
    "max": (ANY[1:], partial(_fold, "maximum")),
    "min": (ANY[1:], partial(_fold, "minimum")),
    "rem": ((2,), partial(apply, "fmod")),
    "quotient": ((2,), lambda a, b: apply("trunc", a / b)),
}
_DISTRIBUTIONS: dict[str, Builder] = {
    "bernoulli": ((1,), lambda p: random.binomial(1, p)),
    "binomial": _draw(random.binomial, 2),
    "cauchy": _centred(random.cauchy),
    "chisquare": _draw(random.chisquare, 1),
    "exponential": _draw(lambda rate, truncate: random.exponential(1 / rate, truncate=truncate), 1),
    "gamma": _draw(random.gamma, 2),
    "laplace": _centred(random.laplace),
    "lognormal": _draw(random.lognormal, 2),
    "normal": _draw(random.normal, 2),
    "poisson": _draw(random.poisson, 1),
    "rayleigh": _draw(random.rayleigh, 1),
    "uniform": ((2,), random.uniform),
}
_OTHERS: dict[str, Builder] = {
    "plus": (ANY, lambda *args: total(args)),
    "minus": ((1, 2), lambda a, b=None: -a if b is None else a - b),
    "times": (ANY, lambda *args: _fold("multiply", *args) if args else ONE),
    "divide": ((2,), Expr.__truediv__),
    "power": _FUNCTIONS["power"],
    "logical_and": _logic("logical_and", ONE),
    "logical_or": _logic("logical_or", ZERO),
    "logical_xor": _logic("logical_xor", ZERO),
    "logical_not": ((1,), _not),
    "logical_implies": ((2,), lambda a, b: _not(a) | truth(b)),
    "name_time": ((0,), lambda: t),
    **{
        name: ((0,), partial(as_expr, number))
        for name, number in {
            "name_avogadro": AVOGADRO,
            "constant_e": math.e,
            "constant_pi": math.pi,
            "constant_true": 1,
            "constant_false": 0,
        }.items()
    },
}
BUILDERS: dict[int, Builder] = {
    getattr(libsbml, f"AST_{prefix}{name.upper()}"): builder
    for prefix, table in {"FUNCTION_": _FUNCTIONS, "DISTRIB_FUNCTION_": _DISTRIBUTIONS, "": _OTHERS}.items()
    for name, builder in table.items()
}
_RELATIONS = {"EQ": "equal", "NEQ": "not_equal", "LT": "less", "GT": "greater"}
_RELATIONS |= {"LEQ": "less_equal", "GEQ": "greater_equal"}
# These take the model's names before their arguments.
SCOPED: dict[int, Builder] = {
    **{
        getattr(libsbml, f"AST_RELATIONAL_{name}"): (ANY[1:], partial(_comparison, op))
        for name, op in _RELATIONS.items()
    },
    libsbml.AST_FUNCTION_FLOOR: ((1,), lambda names, x: stepped("floor", x, names.converted)),
    libsbml.AST_FUNCTION_CEILING: ((1,), lambda names, x: stepped("ceil", x, names.converted)),
    libsbml.AST_FUNCTION_DELAY: ((2,), lambda names, x, delay: names.delayed(x, delay)),
}
