"""Assigning new values to the targets of an action."""

import numpy as np

from saltus.jit.hints import keep_compact
from saltus.jit.native import inline
from saltus.jit.structs import Indices, Reals
from saltus.kernels.core.cells import tell_rates, touch
from saltus.kernels.core.overflow import note_start
from saltus.kernels.core.rates import add_changes, fail
from saltus.kernels.state.codes import Fault
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import CAPTURED, CLOSED, SILENT, SINCE, SPECIES
from saltus.numerics.arithmetic.counts import is_count


def assign(path: Path, action: int) -> None:
    """A slot may be both assigned and added to, so its change is known only when it is spread."""
    keep_compact()
    changes = path.actions.changes
    for at in range(changes.start[action], changes.start[action + 1]):
        if path.actions.isolated[action]:
            tell_rates(path, changes.items[at])
        else:
            touch(path, changes.items[at])
    _store_targets(path, action)
    if not path.fault:
        add_changes(path, action)


@inline
def _store_targets(path: Path, action: int) -> None:
    targets, values = path.actions.targets, path.events.scratch
    if not path.actions.flags[action] & CAPTURED:
        gather(path, targets.start, path.actions.sources, action, values, 0)
    first, last = targets.start[action], targets.start[action + 1]
    for at in range(first, last):
        slot, value = targets.items[at], values[at - first]
        counted = path.cells.flags[slot] & SPECIES
        # A switch may hold NaN, since it may be in a branch that is not taken.
        if not (is_count(value) if counted else value == value or path.actions.flags[action] & SILENT != 0):
            path.slot = slot
            fail(path, Fault.BAD_COUNT if counted else Fault.BAD_VALUE, action, value)
            return
        if counted:
            values[at - first] = np.rint(value) + 0.0
        elif path.cells.flags[slot] & SINCE:
            values[at - first] = path.t
    for at in range(first, last):
        if not path.actions.isolated[action]:
            touch(path, targets.items[at])
        elif path.x[targets.items[at]] != values[at - first]:
            tell_rates(path, targets.items[at])
        path.x[targets.items[at]] = values[at - first]
        if path.cells.flags[targets.items[at]] & CLOSED:  # It is assigned after the rest of its closed form.
            note_start(path, path.cells.serves[targets.items[at]])
    for at in range(first, first if path.actions.isolated[action] else last - 1):
        if path.x[targets.items[at]] != values[at - first]:  # A later target is the same element.
            path.slot = targets.items[at]
            fail(path, Fault.BAD_VALUE, action, values[at - first])
            for undone in range(first, last):
                path.x[targets.items[undone]] = path.events.spread.before[targets.items[undone]]
            return


@inline
def gather(path: Path, start: Indices, slots: Indices, action: int, values: Reals, offset: int) -> None:
    for at in range(start[action], start[action + 1]):
        values[offset + at - start[action]] = path.x[slots[at]]
