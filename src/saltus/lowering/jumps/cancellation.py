"""Keeping a rate at zero where its terms cancel, though rounding would take it below.

In floats, 1 − 0.9 − 0.1 and 3.3 − 0.1 × 33 are both negative. A difference that varies between jumps is left
alone, since its window allows for rounding.
"""

from functools import cache

from saltus.expr.graph import Expr, apply
from saltus.expr.transforms import numerator, total
from saltus.expr.truths import TRUTHS
from saltus.kernels.bounds.enclosure import ROUNDING
from saltus.lowering.graph.timing import Dynamics
from saltus.model.symbols import is_species

STEEP = 2.0**60  # The gap between a float and any other, times this, exceeds that float.
SUMS = {"add", "subtract", "negative"}
KEEP_WHOLE = {*SUMS, "multiply", "square", "sum", "take", "stack"}
# A sign reaches the value through these arguments.
SIGNED = dict.fromkeys(("add", "multiply", "minimum", "sum", "take", "stack", "sqrt"), slice(None))
SIGNED |= dict.fromkeys(("divide", "saturate", "power"), slice(1)) | {"where": slice(1, None)}


class Cancellation:
    def __init__(self, dynamics: Dynamics) -> None:
        self.dynamics = dynamics
        self.applied, self._is_whole = cache(self._applied), cache(self._has_whole_values)

    def _applied(self, rate: Expr) -> Expr:
        """A prepared rate, whose differences are 0 if they are negative by under ROUNDING of their terms."""
        if rate.op in SUMS and not self.dynamics.is_live(rate):
            gains, losses = _sides(rate)
            if gains and losses and (self.dynamics.is_static(rate) or self._may_round(gains + losses)):
                sizes = (total([abs(term) for term in side]) for side in (gains, losses))
                return _snapped(rate, ROUNDING * min(sizes, key=self.dynamics.timing))
        args, places = list(rate.args), SIGNED.get(rate.op, slice(0))
        args[places] = map(self.applied, args[places])
        return rate.with_args(args)

    def _may_round(self, terms: list[Expr]) -> bool:
        """N − I − R and 1 − I / N are exactly zero wherever they should be, and so need cost no more."""
        fractions = [term for term in terms if not self._is_whole(term)]
        return (len(terms) > 2 and len(fractions) > 1) or any(map(self._is_rounded, fractions))

    def _is_rounded(self, fraction: Expr) -> bool:
        """Whether it may miss the float that is nearest to the number which it stands for."""
        if fraction.op == "take":
            return self._is_rounded(fraction.args[0])
        if fraction.op == "divide" and self._is_whole(fraction.args[0]):
            return not self._is_whole(bottom := fraction.args[1]) and self._is_rounded(bottom)
        return fraction.op in (*KEEP_WHOLE, "divide", "power")

    def _has_whole_values(self, expr: Expr) -> bool:
        if expr.op in KEEP_WHOLE:
            return all(map(self._is_whole, expr.args))
        return expr.detail.is_integer() if expr.op == "number" else is_species(expr) or expr.op in TRUTHS


def _snapped(difference: Expr, slack: Expr) -> Expr:
    """It increases with the difference and has no condition, so it is cheap and its enclosures are tight."""
    return apply("maximum", difference, apply("minimum", (difference + slack) * STEEP, 0))


def _sides(difference: Expr) -> tuple[list[Expr], list[Expr]]:
    """The terms that are written as added, and as taken away."""
    sides: tuple[list[Expr], list[Expr]] = [], []
    stack, seen = [(difference, False)], set()
    while stack:
        part, is_taken = stack.pop()
        if part.op not in SUMS or part in seen:
            sides[is_taken ^ any(map(_is_negated, numerator(part)))].append(part)
            continue
        seen.add(part)
        stack += [(arg, is_taken) for arg in part.args[:-1]]
        stack.append((part.args[-1], is_taken ^ (part.op != "add")))
    return sides


def _is_negated(factor: Expr) -> bool:
    return factor.op == "negative" or (factor.op == "number" and factor.detail < 0)
