"""Conditions that a NaN leaves undecided.

Their value is NaN, which a rate, an effect or an equation refuses like any other. What is here is for the
places where NaN is otherwise allowed: in what is saved, recorded or read, and in a branch that is not taken.
"""

from collections.abc import Container
from functools import cache
from typing import Any

import numpy as np

from saltus.expr.graph import Expr, apply, as_expr, t
from saltus.expr.points import SCALAR, Points
from saltus.expr.primitives import PRIMITIVES
from saltus.expr.transforms import ZERO, is_never_nan
from saltus.expr.truths import TRUTHS
from saltus.lowering.graph.formulas import standing_for, template
from saltus.lowering.graph.layout import Layout
from saltus.numerics.arithmetic.maths import UNDECIDED


def observed_slots(layout: Layout, expr: Expr, points: Points) -> Any:
    """The slots of a prepared expression. They hold UNDECIDED where it is NaN because a condition is."""
    slots, decided = layout.slots(expr, points), _decided(expr)
    if decided is expr:
        return slots
    value, other, mark = map(standing_for, range(3))
    columns: dict[Expr, Any] = {
        value: slots,
        other: layout.slots(decided, points),
        mark: layout.slots(as_expr(UNDECIDED), SCALAR),
    }
    shape, inputs = template(
        apply("where", (value != value) & (other == other), mark, value), lambda _: False
    )
    first = layout.add(shape, layout.dynamics.timing(t), points.count, [columns[part] for _, part in inputs])
    return np.where(layout.absent(expr, points), slots, first + np.arange(points.count))


def _decided(expr: Expr) -> Expr:
    """The expression with 0 for each undecided condition, and for whatever one would choose."""

    @cache
    def decided(part: Expr) -> Expr:
        if part.op in TRUTHS:
            return part if is_never_nan(part) else apply("is_true", part)
        if part.op == "where":
            condition, a, b = part.args[0], decided(part.args[1]), decided(part.args[2])
            if is_never_nan(condition):
                return part.with_args([condition, a, b])
            otherwise = b if b is ZERO else apply("where", condition == condition, b, 0)
            return apply("where", apply("is_true", condition), a, otherwise)
        is_arithmetic = part.op in PRIMITIVES or part.op.startswith(("take", "stack", "sum", "interp"))
        return part.with_args(map(decided, part.args)) if is_arithmetic else part

    return decided(expr)


def switching(condition: Expr, assigned: Container[Expr]) -> Expr:
    """The condition of an equation's switch, `mode != held`, for a mode that may be NaN for a while.

    It is NaN as the mode becomes so, which a switch takes as true.
    """
    if condition.op != "not_equal":
        return condition
    mode, held = sorted(condition.args, key=lambda side: side in assigned)
    return condition if is_never_nan(mode) else apply("where", held == held, condition, mode == mode)
