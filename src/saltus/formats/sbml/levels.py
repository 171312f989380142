"""Comparisons and steps of concentrations, which rounding must not move by a molecule.

Three molecules in a volume of 0.1, at ten to the unit, come to 2.9999999999999996.
"""

from collections.abc import Collection, Iterator

from saltus.expr.graph import Expr, apply, t, walk
from saltus.expr.transforms import ZERO, total

ROUNDING = 1e-15  # the relative error of nine roundings


def compared(op: str, a: Expr, b: Expr, converted: Collection[Expr]) -> Expr:
    """A comparison whose sides are equal if they differ only by the rounding of what is `converted`."""
    slack = _slack([a, b], converted)
    if slack is not ZERO and not any(side is t for side in (a, b)):
        if op in ("equal", "not_equal"):
            # In this form a trigger that moves continuously is still refused, as any equality is.
            return apply(op, apply("maximum", abs(a - b), slack), slack)
        return apply(op, a + slack if op in ("less", "greater_equal") else a - slack, b)
    # In SBML, time > c is still false at c itself, where a saltus event would already fire.
    if (op == "greater" and a is t) or (op == "less" and b is t):
        return ~apply("less_equal" if op == "greater" else "greater_equal", a, b)
    return apply(op, a, b)


def stepped(op: str, x: Expr, converted: Collection[Expr]) -> Expr:
    """The floor or the ceiling."""
    slack = _slack([x], converted)
    if slack is ZERO:
        return apply(op, x)
    return apply(op, x + slack if op == "floor" else x - slack)


def _slack(sides: list[Expr], converted: Collection[Expr]) -> Expr:
    terms = dict.fromkeys(term for side in sides for term in _terms(side))
    if len(terms) == 2 and ZERO in terms:  # rounding keeps a sign
        return ZERO
    rounded = [abs(term) for term in terms if any(part in converted for part in walk([term]))]
    return ROUNDING * total(rounded) if rounded else ZERO


def _terms(expr: Expr) -> Iterator[Expr]:
    stack, seen = [expr], set()
    while stack:
        if (part := stack.pop()) not in seen:
            seen.add(part)
            if part.op in ("add", "subtract", "negative"):
                stack += part.args
            else:
                yield part
