"""What values a law can take.

Counts range over the whole numbers, and parameters have the file's values. A real quantity that varies is
taken to keep its first sign. Where that or a new value proves wrong, the run fails on a negative rate.
"""

import math
from collections.abc import Collection, Mapping
from functools import reduce

import numpy as np

from saltus.expr.graph import Expr, as_expr, t
from saltus.model.symbols import Symbol, is_species
from saltus.numerics.arithmetic import intervals
from saltus.numerics.arithmetic.counts import MAX_COUNT

LARGE = MAX_COUNT  # not infinity, whose product with zero is undefined


class Ranges:
    """Encloses the values of expressions. Both ends are NaN where nothing is known."""

    def __init__(self, varying: Collection[Expr], fixed: Mapping[Expr, float] | None = None) -> None:
        self.varying = varying
        self._known: dict[Expr, intervals.Interval] = {t: (0.0, LARGE)}
        self._known |= {expr: (float(value),) * 2 for expr, value in (fixed or {}).items()}

    def __call__(self, expr: Expr) -> intervals.Interval:
        if expr not in self._known:
            with np.errstate(all="ignore"):
                self._known[expr] = self._enclose(expr)
        return self._known[expr]

    def number(self, expr: Expr) -> float:
        """The expression's value if it can have only one, or else NaN."""
        low, high = self(expr)
        return low if low == high else math.nan

    def _enclose(self, expr: Expr) -> intervals.Interval:
        if expr.op == "number":
            return expr.detail, expr.detail
        if is_species(expr):
            return 0.0, LARGE
        if isinstance(expr, Symbol):
            low, high = self(as_expr(expr.value))
            if expr not in self.varying:
                return low, high
            return (-LARGE, 0.0) if high < 0 else (0.0, LARGE)
        if not hasattr(intervals, expr.op):
            return intervals.UNDEFINED
        enclosure, args = getattr(intervals, expr.op), map(self, expr.args)
        return reduce(enclosure, args) if expr.op == "add" else enclosure(*args)
