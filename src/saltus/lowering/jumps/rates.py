"""Writing each channel's rate as coefficient × owner × partner."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from saltus.expr.graph import Expr, apply, as_expr
from saltus.expr.points import Points
from saltus.expr.transforms import ONE, numerator, separate, times, without
from saltus.kernels.state import tables
from saltus.kernels.state.codes import WindowKind
from saltus.lowering.graph.draft import Draft
from saltus.lowering.graph.flows import is_noisy
from saltus.lowering.graph.formulas import Step
from saltus.lowering.graph.hysteresis import Hysteresis
from saltus.lowering.graph.layout import Layout
from saltus.lowering.graph.timing import Timing
from saltus.lowering.graph.windows import WindowDraft
from saltus.lowering.jumps.cancellation import Cancellation
from saltus.lowering.jumps.integral import IntegralDraft
from saltus.model.rules import Jump, Term, base, combinations
from saltus.model.symbols import is_species

HALF = as_expr(0.5)
PRODUCT = (Step("input", (0,)), Step("input", (1,)), Step("multiply", (0, 1)))


class Rates:
    def __init__(
        self, layout: Layout, draft: Draft, windows: WindowDraft, thinned: bool, hysteresis: Hysteresis
    ) -> None:
        self.hysteresis, self.cancellation = hysteresis, Cancellation(layout.dynamics)
        self.layout, self.draft, self.windows, self.dynamics = layout, draft, windows, layout.dynamics
        self.thinned, self.integral = thinned, IntegralDraft(windows)

    def add(self, jump: Jump, channels: Any, points: Points) -> None:
        rate = self.cancellation.applied(self.dynamics.prepared(jump.rate))
        if jump not in self.integral.hazards:  # A hazard's comparisons are switches of its equation instead.
            rate = self.hysteresis.applied(rate)
        steady, live = separate(rate, lambda part: self.dynamics.timing(part) <= Timing.DISCRETE)
        integrated = live is not ONE and self.integral.takes(jump)
        for which, terms in self.merged(jump.reactants if jump.mass_action else (), points):
            here, some = (points, channels) if which is None else (points[which], channels[which])
            if integrated or (not self.thinned and live is not ONE):
                whole = _propensity(rate, terms)
                slots = self.integral.add(jump, whole, here) if integrated else self.layout.slots(whole, here)
                self.draft.add("varying", some, slots)
                self.draft.add("rates", some, tables.ZERO, tables.ONE, tables.ONE)
                continue
            if jump.bound and live is not ONE:
                whole = times(rate, combinations(terms))
                parts = [
                    self.dynamics.prepared(part)
                    for part in (jump.bound.upper, jump.bound.lower, jump.bound.window)
                ]
                cells = self.windows.add(WindowKind.OWN_BOUND, whole, here, parts)
                self._follow(some, cells, tables.THINNED)
                self.draft.add("rates", some, cells, tables.ONE, tables.ONE)
                continue
            k, a, b = mass_action_pair(steady, terms) if terms else self._factors(steady)
            coefficient = self.layout.slots(k, here)
            if live is not ONE:
                held = self.integral.always and is_noisy(live)
                cells = self.windows.shared(WindowKind.HELD if held else WindowKind.ENVELOPE, live, here)
                self._follow(some, cells, 0 if held else tables.THINNED)
                if not is_noisy(live) and self.integral.stands_by(live, cells):
                    self.draft.add("varying", some, self.integral.add(jump, _propensity(rate, terms), here))
                coefficient = cells if k is ONE else self._product(coefficient, cells, here)
            self.draft.add("rates", some, coefficient, self.layout.slots(a, here), self.layout.slots(b, here))

    def _follow(self, channels: Any, cells: Any, flags: int) -> None:
        """Give channels their windows."""
        self.draft.add("flags", channels, flags)
        self.draft.add("window", channels, cells)

    def _product(self, slots: Any, cells: Any, points: Points) -> Any:
        first = self.layout.add(PRODUCT, Timing.DISCRETE, points.count, [slots, cells])
        return first + np.arange(points.count)

    def merged(self, terms: tuple[Term, ...], points: Points) -> Iterator[tuple[Any, list[Term]]]:
        """Group the points by which terms are the same element there, or no species at all."""
        if len(terms) < 2 and not any(base(term.species).op == "stack" for term in terms):
            yield None, list(terms)
            return
        slots = np.array(
            [np.broadcast_to(self.layout.slots(term.species, points), points.count) for term in terms]
        )
        first = np.array([np.argmax(slots == row, axis=0) for row in slots])
        first[slots == tables.ONE] = -1
        left = np.ones(points.count, bool)
        while left.any():
            pattern = first[:, left.argmax()]
            which = (first == pattern[:, None]).all(axis=0)
            left &= ~which
            copies = np.bincount(pattern + 1, [term.copies for term in terms])[1:]
            merged = [
                Term(int(count), term.species) for count, term in zip(copies, terms, strict=False) if count
            ]
            yield None if which.all() else which, merged

    def _factors(self, rate: Expr) -> tuple[Expr, Expr, Expr]:
        """A whole propensity as (k, a, b), with the species as factors if k is then a constant."""
        k = rate
        factors: dict[Expr, Expr] = {}
        for part in numerator(rate):
            is_new = is_species(base(part)) and base(part) not in factors
            if (
                is_new
                and len(factors) < 2
                and not self.layout.is_ragged(part)
                and (rest := without(k, part)) is not None
            ):
                k, factors[base(part)] = rest, part
        a, b, *_ = *factors.values(), ONE, ONE
        return (k, a, b) if self.dynamics.is_static(k) else (rate, ONE, ONE)


def _propensity(rate: Expr, terms: list[Term]) -> Expr:
    """A channel that lacks its reactants has rate 0, whatever its coefficient."""
    ways = combinations(terms)
    return apply("where", ways > 0, times(rate, ways), 0) if terms else rate


def mass_action_pair(k: Expr, terms: list[Term]) -> tuple[Expr, Expr, Expr]:
    """Mass action as (k, a, b). Reactants beyond a pair go into k."""
    if len(terms) == 1 and terms[0].copies == 2:
        return times(k, HALF), terms[0].species, terms[0].species
    singles = [at for at, term in enumerate(terms) if term.copies == 1][:2]
    a, b, *_ = *(terms[at].species for at in singles), ONE, ONE
    return times(k, combinations([term for at, term in enumerate(terms) if at not in singles])), a, b
