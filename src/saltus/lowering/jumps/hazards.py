"""A hidden equation for each channel whose rate varies: its hazard, of which the rate is the derivative."""

from typing import Any, NamedTuple

import numpy as np

from saltus.errors import ModelError
from saltus.expr.axes import size
from saltus.expr.functions import where
from saltus.expr.graph import Expr, node, t
from saltus.expr.points import every
from saltus.expr.transforms import rewriter
from saltus.kernels.state import tables
from saltus.kernels.state.codes import Family
from saltus.lowering.equations.ode import System
from saltus.lowering.graph.flows import THE_STEP, Flow, is_noisy
from saltus.lowering.graph.formulas import COPY
from saltus.lowering.graph.layout import Layout
from saltus.lowering.graph.timing import Dynamics, Timing, hidden
from saltus.lowering.jumps.cancellation import Cancellation
from saltus.lowering.jumps.integral import is_integrable
from saltus.lowering.jumps.rates import Rates, combinations
from saltus.model.model import Model
from saltus.model.rules import Jump
from saltus.model.symbols import Symbol

MAX_HAZARDS = 100_000  # One jump may have this many hazards.


class Hazard(NamedTuple):
    variable: Symbol
    ways: Symbol  # These are the combinations of reactants, which only a layout can tell apart.


class Hazards:
    """Attributes:
    flows: the hidden equations.
    """

    def __init__(self, model: Model, flows: dict[Symbol, Flow], wanted: bool) -> None:
        self.flows: dict[Symbol, Flow] = {}
        self._hazards: dict[Jump, Hazard] = {}
        if wanted:
            dynamics = Dynamics(model, model.rules.values(), {v: flow.value for v, flow in flows.items()})
            cancellation = Cancellation(dynamics)
            for name, rule in model.rules.items():
                if isinstance(rule, Jump) and is_integrable(rule, dynamics):
                    self._add(name, rule, cancellation.applied(dynamics.prepared(rule.rate)))

    def _add(self, name: str, jump: Jump, rate: Expr) -> None:
        if is_noisy(rate):
            raise ModelError(
                f"The jump {name!r} has a noise-driven rate, which cannot be integrated. Leave variable_rate "
                "at its default."
            )
        if size(jump.axes) > MAX_HAZARDS:
            raise ModelError(
                f"vr_frm would need {size(jump.axes):,} equations for the jump {name!r}, and allows "
                f'{MAX_HAZARDS:,}. Use variable_rate="vr_direct", or the default.'
            )
        variable, ways = hidden(jump.axes), hidden(jump.axes, "count")
        value, since = node("dense", (variable, THE_STEP), Family.DENSE), Symbol("", "variable", t, jump.axes)
        self.flows[variable] = Flow(value, since, None, where(ways > 0, rate * ways, 0))
        self._hazards[jump] = Hazard(variable, ways)

    def count_ways(self, rates: Rates) -> None:
        """Lay out what the equations read of the reactants. A channel that does not exist has no ways."""
        layout = rates.layout
        for jump, hazard in self._hazards.items():
            points = every(jump.axes)
            slots = np.empty(points.count, np.int32)
            for which, terms in rates.merged(jump.reactants if jump.mass_action else (), points):
                here = points if which is None else points[which]
                slots[... if which is None else which] = layout.slots(combinations(terms), here)
            slots = np.where(layout.absent(layout.dynamics.prepared(jump.rate), points), tables.ZERO, slots)
            layout.pin(hazard.ways, layout.add(COPY, Timing.DISCRETE, points.count, [slots]))

    def sources(self, system: System, layout: Layout) -> dict[Jump, Any]:
        """Each jump's rates along the dense output: sums whose second term, of weight 0, is the hazard."""
        readings: dict[Expr, Expr] = {stage: value for value, stage in system.stages.items()}
        unstaged, sources = rewriter(lambda expr: readings.get(expr, expr)), {}
        for jump, (variable, _) in self._hazards.items():
            parts = unstaged(system.derivatives[variable]), self.flows[variable].value
            rate, hazard = (layout.all_slots(part, jump.axes) for part in parts)
            first = layout.add(Family.SUM, Timing.LIVE, len(rate), [tables.ONE, rate, tables.ZERO, hazard])
            sources[jump] = first + np.arange(len(rate))
        return sources
