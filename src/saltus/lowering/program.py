"""The Program: a model's structure as tables, with what is needed to name their parts again."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from saltus.expr.axes import Axes
from saltus.expr.graph import Call, Expr
from saltus.jit.structs import Indices, Longs
from saltus.kernels.leaping.multinomial import Steps
from saltus.kernels.ssa.hawkes import Excitation
from saltus.kernels.state import tables
from saltus.kernels.state.bounds import WindowTable
from saltus.kernels.state.codes import WindowKind
from saltus.kernels.state.dde import Tapes
from saltus.kernels.state.sde import Diffusions
from saltus.kernels.state.stays import Compartments
from saltus.kernels.state.tables import Actions, Cells, Channels, Equations, Formulas, Varying
from saltus.lowering.equations.tapes import Records
from saltus.lowering.graph.constants import Constants
from saltus.lowering.graph.flows import Flow
from saltus.lowering.graph.timing import Timing
from saltus.lowering.jumps.chains import Chains
from saltus.lowering.jumps.hawkes import Hawkes
from saltus.model.events import Event
from saltus.model.rules import Rule
from saltus.model.symbols import Symbol, element
from saltus.numerics.containers.lists import Lists


class Request(NamedTuple):
    """What a run wants beyond the model's own dynamics. Only the fields from `thinned` on change a path."""

    save: tuple[tuple[str, Expr], ...] = ()
    record: tuple[tuple[str, tuple[Expr, ...]], ...] = ()
    callbacks: tuple[Event, ...] = ()
    everything: bool = False  # give every symbol and count a slot
    thinned: bool = True  # bound varying rates over windows; else they are left in `Program.varying`
    held: bool = False  # rates are read once a step, through `Program.steps`
    stepped: bool = False  # give even equations that have a closed form to the stepper
    integrated: str = ""  # the method that integrates varying rates, in place of thinning
    hawkes: Hawkes | None = None  # run the model as a branching process
    sources: str = ""  # write rates as terms: "always", or "auto" for where that pays
    assumes_signs: bool = True  # terms may rest on constants that are not negative (`Chains.signed`)
    precise: bool = False  # its leaves stay Python, for numbers of arbitrary precision

    def expressions(self) -> list[Expr]:
        """All that is saved, recorded or watched."""
        exprs = [expr for _, recorded in self.record for expr in recorded]
        exprs += [expr for _, expr in self.save]
        return exprs + [part for event in self.callbacks for part in event.expressions()]

    def key(self) -> Any:
        save = tuple((name, id(expr)) for name, expr in self.save)
        record = tuple((name, *map(id, exprs)) for name, exprs in self.record)
        return self._replace(save=(), record=(), hawkes=None), save, record, bool(self.hawkes)


class Moving(NamedTuple):
    """The slots of all variables that have an equation."""

    anchors: Indices
    since: Indices
    values: Indices
    plan: Lists  # one row, which leads to the values


@dataclass(eq=False)
class Program:
    request: Request
    cells: Cells
    channels: Channels
    actions: Actions
    windows: WindowTable
    varying: Varying
    equations: Equations
    diffusions: Diffusions
    formulas: Formulas
    compartments: Compartments | None
    excitation: Excitation | None
    chains: Chains | None
    source_axes: dict[str, Axes]  # of each recorded jump that has sources
    constants: Constants
    timing: Any  # of each slot
    families: list[Any]
    output_plan: Lists
    output_slots: Indices
    tapes: Tapes | None
    records: list[Records]
    lags: dict[Expr, tuple[Indices, Lists]]  # that Python can read: their slots, and a plan
    rules: list[tuple[str, Rule]]
    rule: Indices  # of each action, or -1,
    element: Longs  # and its flat position in that rule's dimensions
    flows: dict[Symbol, Flow]
    moving: Moving | None  # for Python to read
    reasons: dict[Symbol, str]  # for the way in which each is solved
    steps: Steps | None = None
    derived: dict[Any, Any] = field(default_factory=dict)  # see `derived.py`

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"derived": {}}

    def describe(self, action: int) -> str:
        """Such as "Jump 'infect'[age='old']"."""
        if self.rule[action] < 0:
            return "The draw of initial values"
        name, rule = self.rules[self.rule[action]]
        return f"{type(rule).__name__} {name!r}{element(rule.axes, self.element[action])}"

    def guarded_windows(self) -> Longs:
        """Those whose cells are bounded in ball arithmetic."""
        kind, guarded = self.windows.kind, bool(self.equations.needs_guard or self.equations.algebraic)
        return np.flatnonzero(
            (kind == WindowKind.INTEGRAL)
            | ((kind == WindowKind.ODE_STEP) & guarded)
            | (self.windows.margins.lengths() > 0)
        )

    def held_slots(self) -> Lists:
        """By clock: those that its equations read, and that stay as they are throughout a step."""
        equations, (clock, plan) = self.equations, self.equations.plan.pairs()
        which, inputs = self.cells.inputs.pairs(plan)
        reader, read = np.append(clock[which], equations.clock), np.append(inputs, equations.derivative)
        is_held = ~np.isin(read, np.concatenate([plan, equations.stage, [tables.TIME]]))
        return Lists.grouping(reader[is_held], read[is_held], equations.clocks)

    def formulas_under(self, windows: Longs) -> set[int]:
        """The families of these windows' cells that are generated code."""
        return self._formulas(self.windows.plan.pairs(windows)[1])

    def _formulas(self, cells: Indices) -> set[int]:
        families = set(self.cells.family[cells].tolist())
        return {family for family in families if family >= 0 and not isinstance(self.families[family], Call)}

    def enclosed_families(self) -> set[int]:
        """The families of the cells that windows enclose."""
        windows = self.windows
        enclosed = np.flatnonzero(
            np.isin(
                windows.kind, (WindowKind.ENVELOPE, WindowKind.CONDITION, WindowKind.HELD, WindowKind.RANGE)
            )
            & (windows.resolution == np.inf)
        )
        if self.diffusions.enclosed:
            enclosed = np.append(enclosed, self.diffusions.window)
        margins = self.windows.own_plan.pairs(
            np.flatnonzero((windows.sense != 0) | (windows.kind == WindowKind.ENVELOPE))
        )[1]
        cells = np.append(margins, self.chains.enclosed) if self.chains else margins
        return self.formulas_under(np.union1d(enclosed, self.guarded_windows())) | self._formulas(cells)

    def lazy_families(self) -> set[int]:
        return set(self.cells.family[self.cells.flags & tables.LAZY > 0].tolist())

    @cached_property
    def calls_out(self) -> bool:
        """Whether a path calls an external function."""
        return any(getattr(kind, "function", None) for kind in self.families)

    @property
    def has_hazards(self) -> bool:
        """Whether the stepper integrates each varying rate."""
        return self.request.integrated == "vr_frm" and self.varying.size > 0

    @cached_property
    def output_moves(self) -> bool:
        """Whether a saved value can change between jumps and events."""
        return bool((self.timing[np.append(self.output_slots, self.output_plan.items)] >= Timing.LIVE).any())

    @cached_property
    def has_ranked_events(self) -> bool:
        return bool((self.actions.flags & tables.RANKED).any())

    @cached_property
    def needs_events(self) -> bool:
        """Whether anything happens but plain jumps."""
        return bool(self.actions.flags.any() or len(self.cells.eager.items))
