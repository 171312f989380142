"""Which expressions are truth values, and so may stand beside &, |, ^ and ~.

Those operators bind more tightly than comparisons, and ^ is a power in other languages. On a number they
are nearly always a mistake that would otherwise go unseen.
"""

from typing import TYPE_CHECKING

import numpy as np

from saltus.errors import SymbolError

if TYPE_CHECKING:
    from saltus.expr.graph import Expr

COMPARISONS = frozenset({"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"})
SIGNS = {"logical_and": "&", "logical_or": "|", "logical_xor": "^", "logical_not": "~"}
TRUTHS = COMPARISONS | SIGNS.keys() | {"is_true"}
IEEE = "ieee"  # the detail of a comparison that a NaN makes false, or for != true, and not NaN
_BRACKETS = "Put each comparison in brackets, as in (x > 1) & ~(y < 2)."


def is_truth(expr: "Expr") -> bool:
    """Whether its form shows that it is always 0 or 1."""
    match expr.op:
        case "number" | "data":
            value = expr.detail if expr.op == "number" else expr.detail.value
            return bool(np.isin(getattr(value, "values", value), (0, 1)).all())
        case "take" | "stack" | "multiply" | "minimum" | "maximum":
            return all(map(is_truth, expr.args))
        case "where":
            return all(map(is_truth, expr.args[1:]))
        case "lag":
            return is_truth(expr.args[0])
    return expr.op in TRUTHS


def is_ieee(expr: "Expr") -> bool:
    """Whether it is a comparison that NaN may decide: SBML's, or a test such as `x != x` or `isfinite`."""
    if expr.op not in COMPARISONS:
        return False
    a, b = expr.args
    return expr.detail == IEEE or a is b or (a.op == "absolute" and b.op == "number" and b.detail == np.inf)


def _is_flag(expr: "Expr") -> bool:
    return _is_flag(expr.args[0]) if expr.op in ("take", "lag") else expr.op in ("symbol", "external")


def require_truth(op: str, given: object, expr: "Expr") -> None:
    """`expr` is what the user's operand, `given`, has become. The 1 in `x > 1 & ...` is no truth value."""
    is_literal = expr.op == "number" and given is not expr and not isinstance(given, bool | np.bool_)
    if is_literal or not (is_truth(expr) or (op != "logical_xor" and _is_flag(expr))):
        remedy = "For a power, write **." if op == "logical_xor" else _BRACKETS
        raise SymbolError(f"{SIGNS[op]} is for truth values, but {expr!r} is a number. {remedy}")


def require_brackets(condition: "Expr") -> None:
    """A symbol may be a flag, but not where the result is then compared, as in `(x > 1) & y < 2`."""
    if condition.op in COMPARISONS - {"not_equal"}:
        for side in condition.args:
            if side.op in SIGNS and any(map(_is_flag, side.args)):
                raise SymbolError(f"Python reads this condition as {condition!r}. {_BRACKETS}")
