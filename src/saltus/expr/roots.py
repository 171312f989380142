"""The radicands in an expression."""

from collections.abc import Iterator

from saltus.expr.graph import Expr, walk
from saltus.expr.transforms import ZERO


def under_roots(*exprs: Expr) -> Iterator[Expr]:
    """The factors of everything that is raised to a power which may be fractional."""
    for part in walk(exprs):
        exponent = part.args[1] if part.op == "power" else None
        if part.op == "sqrt" or not (
            exponent is None or (exponent.op == "number" and exponent.detail.is_integer())
        ):
            yield from _factors(part.args[0])


def _factors(expr: Expr) -> Iterator[Expr]:
    if expr.op == "multiply":
        for part in expr.args:
            yield from _factors(part)
    elif expr.op == "divide":
        yield from _factors(expr.args[0])
    elif expr.op == "maximum" and any(part is ZERO for part in expr.args):
        yield from _factors(expr.args[expr.args[0] is ZERO])
    else:
        yield expr
