"""Giving cells of their own to the margins of a condition (see `kernels/bounds/margins.py`)."""

from functools import cache

from saltus.expr.graph import Expr, node, walk
from saltus.expr.switches import STEPWISE
from saltus.expr.transforms import ZERO, rewriter
from saltus.lowering.graph.flows import is_noisy
from saltus.lowering.graph.formulas import COPY
from saltus.lowering.graph.lags import READS
from saltus.lowering.graph.timing import Dynamics

MARGIN = COPY  # no other cell that moves is a copy
ORDERINGS = frozenset({"less", "less_equal", "greater", "greater_equal"})
BROKEN = frozenset({"absolute", "sign", "floor", "ceil", "trunc", "rint"})


def with_margins(condition: Expr, dynamics: Dynamics) -> Expr:
    """A prepared condition, in which whatever decides a test and has several moving parts is a margin."""

    @cache
    def moving_parts(expr: Expr) -> int:
        if not dynamics.is_live(expr) or expr.op in STEPWISE:
            return 0
        if expr.op in ("dense", *READS) or not expr.args:
            return 1
        return 2 if expr.op == "sum" else min(sum(map(moving_parts, expr.args)), 2)

    def rule(expr: Expr) -> Expr:
        if expr.op not in ORDERINGS | BROKEN or sum(map(moving_parts, expr.args)) < 2:
            return expr
        if expr.op in BROKEN:
            return expr.with_args([node("margin", expr.args, MARGIN)])
        return expr.with_args([node("margin", (expr.args[0] - expr.args[1],), MARGIN), ZERO])

    past = [part for part in walk([condition]) if part.op in (*READS, "external", "watched", "offset")]
    return condition if is_noisy(condition) else rewriter(rule, keep=past)(condition)
