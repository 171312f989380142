"""Marking the comparisons that the errors of a stepper could turn (see `kernels/bounds/hysteresis.py`).

Each becomes a `watched` node. That is the cell of a window of its own, so whatever reads it sees a truth
value that changes only at located times.
"""

from saltus.expr.graph import Expr, apply, node, walk
from saltus.expr.roots import under_roots
from saltus.expr.switches import STEPWISE
from saltus.expr.transforms import ZERO, rewriter
from saltus.kernels.state.codes import Family
from saltus.lowering.graph.flows import Flow, is_noisy
from saltus.lowering.graph.lags import READS
from saltus.lowering.graph.timing import Dynamics
from saltus.model.symbols import Symbol

SENSES = {"greater": 1, "greater_equal": 1, "less": -1, "less_equal": -1}  # of a margin that makes it true


class Hysteresis:
    def __init__(self, flows: dict[Symbol, Flow], dynamics: Dynamics, reader: str = "event") -> None:
        """Comparisons share a window only if they have the same kind of `reader`."""
        self.dynamics, self.reader = dynamics, reader
        slopes = [
            dynamics.prepared(flow.derivative) for flow in flows.values() if flow.derivative is not None
        ]
        self._roots = set(under_roots(*slopes))
        self._is_needed = bool(slopes)

    def applied(self, expr: Expr) -> Expr:
        """A prepared expression with its comparisons watched. Those under a lag are left as they are."""
        if not self._is_needed:
            return expr
        kept = [part for part in walk([expr]) if part.op in (*READS, "watched")]
        return rewriter(self._watched, keep=kept)(expr)

    def is_rounding(self, expr: Expr) -> bool:
        return expr.op in ("floor", "ceil") and self._is_stepped(expr.args[0])

    def _watched(self, expr: Expr) -> Expr:
        """One node. A sign or a step function is two comparisons."""
        if expr in self.dynamics.held:
            return self.dynamics.held[expr]
        if expr.op in ("sign", "heaviside") and self._is_stepped(x := expr.args[0]):
            return expr.with_args([self._watched(x > 0) - self._watched(x < 0), *expr.args[1:]])
        if expr.op in SENSES and (unrounded := self._unrounded(expr)) is not expr:
            return self._watched(unrounded)
        if expr.op in SENSES and self._is_stepped(expr) and not self._ends_at_root(*expr.args):
            return node("watched", (expr,), self.reader)
        return expr

    def _unrounded(self, comparison: Expr) -> Expr:
        """A comparison of floor(x) or ceil(x) with a level, as one of x itself."""
        a, b = comparison.args
        for rounded, level, sense in ((a, b, SENSES[comparison.op]), (b, a, -SENSES[comparison.op])):
            if self.is_rounding(rounded) and not self.dynamics.is_live(level):
                is_level_above = (sense > 0) == comparison.op.endswith("equal")
                above = apply("ceil", level) if is_level_above else apply("floor", level) + 1
                x = rounded.args[0]
                if rounded.op == "ceil":
                    return x > above - 1 if sense > 0 else x <= above - 1
                return x >= above if sense > 0 else x < above
        return comparison

    def _is_stepped(self, expr: Expr) -> bool:
        """Whether it follows a stepped variable continuously, and can be bounded."""
        if not self.dynamics.is_live(expr) or is_noisy(expr):
            return False
        parts = list(walk([expr]))
        if any(self._is_unbounded(part) for part in parts):
            return False
        steps = {part for part in parts if part is not expr and part.op in STEPWISE | {"watched"}}
        return any(
            part.op == "past" or (part.op == "dense" and part.detail == Family.DENSE)
            for part in walk([expr], steps)
        )

    def _is_unbounded(self, part: Expr) -> bool:
        is_off_edge = part.op == "take" and part.detail.ragged and part.detail.fill is None
        return is_off_edge or (part.op == "external" and self.dynamics.is_live(part))

    def _ends_at_root(self, a: Expr, b: Expr) -> bool:
        """A margin under a root of the equations reaches zero in a finite time, though with no speed left.

        A variable that is itself under a root needs no such help: it is set to 0 when it gets there.
        """
        return a is not ZERO and b is not ZERO and not self._roots.isdisjoint((a - b, b - a))
