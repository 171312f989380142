"""Which equations could hide a pulse in their variables from a step's stages, and how far those may move.

A polynomial cannot, nor can a root of something linear, or a quotient by it that keeps its sign. A function
such as tanh(a·x + b) is resolved while a·x moves by only a few units, and x**n / (K + x**n) while n·log(x)
does. Those limits are all that most steps have to check. Of any other function of a variable nothing is
assumed.
"""

from collections.abc import Iterable
from functools import cache

from saltus.expr.graph import Expr, apply, as_expr, walk
from saltus.expr.transforms import ONE, ZERO, affine
from saltus.lowering.graph.timing import Dynamics
from saltus.model.rules import base

_LINEAR = frozenset({"add", "subtract", "negative", "sum", "take", "stack", "where"})
_PLAIN = _LINEAR | {"multiply", "square", "external"}  # nothing can be seen of the last
_RATIONAL = _LINEAR | {"multiply", "square", "divide", "saturate"}
_ROOTS = frozenset({"sqrt", "cbrt", "log", "log2", "log10", "log1p"})
_UNIT_SCALE = frozenset(
    {"exp", "exp2", "expm1", "expit", "bernoulli", "erf", "erfc", "sin", "cos"}
    | {"sinh", "cosh", "tanh", "arctan", "arcsinh"}
)


def largest(values: list[Expr]) -> Expr:
    """Pair by pair, so that a long list is not nested deeply."""
    if len(values) < 2:
        return values[0] if values else ZERO
    return apply("maximum", largest(values[::2]), largest(values[1::2]))


def _divisor(quotient: Expr) -> Expr:
    return quotient.args[1] if quotient.op == "divide" else quotient.args[0] + quotient.args[1]


class Pulses:
    """Attributes:
    steepness, exponent: by stage, each a and each n.
    unlimited: some equation has a function for which no limit is known.
    """

    def __init__(self, stages: set[Expr], dynamics: Dynamics) -> None:
        self.stages, self.dynamics = stages, dynamics
        self.steepness: dict[Expr, list[Expr]] = {}
        self.exponent: dict[Expr, list[Expr]] = {}
        self.unlimited = False
        self._moves, self._is_linear = cache(self._find_moves), cache(self._find_is_linear)
        self.is_sharp = cache(self._find_is_sharp)

    def _find_moves(self, expr: Expr) -> bool:
        return expr in self.stages or any(map(self._moves, expr.args))

    def _find_is_linear(self, expr: Expr) -> bool:
        moving = [arg for arg in expr.args if self._moves(arg)]
        if expr.op in ("multiply", "divide") and moving:
            by = expr.args[1] if moving[0] is expr.args[0] else expr.args[0]
            scaled = expr.op == "multiply" or by is expr.args[1]
            return scaled and not self._moves(by) and self._is_linear(moving[0])
        return not moving or (expr.op in _LINEAR and all(map(self._is_linear, moving)))

    def _find_is_sharp(self, expr: Expr) -> bool:
        """Whether a pulse could hide in an expression. Its limits are noted."""
        if not self._moves(expr):
            return False
        within = sum(map(self.is_sharp, expr.args)) > 0
        if expr.op in _PLAIN or not expr.args:
            return within
        if expr.op in ("divide", "saturate"):
            below = _divisor(expr)
            if self._is_linear(below):
                return within
            limited = self._limit_sum(below)
        elif expr.op in _ROOTS or (expr.op == "power" and not self._moves(expr.args[1])):
            if self._is_linear(expr.args[0]) or self._monomial(expr.args[0]):
                return within
            limited = self._limit_sum(expr.args[0])
        else:
            limited = expr.op in _UNIT_SCALE and self._limit_line(expr.args[0])
        self.unlimited |= not limited
        return True

    def divisors(self, slopes: Iterable[Expr]) -> list[Expr]:
        """The linear ones whose zero is a pole. Beyond it, x / (K + x) looks as it did well before it."""

        @cache
        def is_rational(expr: Expr) -> bool:  # sin(x) / x and the like have no pole
            return (
                not self._moves(expr)
                or (expr.op in _RATIONAL and all(map(is_rational, expr.args)))
                or not expr.args
            )

        found = (
            _divisor(part)
            for part in walk(slopes)
            if part.op in ("divide", "saturate") and is_rational(part.args[0])
        )
        return [below for below in dict.fromkeys(found) if self._moves(below) and self._is_linear(below)]

    def differences(self, slopes: Iterable[Expr]) -> list[Expr]:
        """The sums of several moving terms under a root or a quotient, which may be far below those terms."""
        singular = (part for part in walk(slopes) if part.op in ("divide", "saturate", "power", *_ROOTS))
        under = [arg for part in singular for arg in part.args[part.op == "divide" :]]
        return [part for part in walk(under, set(self.stages)) if self._moving_terms(part) > 1]

    def _moving_terms(self, expr: Expr) -> int:
        moving = sum(map(self.dynamics.is_live, expr.args))
        return {"add": moving, "subtract": moving, "sum": 2 * moving}.get(expr.op, 0)

    def _variable(self, expr: Expr) -> Expr | None:
        """The one stage, or selection from one, that an expression reads."""
        found = {part for part in walk([expr]) if base(part) in self.stages}
        found -= {part.args[0] for part in found if part.args}
        return found.pop() if len(found) == 1 else None

    def _note(self, limits: dict[Expr, list[Expr]], x: Expr, value: Expr) -> bool:
        stage = base(x)
        if not self.dynamics.is_static(value) or not value.axes.keys() <= (
            x.axes.keys() if x is stage else set()
        ):
            return False
        limits.setdefault(stage, []).append(abs(value))
        return True

    def _limit_line(self, expr: Expr) -> bool:
        x = self._variable(expr)
        parts = None if x is None else affine(expr, x)
        return bool(
            x is not None
            and parts
            and not self.dynamics.is_live(parts[0])
            and self._note(self.steepness, x, parts[1])
        )

    def _monomial(self, expr: Expr) -> tuple[Expr, Expr] | None:
        """x and a bound on n, if an expression is c·x**n."""
        if base(expr) in self.stages:
            return expr, ONE
        live = [arg for arg in expr.args if self.dynamics.is_live(arg)]
        if expr.op not in ("multiply", "divide", "square", "power") or not live:
            return None
        first, last = self._monomial(live[0]), self._monomial(live[-1]) if len(live) > 1 else None
        if first is None or (len(live) > 1 and not (last and last[0] is first[0])):
            return None
        if expr.op == "power":
            return None if self.dynamics.is_live(expr.args[1]) else (first[0], first[1] * abs(expr.args[1]))
        return first[0], first[1] + last[1] if last else first[1] * as_expr(1 + (expr.op == "square"))

    def _limit_sum(self, expr: Expr) -> bool:
        """A constant plus a power or an exponential of each of some variables has no zero close by."""
        terms, seen = [expr], set[Expr]()
        for term in terms:
            live = [arg for arg in term.args if self.dynamics.is_live(arg)]
            if term.op == "add":
                terms += live
            elif (monomial := self._monomial(term)) is not None:
                if monomial[0] in seen or not self._note(self.exponent, *monomial):
                    return False
                seen.add(monomial[0])
            elif term.op == "multiply" and len(live) == 1:
                terms += live
            elif term.op != "exp" and not (term is expr and term.op == "cosh"):
                return False
        return True
