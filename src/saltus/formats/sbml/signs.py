"""Writing a reversible law as a forward rate minus a backward rate, neither of which is negative."""

import math
from collections import defaultdict
from collections.abc import Mapping

from saltus.expr.graph import Expr, apply, as_expr, walk
from saltus.expr.transforms import ONE, ZERO, affine, times, total
from saltus.formats.sbml.factors import Factors, factors, product
from saltus.formats.sbml.ranges import Ranges
from saltus.model.symbols import is_species

ROOT_ROUNDING = 1e-9
Parts = tuple[Expr, Expr]
Line = tuple[float, float]  # a linear factor's root and slope


class Splitter:
    """Gives (forward, backward), or None for a law whose sign it cannot take apart."""

    def __init__(self, ranges: Ranges) -> None:
        self.ranges = ranges
        self._known: dict[Expr, Parts | None] = {}

    def __call__(self, law: Expr) -> Parts | None:
        if law not in self._known:
            low, high = self.ranges(law)
            parts = (law, ZERO) if low >= 0 else self._split(law)
            if parts and parts[1] is ZERO:
                parts = law, ZERO  # as it was written
            elif parts is None and high <= 0:
                parts = ZERO, -law
            self._known[law] = parts
        return self._known[law]

    def _split(self, law: Expr) -> Parts | None:
        if law.op == "number":
            return ZERO, as_expr(-law.detail)
        if (found := factors(law)).keys() != {law}:
            return self._product(found)
        if law.op not in ("add", "subtract", "negative", "where"):
            return None if self.ranges(law)[0] < 0 else (law, ZERO)
        operands = law.args[1:] if law.op == "where" else law.args
        parts = [part for operand in operands if (part := self(operand))]
        if len(parts) < len(operands):
            return None
        if law.op in ("subtract", "negative"):
            parts[-1] = parts[-1][::-1]
        forward, backward = (
            apply("where", law.args[0], *side)
            if law.op == "where" and any(term is not ZERO for term in side)
            else total([term for term in side if term is not ZERO])
            for side in zip(*parts, strict=True)
        )
        return forward, backward

    def _product(self, found: Factors) -> Parts | None:
        """Split a product. At most one factor may take both signs, and the rest multiply both its parts."""
        settled = self._falling(found)
        rest: Factors = {}
        mixed, sign = [], 1
        for base, power in found.items():
            parts = (base, ZERO) if base in settled or power % 2 == 0 else self(base)
            if parts is None or (power != 1 and all(part is not ZERO for part in parts)):
                return None
            if parts[1] is ZERO or parts[0] is ZERO:
                flip = parts[1] is not ZERO
                rest[parts[flip]] = rest.get(parts[flip], 0) + power
                sign *= -1 if flip else 1
            else:
                mixed.append(parts)
        if len(mixed) > 1:
            return None
        unscaled = mixed[0] if mixed else (ONE, ZERO)
        forward, backward = (ZERO if part is ZERO else times(product(rest), part) for part in unscaled)
        return (forward, backward) if sign > 0 else (backward, forward)

    def _falling(self, found: Factors) -> set[Expr]:
        """Linear factors of one count, as in S·(S − 1), whose product is negative at no whole number."""
        lines: dict[Expr, dict[Expr, Line]] = defaultdict(dict)
        for base, power in found.items():
            counts = [part for part in walk([base]) if is_species(part)]
            if power > 0 and len(counts) == 1 and (line := affine(base, counts[0])):
                intercept, slope = map(self.ranges.number, line)
                if slope and math.isfinite(intercept / slope):
                    lines[counts[0]][base] = -intercept / slope, slope
        settled: set[Expr] = set()
        for group in lines.values():
            near = {max(round(root) + step, 0) for root, _ in group.values() for step in (-1, 0, 1)}
            if not any(_is_negative(group, found, count) for count in near):
                settled |= group.keys()
        return settled


def _is_negative(lines: Mapping[Expr, Line], powers: Factors, count: int) -> bool:
    """Whether the product of some linear factors is negative at this count."""
    if any(abs(count - root) < ROOT_ROUNDING for root, _ in lines.values()):
        return False
    signs = (
        math.copysign(1, slope * (count - root)) ** powers[base] for base, (root, slope) in lines.items()
    )
    return math.prod(signs) < 0
