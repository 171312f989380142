"""What an action does to the state, as in `core/actions.py` and `core/assignments.py`."""

from functools import partial
from typing import Any

import numpy as np

from saltus.codegen.jumps.draft import Draft, Guard, Reader
from saltus.codegen.jumps.state import LARGEST_COUNT, nothing
from saltus.codegen.tracer import constant, items, load, vector
from saltus.kernels.state import tables
from saltus.numerics.arithmetic import maths as m

MAX_UNBRANCHED = 4  # Up to this many cheap effects are all computed, and each lane selects its own.
# A closed form whose terms start below LARGEST_TERM is far from overflow until its exponent is MOST_GROWTH.
LARGEST_TERM, MOST_GROWTH = 1e100, 100.0


def assign(draft: Draft, action: Any) -> None:
    """Follow the plan of an action, and assign its targets."""
    model, table = draft.model, draft.program.formulas
    for i in model.growing:
        draft.require(draft(int(table.decay[i])) * (draft(int(table.since[i])) - draft("now")) < MOST_GROWTH)
    before = draft.snapshot()
    for one in model.compound:
        is_costly = len(model.compound) > MAX_UNBRANCHED or model.is_costly(
            draft.program.actions.plan.row(one)
        )
        keys = draft.program.actions.targets.row(one).tolist()
        draft.where(action == one, keys, partial(_assign, one, before), Guard.of(is_costly))


def begin_again(draft: Draft, run: int, is_due: Any) -> None:
    """Run the hidden event that restarts a closed form whose coefficients have changed."""
    targets = draft.program.actions.targets.row(run).tolist()
    draft.where(is_due, targets, partial(_assign, run, draft.snapshot()), Guard.PLAIN)


def _assign(action: int, before: Reader, draft: Draft) -> None:
    """What `actions.change` does before it adds the changes. It fails only where a check does.

    Every action reads the state from `before` any of them, so that they share what they compute.
    """
    program, actions = draft.program, draft.program.actions
    draft.old = before
    known = Draft(draft.model, before, draft.streams, draft.tables_in).follow(actions.plan.row(action))
    targets = actions.targets.row(action).tolist()
    for slot, source in zip(targets, actions.sources[actions.targets.places(action)], strict=True):
        flags = program.cells.flags[slot]
        value = draft("now") if flags & tables.SINCE else known(int(source))
        if flags & tables.SPECIES:
            draft[slot] = value + 0.0
            draft.require(value == m.rint(value), value >= 0.0, value <= LARGEST_COUNT)
        else:
            draft[slot] = value
            draft.require(value == value)
    table = program.formulas
    for i in (program.cells.serves[slot] for slot in targets if program.cells.flags[slot] & tables.CLOSED):
        terms = {int(slots[i]) for slots in (table.anchor, table.inflow, table.decay)} - {
            tables.ZERO,
            tables.ONE,
        }
        draft.require(sum(abs(draft(slot)) for slot in sorted(terms)) < LARGEST_TERM)


def add_changes(draft: Draft, chosen: list[Any]) -> None:
    """Add the stoichiometry of the action that each lane has chosen."""
    model, actions = draft.model, draft.program.actions
    amounts = np.zeros(
        (nothing(model) + 1, 2 ** max(len(model.added) - 1, 1).bit_length())
    )  # A shift finds a row.
    for each in model.actions:
        changed = np.searchsorted(model.added, actions.changes.row(each))
        amounts[each, changed] = actions.amounts[actions.changes.places(each)]
    if not model.added:
        return
    table, rows = constant(amounts.ravel()), [each * amounts.shape[1] for each in chosen]
    together = min(len(rows), 2)  # Lanes load two columns at once, and transpose them.
    for column, slot in enumerate(model.added):
        near = [load(table, row + column - column % together, together) for row in rows]
        draft[slot] = draft(slot) + vector([items(pair)[column % together] for pair in near])
        if any(-amounts[each, column] > model.reactants(each).count(slot) for each in model.actions):
            draft.require(draft(slot) >= 0.0)
