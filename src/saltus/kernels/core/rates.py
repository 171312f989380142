"""A channel's rate, and the plain part of its firing."""

from saltus.jit.native import inline
from saltus.jit.structs import Indices, Reals
from saltus.kernels.state.codes import Fault
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import LAZY
from saltus.numerics.arithmetic.counts import MAX_COUNT

MAX_RATE = 1e290  # so that no total overflows


@inline
def fail(path: Path, fault: int, culprit: int, value: float) -> None:
    """Note the first thing that goes wrong. The driver then ends the path."""
    if not path.fault:
        path.fault, path.culprit, path.value = fault, culprit, value


@inline
def reactant_pairs(path: Path, channel: int) -> float:
    x, channels = path.x, path.channels
    return x[channels.owner[channel]] * (x[channels.partner[channel]] - channels.paired[channel])


@inline
def compute_lazy(path: Path, cell: int) -> None:
    x, inputs, family = path.x, path.cells.inputs, path.cells.family[cell]
    x[cell] = path.leaves[family](family, x, inputs.items, inputs.start[cell], path.stream)


@inline
def unchecked_rate(path: Path, channel: int) -> float:
    """A channel that lacks its reactants has rate 0, whatever its coefficient."""
    cell = path.channels.coefficient[channel]
    if path.cells.flags[cell] & LAZY:
        compute_lazy(path, cell)
    pairs = reactant_pairs(path, channel)
    return path.x[cell] * pairs if pairs else 0.0


@inline
def rate(path: Path, channel: int) -> float:
    """A rate that is negative, infinite or NaN fails the path, and counts as 0."""
    value = unchecked_rate(path, channel)
    if 0 <= value <= MAX_RATE:
        return value
    fail(path, Fault.BAD_RATE, channel, value)
    return 0.0


@inline
def add_changes(path: Path, action: int) -> tuple[Indices, int, int]:
    """Apply an action's stoichiometry. Returns the slots that it changes, as an array and a range in it."""
    changes = path.actions.changes
    first, last = changes.start[action], changes.start[action + 1]
    add_amounts(path, action, changes.items, path.actions.amounts, first, last)
    return changes.items, first, last


@inline
def add_amounts(path: Path, action: int, slots: Indices, amounts: Reals, first: int, last: int) -> None:
    """All of them, or none if a count would leave its range."""
    x, at = path.x, first
    while at < last:
        count = x[slots[at]] + amounts[at]
        if not 0 <= count <= MAX_COUNT:
            path.slot = slots[at]
            fail(path, Fault.BAD_COUNT, action, count)
            while at > first:
                at -= 1
                x[slots[at]] -= amounts[at]
            return
        x[slots[at]] = count
        at += 1
