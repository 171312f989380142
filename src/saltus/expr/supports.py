"""Where sparse data lets an expression be other than zero."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from saltus.expr.axes import Sparse
from saltus.expr.graph import Expr, as_expr
from saltus.expr.points import Points, at_flat, every, matches
from saltus.expr.primitives import PRIMITIVES
from saltus.expr.transforms import ZERO

NO_FLOOR = as_expr(-np.inf)  # the lower end of a draw that is not truncated


class Supports:
    """Finds the positions outside which sparse data makes an expression zero.

    `rates` gives the rate of the jump that each count belongs to.
    """

    def __init__(self, values: Mapping[Any, Any], rates: Mapping[Expr, Expr] | None = None) -> None:
        self.values, self.rates = values, rates or {}
        self.memo: dict[Expr, Points | None] = {}

    def __call__(self, expr: Expr) -> Points | None:
        if expr.axes and expr not in self.memo:
            self.memo[expr] = self._find(expr)
        return self.memo.get(expr)

    def _find(self, expr: Any) -> Points | None:
        if expr in self.rates:
            self.memo[expr] = None  # The rate may read this count.
            return self(self.rates[expr])
        if expr.op in ("symbol", "data"):
            value = expr.detail.value if expr.op == "data" else self.values.get(expr, expr.value)
            if isinstance(value, Expr):
                return self(value) if expr.kind == "parameter" else None
            return at_flat(value.keys, expr.axes) if isinstance(value, Sparse) else None
        if expr.op in ("divide", "saturate") or (expr.op == "where" and expr.args[2] is ZERO):
            return self(expr.args[0])
        if expr.op in ("multiply", "logical_and") or _keeps_zero(expr):
            return min(filter(None, map(self, expr.args)), key=lambda found: found.count, default=None)
        if expr.op == "draw" and expr.detail.name in ("binomial", "poisson") and expr.args[-2] is NO_FLOOR:
            return next(filter(None, map(self, expr.args[:-2])), None)  # any argument of 0 makes these 0
        if expr.op in ("add", "subtract", "maximum") and all(parts := [self(arg) for arg in expr.args]):
            keys = [every(expr.axes, part).flat(expr.axes) for part in parts]
            return at_flat(np.unique(np.concatenate(keys)), expr.axes)
        if expr.op == "take" and not expr.detail.fill and (inner := self(expr.args[0])):
            return _selected(inner, expr)
        return None


def _keeps_zero(expr: Expr) -> bool:
    """Whether this is a function of one array, such as A > 0 or A**1.5, that takes 0 to 0."""
    if expr.op not in PRIMITIVES or expr.op == "add" or sum(arg.op != "number" for arg in expr.args) != 1:
        return False
    with np.errstate(all="ignore"):
        numbers = (np.array(arg.detail if arg.op == "number" else 0.0) for arg in expr.args)
        return bool(PRIMITIVES[expr.op].numpy(*numbers) == 0)


def _selected(support: Points, take: Expr) -> Points | None:
    """Where the points of `support` appear in a selection from their array."""
    source, picks = take.args[0].axes, take.detail.picks
    targets = [picks[dim].dim if dim in picks else dim for dim in source]
    if not take.axes or len(take.axes) < sum(target is not None for target in targets):
        return None
    keep = np.arange(support.count)
    index: dict[str, Any] = {}
    for dim, at in support.index.items():
        new, axis, picked = picks.get(dim, (dim, source[dim], None))
        ours, theirs = matches(at[keep], np.arange(axis.size) if picked is None else np.atleast_1d(picked))
        keep, index = keep[ours], {name: found[ours] for name, found in index.items()}
        if new is not None:
            index[new] = theirs
    return Points(len(keep), index) if index else None
