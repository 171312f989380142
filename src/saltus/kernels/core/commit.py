"""Committing a jump, once a method has chosen its channel and the clock is at its time.

Every method does it here, so all count jumps, obey `max_jumps` and notify events in the same way. Only lanes,
and the many firings of one leap, add their changes in bulk.
"""

from collections.abc import Callable
from typing import Any

from saltus.jit.native import inline
from saltus.jit.structs import Indices
from saltus.kernels.core.rates import add_changes, fail
from saltus.kernels.state.codes import Fault
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import ALARM, THINNED

Changed = tuple[Indices, int, int]  # These are slots, as an array and a range in it.


@inline
def is_compound(path: Path, flags: int) -> bool:
    """Whether a channel with these flags must do more than add its changes."""
    return (flags & ~THINNED | path.stepping | path.handed_over) != 0


def committing(fire: Callable[..., Changed]) -> Callable[..., tuple[bool, Changed]]:
    """The commit of a method that adds a plain jump's changes by `fire(path, state, channel)`."""

    @inline
    def commit(path: Path, state: Any, channel: int, compound: bool) -> tuple[bool, Changed]:
        """Returns whether the method can go on without the driver, and the slots that a plain jump changed.

        A compound jump leaves its slots in `path.changed` instead, for `collect_changes`.
        """
        changed = path.changed, 0, 0
        if path.n_jumps == path.max_jumps:
            fail(path, Fault.SPENT, channel, 0.0)
        elif compound:
            path.events.perform(path, path.aggregator, channel)
        else:
            changed = fire(path, state, channel)
        if path.fault:
            return False, changed
        path.n_jumps += 1
        path.t_moved = path.t
        if not compound:
            return True, changed
        path.moved, path.horizon = 1, min(path.horizon, min(path.due, path.covered))
        return not (path.stepping or path.full or path.horizon <= path.t or path.x[ALARM]), changed

    return commit


@inline
def fire_plainly(path: Path, state: Any, channel: int) -> Changed:
    return add_changes(path, channel)


_commit = committing(fire_plainly)


@inline
def commit_jump(path: Path, channel: int, compound: bool) -> bool:
    """The commit of a method that has no `fire` of its own. Returns whether it can go on."""
    return _commit(path, path.aggregator, channel, compound)[0]
