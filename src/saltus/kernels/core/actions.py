"""Performing an action: its effect, its record, and whatever it puts in the event queue.

What only some models do is called by address, so that the others need not wait for it to be compiled.
"""

from typing import Any

from saltus.jit.native import inline, outline
from saltus.kernels.core.cells import announce, follow_clamped, propagate, tell_rates
from saltus.kernels.core.rates import add_changes, fail
from saltus.kernels.core.scheduling import is_spent
from saltus.kernels.state.codes import Fault
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import CAPTURED, CARRIES, DEFERS, RECORDED, STOPS, TIME, TRIGGERS
from saltus.numerics.arithmetic.maths import UNDECIDED


@outline
def perform(path: Path, aggregator: Any, action: int) -> None:
    """Carry out an action now. The values that it `carried` in the queue are in `events.scratch`.

    The aggregator's state is passed for the sake of a method that replaces this kernel.
    """
    if path.actions.flags[action] & TRIGGERS and path.actions.window[action]:
        _require_decided(path, action)
    else:
        key_draws(path, action)
        change(path, action)
        conclude(path, action)


@inline
def key_draws(path: Path, action: int) -> None:
    if path.events.has_keyed_draws:
        path.events.key_draws(path, path.aggregator, action)


@inline
def change(path: Path, action: int) -> None:
    """The first half of `perform`, which reads only the old state."""
    actions = path.actions
    flags = actions.flags[action]
    path.x[TIME] = path.t
    if flags & RECORDED:
        path.events.observe(path, action, 0)
    if flags & CARRIES and not flags & CAPTURED:
        first = actions.carried.start[action]
        for at in range(first, actions.carried.start[action + 1]):
            path.x[actions.carried.items[at]] = path.events.scratch[at - first]
    follow_clamped(path, actions.plan, action)
    if flags & DEFERS:
        path.events.defer(path, action)
    if actions.targets.start[action] < actions.targets.start[action + 1]:
        path.events.assign(path, action)
    elif not path.fault:
        add_and_announce(path, action)


@inline
def add_and_announce(path: Path, action: int) -> None:
    """For an action that assigns nothing. Call `settle` afterwards, unless it is isolated."""
    slots, first, last = add_changes(path, action)
    for at in range(first, first if path.fault else last):
        if path.actions.isolated[action]:
            tell_rates(path, slots[at])
        else:
            announce(path, slots[at], path.actions.amounts[at])


@inline
def conclude(path: Path, action: int) -> None:
    """The second half, which reads only the new state."""
    flags = path.actions.flags[action]
    if path.fault:
        return
    settle(path)
    if flags & RECORDED:
        path.events.observe(path, action, 1)
    if flags & STOPS:
        path.stopped = 1


@inline
def settle(path: Path) -> None:
    """Spread the changes, and trigger the events whose conditions have turned true."""
    if path.events.spread.size:
        propagate(path)
        top = path.cells.levels - 1
        if path.events.spread.waiting[top]:
            path.events.notice(path, top)


@outline
def _require_decided(path: Path, action: int) -> None:
    """A condition's trigger is queued only if the condition was NaN. Fail if it still is."""
    truth = path.x[path.actions.window[action]]  # A trigger's `window` is the slot of its condition.
    if truth != truth and not (is_spent(path, action) or path.stopped):
        fail(path, Fault.BAD_VALUE, action, UNDECIDED)
