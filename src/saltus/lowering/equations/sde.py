"""Stochastic equations, and the ordinary ones that their noise reaches.

As with ODEs, the coefficients read hidden `stage` copies of the variables, and everything else reads the
present step, through NOISY cells.
"""

from itertools import count
from typing import Any, NamedTuple

import numpy as np

from saltus.expr.axes import size
from saltus.expr.functions import where
from saltus.expr.graph import Expr, apply, as_expr, walk
from saltus.expr.points import every
from saltus.expr.roots import under_roots
from saltus.expr.transforms import ZERO, affine, rewriter
from saltus.kernels.state.codes import Family, Form, WindowKind
from saltus.kernels.state.sde import Diffusions
from saltus.lowering.graph.dependencies import Wiring
from saltus.lowering.graph.flows import THE_NOISE, Flow
from saltus.lowering.graph.layout import Layout
from saltus.lowering.graph.timing import Dynamics, Timing, hidden
from saltus.lowering.graph.windows import WindowDraft
from saltus.model.noise import Sources, Wiener
from saltus.model.symbols import Symbol
from saltus.numerics.containers.lists import Lists, starts

LOWEST, HIGHEST = as_expr(-np.inf), as_expr(np.inf)
SAME = 1e-12  # how far from ±1 the correlation of one process with itself may be


class Terms(NamedTuple):
    """What an equation has a slot for, at each element of its variable."""

    anchor: Expr
    since: Expr
    stage: Expr
    drift: Expr
    diffusion: Expr
    drift_slope: Expr = ZERO
    diffusion_slope: Expr = ZERO
    lower: Expr = LOWEST
    upper: Expr = HIGHEST


class NoisySystem:
    """Attributes:
    forms, reasons: of each variable's equation, and why it has that form.
    """

    def __init__(self, flows: dict[Symbol, Flow], dynamics: Dynamics) -> None:
        rules = {variable: flow.noisy for variable, flow in flows.items() if flow.noisy}
        self.dynamics, self.noises = dynamics, {variable: rule.noise for variable, rule in rules.items()}
        stages = {flows[variable].value: hidden(variable.axes) for variable in rules}
        for stage in stages.values():
            dynamics.declare(stage, Timing.LIVE)
        staged = rewriter(lambda expr: stages.get(expr, expr))
        self.forms: dict[Symbol, int] = {}
        self.reasons: dict[Symbol, str] = {}
        self.terms: dict[Symbol, Terms] = {}
        for variable, rule in rules.items():
            flow = flows[variable]
            drift, diffusion = (staged(dynamics.prepared(part)) for part in (rule.derivative, rule.diffusion))
            terms = Terms(variable, flow.since, stages[flow.value], drift, diffusion)
            self.forms[variable], self.terms[variable], self.reasons[variable] = self._classified(terms)

    def _line(self, expr: Expr, x: Expr) -> tuple[Expr, Expr] | None:
        """An expression as a + b·x, where a and b change only at jumps and events."""
        parts = affine(expr, x)
        return parts if parts and max(map(self.dynamics.timing, parts)) < Timing.LIVE else None

    def _classified(self, terms: Terms) -> tuple[int, Terms, str]:
        drift, diffusion = self._line(terms.drift, terms.stage), self._line(terms.diffusion, terms.stage)
        reason = f"its {'diffusion' if drift else 'drift'} is not linear, or reads something else that moves"
        if drift and diffusion:
            sloped = terms._replace(drift_slope=drift[1], diffusion_slope=diffusion[1])
            if drift[1] is ZERO and diffusion[1] is ZERO:
                return Form.BROWNIAN, sloped, "its drift and diffusion are constant between jumps"
            if drift[0] is ZERO and diffusion[0] is ZERO:
                return Form.GEOMETRIC, sloped, "its drift and diffusion are multiples of the variable"
            if diffusion[1] is ZERO and self._has_own_noise(terms.anchor):
                return (
                    Form.REVERTING,
                    sloped,
                    "its drift is linear, its diffusion constant, and its noise its own",
                )
            reason = "its noise is shared or correlated" if diffusion[1] is ZERO else "no exact form fits it"
        lower, upper = LOWEST, HIGHEST
        for factor in under_roots(terms.diffusion):
            if (line := self._line(factor, terms.stage)) and line[1] is not ZERO:
                edge = 0 - line[0] / line[1]
                lower = apply("maximum", lower, where(line[1] > 0, edge, LOWEST))
                upper = apply("minimum", upper, where(line[1] < 0, edge, HIGHEST))
        return Form.GENERAL, terms._replace(lower=lower, upper=upper), reason

    def _has_own_noise(self, variable: Any) -> bool:
        """Only then may its Wiener process run on a clock of its own."""
        sources = self.noises[variable].sources
        users = sum(noise.sources is sources for noise in self.noises.values())
        return users == 1 and sources.axes.keys() == variable.axes.keys()

    def lay_out(self, layout: Layout, windows: WindowDraft) -> None:
        """Give the equations their slots, and the step its window."""
        if not self.terms:
            return
        self.slots = {
            name: np.concatenate([layout.all_slots(terms[at], v.axes) for v, terms in self.terms.items()])
            for at, name in enumerate(Terms._fields)
        }
        self.computed = np.concatenate([self.slots[name] for name in Terms._fields[3:]])
        exprs = [part for terms in self.terms.values() for part in (terms.drift, terms.diffusion)]
        self.window = windows.draft.size
        self.opaque = any(self.dynamics.is_live(part) for part in walk(exprs) if part.op == "external")
        read = np.unique(np.concatenate([self.computed, self.slots["since"]]))
        layout.pin(THE_NOISE, windows.watching(WindowKind.SDE_STEP, read, exprs))

    def table(self, wiring: Wiring) -> Diffusions:
        if not self.terms:
            return Diffusions(anchor=())
        form = np.repeat(list(self.forms.values()), [size(variable.axes) for variable in self.forms])
        equations, general = len(form), (form == Form.GENERAL).any()
        mixture = Mixture(self.noises)
        planned, cells = wiring.plans((np.arange(equations), self.slots["diffusion"]), equations).pairs()
        which, inputs = wiring.inputs.pairs(cells)
        reader = np.concatenate([np.arange(equations), planned[which]])
        slot = np.concatenate([self.slots["diffusion"], inputs])
        owner = np.full(wiring.size, -1)
        owner[self.slots["stage"]] = np.arange(equations)
        is_computed = (wiring.family[slot] >= 0) | (wiring.family[slot] == Family.SUM)
        moves = (owner[slot] >= 0) | ((wiring.timing[slot] == Timing.LIVE) & ~is_computed)
        foreign = moves & (owner[slot] != reader)
        bounded = [terms.lower is not LOWEST for v, terms in self.terms.items() for _ in range(size(v.axes))]
        kept = (owner[slot] >= 0) & (form[reader] == Form.GENERAL)
        readers = Lists.grouping(owner[slot[kept]], reader[kept], equations)
        colour = _colours(readers)
        read, by = readers.pairs()
        correlations = mixture.correlations(read, by)
        tied = (read != by) & np.array(bounded)[read] & np.isclose(abs(correlations), 1, rtol=SAME, atol=0)
        ties = Lists.grouping(by[tied], read[tied], equations)
        return Diffusions(
            size=equations,
            window=self.window,
            form=form,
            general=general,
            enclosed=general and not self.opaque,
            autonomous=(np.bincount(reader[foreign], minlength=equations) == 0) & ~np.array(bounded),
            plan=wiring.plan(self.computed),
            sources=mixture.sources,
            mixture=mixture.lists,
            weights=mixture.weights,
            colours=colour.max() + 1,
            members=Lists.grouping(colour[colour >= 0], np.flatnonzero(colour >= 0), colour.max() + 1),
            readers=readers,
            correlations=correlations,
            ties=ties,
            tie_signs=np.sign(mixture.correlations(*ties.pairs())),
            tied=tied.any(),
            **self.slots,
        )


class Mixture:
    """Each equation's Wiener process, as a weighted sum of numbered sources."""

    def __init__(self, noises: dict[Symbol, Wiener]) -> None:
        self.sources, firsts = 0, dict[Sources, int]()
        rows, items, weights, equations = [], [], [], 0
        for variable, noise in noises.items():
            factor, points = noise.sources.factor, every(variable.axes)
            if firsts.setdefault(noise.sources, self.sources) == self.sources:
                self.sources += len(factor) * size(noise.sources.axes)
            along = (
                noise.row if isinstance(noise.row, int) else points.flat({noise.row: noise.axes[noise.row]})
            )
            mixed = np.broadcast_to(factor[along], (points.count, len(factor)))
            first = firsts[noise.sources] + len(factor) * points.flat(noise.sources.axes)
            element, column = np.nonzero(mixed)
            rows.append(equations + element)
            items.append(np.broadcast_to(first, points.count)[element] + column)
            weights.append(mixed[element, column])
            equations += points.count
        self.rows, self.weights = np.concatenate(rows), np.concatenate(weights)
        self.lists = Lists(start=starts(self.rows, equations), items=np.concatenate(items))

    def correlations(self, first: Any, second: Any) -> Any:
        """Between the processes of these pairs of equations."""
        keys = self.rows * self.sources + self.lists.items
        pair, source = self.lists.pairs(first)
        own, other = (rows[pair].astype(np.int64) * self.sources + source for rows in (first, second))
        found = np.searchsorted(keys, other).clip(max=len(keys) - 1)
        products = self.weights[np.searchsorted(keys, own)] * self.weights[found] * (keys[found] == other)
        return np.bincount(pair, products, len(first))


def _colours(readers: Lists) -> Any:
    """A colour for each variable, which none that shares a reader has; -1 for one that has no reader."""
    lengths = readers.lengths()
    colour, taken = np.full(len(lengths), -1), [set[int]() for _ in lengths]
    for variable in np.flatnonzero(lengths).tolist():
        rows = [taken[reader] for reader in readers.row(variable)]
        first = max(map(len, rows))
        colour[variable] = chosen = next(c for c in count(first) if not any(c in row for row in rows))
        for row in rows:
            row.add(chosen)
    return colour
