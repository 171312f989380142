"""The table of a model's tapes."""

from math import comb
from typing import Any, NamedTuple

import numpy as np

from saltus.jit.structs import Indices, Longs
from saltus.kernels.core.tapes import STEPS
from saltus.kernels.state.codes import RECALLED, Family
from saltus.kernels.state.dde import Tapes
from saltus.kernels.state.tables import Equations
from saltus.lowering.graph.dependencies import Wiring
from saltus.lowering.graph.flows import Flow
from saltus.lowering.graph.layout import Layout
from saltus.model.symbols import Symbol
from saltus.numerics.containers.lists import Lists

MAX_STOPS, MAX_LEVEL = 200, 16  # that one break may lead to


class Records(NamedTuple):
    """Consecutive RECORD cells."""

    names: list[tuple[Any, str]]  # for what they keep, in the model's terms
    positions: Longs
    first: int


def pack_tapes(wiring: Wiring, serves: Indices, equations: Equations) -> Tapes | None:
    """None if nothing is lagged. Gives each RECORD cell its tape, in `serves`."""
    records, was, eras, pasts = (np.flatnonzero(wiring.family == family) for family in RECALLED)
    if not len(records) + len(pasts):
        return None

    def inputs(cells: Any, position: int) -> Indices:
        return wiring.inputs.items[wiring.inputs.start[cells] + position]

    size = len(records) + 1
    serves[records] = np.arange(1, size)
    tape = np.concatenate([serves[inputs(was, 0)], np.full(len(eras), STEPS)])
    lagged = np.unique(serves[inputs(pasts, 0)])
    held = pasts[wiring.family[inputs(pasts, 2)] == Family.GIVEN]
    delays, read = np.unique([inputs(held, 1), serves[inputs(held, 0)]], axis=1)
    residuals = equations.derivative[equations.mass == 0]
    constrained = np.intersect1d(pasts, wiring.plan(residuals).items)
    return Tapes(
        size=size,
        limits=Lists.grouping(tape, inputs(np.concatenate([was, eras]), 2), size),
        columns=len(lagged),
        equation=lagged,
        column=np.searchsorted(lagged, np.arange(equations.size)),
        delays=delays,
        read=read,
        n_delays=len(delays),
        deepest=_deepest(len(np.unique(delays))),
        neutral=not equations.mass[serves[inputs(constrained, 0)]].all(),
    )


def _deepest(delays: int) -> int:
    """A break returns at every sum of the delays. If those are many, error control finds the smooth ones."""
    return max(
        level for level in range(MAX_LEVEL) if not level or comb(delays + level + 1, delays) <= MAX_STOPS
    )


def name_records(layout: Layout, flows: dict[Symbol, Flow]) -> list[Records]:
    """A symbol goes by its name, and a count by its rule's number. A closed form has four quantities."""
    if not layout.records:
        return []
    model, prepared = layout.dynamics.model, layout.dynamics.prepared
    names: dict[Any, list[tuple[Any, str]]] = {
        s: [(name, "value")] for name, s in model.symbols.items() if s not in flows
    }
    names |= {rule.count: [(at, "count")] for at, rule in enumerate(model.rules.values()) if rule.is_counted}
    for variable, flow in flows.items():
        if flow.value.op == "relax":
            for part, role in zip(
                (*flow.value.args[:3], flow.since), ("anchor", "a", "b", "since"), strict=True
            ):
                for form in {part, prepared(part)}:
                    names.setdefault(form, []).append((variable.name, role))
    return [Records(names[recorded], positions, first) for recorded, positions, first in layout.records]
