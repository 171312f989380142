"""Where the paths of a run begin, when they carry on from other paths."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from saltus.errors import ModelError
from saltus.expr.axes import Sparse
from saltus.expr.graph import Expr, as_expr, t
from saltus.expr.transforms import replaced
from saltus.jit.structs import Indices, Longs, Reals
from saltus.kernels.core.rounding import listed_rounding
from saltus.kernels.core.scheduling import SPENT_EPOCH
from saltus.kernels.state import tables
from saltus.kernels.state.codes import Family
from saltus.lowering.graph.lags import lags_in
from saltus.lowering.program import Program
from saltus.lowering.sweeps import Points
from saltus.model.events import Event
from saltus.model.gamma_noise import GammaNoise
from saltus.model.model import Model
from saltus.model.rules import Jump
from saltus.model.symbols import Symbol
from saltus.simulation.plan import Plan


@dataclass(eq=False)
class Start:
    """Arrays have a row for each path, at each point of the earlier sweep.

    Attributes:
        t: the time at which the paths are.
        t0: the time at which they first began.
        numbers: their path numbers, or None for one path that may fan out.
        sizes: the dimensions of the earlier sweep.
        sweep: its values, as `solve` takes them.
        values: the flat values of the symbols that the paths keep, by name.
        counts: those of the rules' counts, by the rule's name.
        truths: whether each of the `conditions` is true, or is spent. If that is unknown, none that is true
            fires again.
        t_end: when each path stopped, or NaN.
        pasts: for each path, what `checkpoint/meaning.py` says of it, if it has more than values.
        redrawn: the noises whose next value the paths have yet to draw.
    """

    t: float
    t0: float
    numbers: Longs | None
    sizes: dict[str, int]
    sweep: Any
    values: dict[str, Reals]
    counts: dict[str, Reals]
    truths: Reals | None
    t_end: Reals
    pasts: list[dict[str, Any]]
    redrawn: tuple[GammaNoise, ...] = ()

    def without_definitions(self, model: Model) -> Model:
        """A model whose kept symbols are neither drawn nor derived, and whose due noise is drawn.

        Its values are negative where any path's are, since the quickest forms of some models rule that out.
        """
        defined = [model.symbols[name] for name in self.values if isinstance(model.value(model[name]), Expr)]
        for symbol in defined:
            if self.values[symbol.name].shape[1] != np.prod(symbol.shape):
                raise ModelError(
                    f"The paths cannot keep {symbol.name}, which is sparse and has a definition."
                )
        values = {symbol: self.values[symbol.name][0].reshape(symbol.shape) for symbol in defined}
        for name, rows in self.values.items():
            if rows.shape[1] == np.prod(model.symbols[name].shape) and (rows < 0).any():
                values[model.symbols[name]] = rows.min(axis=0).reshape(model.symbols[name].shape)
        values |= {noise: replaced(noise.value, {t: as_expr(self.t)}) for noise in self.redrawn}
        return model.with_values(values) if values else model

    def moved(self, plan: Plan) -> Plan:
        """A plan from `t0`, made to begin just after all that was due at `t`."""
        program, initial = plan.program, plan.initial.copy()
        rounded = max(plan.just_after(self.t), self.t + listed_rounding(self.t, self.t0))
        initial[tables.TIME] = time = min(np.nextafter(rounded, np.inf), plan.t1)
        for flow in program.flows.values():
            initial[program.constants.places.get(flow.since, slice(0))] = time
        initial[conditions(program, len(program.rules))] = 1.0
        return replace(plan, initial=initial)

    def columns(self, plan: Plan) -> dict[Symbol, Reals]:
        """The values of those symbols that have slots in a plan, as the slots hold them."""
        model, constants = plan.model, plan.program.constants
        found = {model.symbols[name]: rows for name, rows in self.values.items()}
        found |= {count: self.counts[name] for name, count in model.counts().items() if name in self.counts}
        columns = {symbol: rows for symbol, rows in found.items() if symbol in constants.places}
        for symbol in columns.keys() & constants.patterns.keys():
            if columns[symbol].shape[1] != len(constants.patterns[symbol]):
                columns[symbol] = columns[symbol][:, constants.patterns[symbol]]
        return columns

    def rows(self, sizes: Mapping[str, int], points: range, paths: Longs | range) -> Longs:
        """Which row each of these paths takes, at each of these points of a sweep."""
        index = np.unravel_index(points, (*sizes.values(), 1))
        along = [index[[*sizes].index(dim)] for dim in self.sizes]
        earlier = np.ravel_multi_index([*along, index[-1]], (*self.sizes.values(), 1))
        if self.numbers is None:
            return np.repeat(earlier, len(paths))
        order = np.argsort(self.numbers)
        positions = order[self.numbers.searchsorted(paths, sorter=order)]
        return np.add.outer(earlier * len(order), positions).ravel()

    def completed(self, plan: Plan, points: Points, rows: Longs) -> Points:
        """The first slots of these rows, with all else that they bring."""
        slots, values = points.slots, points.values
        if self.truths is not None:
            slots = np.concatenate([slots, conditions(plan.program, len(plan.model.rules))]).astype(np.int32)
            values = np.column_stack([values, self.truths[rows]])
        pasts = [self.pasts[row] for row in rows] if self.pasts else ()
        return Points(slots, values, ~np.isnan(self.t_end[rows]), pasts)


def conditions(program: Program, rules: int) -> Indices:
    """The slots that hold whether the user's conditions are true, for the events among the first `rules`."""
    cells = np.flatnonzero(program.cells.family == Family.TRIGGER)
    runs = program.actions.later[program.cells.serves[cells]]
    return cells[(program.actions.flags[runs] & tables.SILENT == 0) & (program.rule[runs] < rules)]


def with_spent(program: Program, slots: Indices, truths: Reals, epochs: Longs) -> Reals:
    """The truths of some `conditions` by path, marked where the event has had its one run."""
    runs = program.actions.later[program.cells.serves[slots]] - program.channels.size
    return np.where(epochs[:, runs] == SPENT_EPOCH, SPENT_EPOCH, truths)


def memory_of(model: Model, has_truths: bool = True) -> str:
    """What a path's future depends on beyond its values, in the words of an error; or nothing."""
    for name, rule in model.rules.items():
        if isinstance(rule, Jump | Event) and rule.delay is not None:
            return f"the delays of {name!r} that are still waiting"
        if isinstance(rule, Event) and rule.once and len(rule.at) != 1:
            is_in_truths = has_truths and rule.condition is not None
            if not is_in_truths:
                return f"whether {name!r} has had its one run"
    return f"the past that {lags[0]!r} reads" if (lags := [*lags_in(model)]) else ""


def refuse_change(name: str, old: Any, new: Any) -> None:
    """Refuse a model that gives another value to a parameter which its paths keep."""
    if isinstance(old, Sparse) and isinstance(new, Sparse):
        old, new = (np.append(each.keys, each.values) for each in (old, new))
    is_formula = isinstance(old, Expr) or isinstance(new, Expr)
    if not (old is new or (repr(old) == repr(new) if is_formula else np.array_equal(old, new))):
        raise kept_by_paths(name)


def kept_by_paths(name: str) -> ModelError:
    return ModelError(
        f"Each path keeps its own {name}, which was drawn or assigned, so a new value would be ignored. "
        f'Leave it as it was, or set it on an sl.Ensemble, with paths["{name}"] = value.'
    )
