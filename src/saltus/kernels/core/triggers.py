"""Triggering the events whose conditions have turned true."""

import numpy as np

from saltus.jit.hints import keep_compact
from saltus.jit.native import outline
from saltus.kernels.core.actions import key_draws
from saltus.kernels.core.cells import follow_clamped
from saltus.kernels.core.scheduling import NO_TIMER, SPENT_EPOCH, enter_ranked
from saltus.kernels.state.codes import Family
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import SILENT, TIME

LAST_RANK = 2**63 - 1


def notice(path: Path, top: int) -> None:
    """Follow the queued cells of the top level, which are triggers and the counts of compartments."""
    keep_compact()
    x, cells, spread, epochs = path.x, path.cells, path.events.spread, path.events.epochs
    x[TIME] = path.t
    compartments = 0
    for at in range(spread.first[top], spread.first[top] + spread.waiting[top]):
        cell = spread.queue[at]
        if cells.family[cell] == Family.STAY:  # It waits until the triggers are done.
            spread.queue[spread.first[top] + compartments] = cell
            compartments += 1
            continue
        action, was = cells.serves[cell], x[cell]
        spread.queued[cell] = 0
        x[cell] = x[cells.inputs.items[cells.inputs.start[cell]]]
        run = path.actions.later[action] - path.channels.size
        if x[cell] != x[cell]:
            x[cell] = _undecided(path, cell, was) if epochs[run] != SPENT_EPOCH else was
        if x[cell] and not was:
            key_draws(path, action)
            follow_clamped(path, path.actions.plan, action)
            path.events.defer(path, action)
        elif was and not x[cell] and epochs[run] != SPENT_EPOCH:
            epochs[run] += 1
    spread.size -= spread.waiting[top] - compartments
    spread.waiting[top] = compartments
    if compartments:
        path.events.update_stays(path)


@outline
def _undecided(path: Path, trigger: int, was: float) -> float:
    """What a condition that is NaN counts as, until all else at this instant has had its turn."""
    action = path.cells.serves[trigger]
    if path.actions.flags[path.actions.later[action]] & SILENT:
        return 1.0
    path.events.timer[enter_ranked(path, action, path.t, -np.inf, LAST_RANK, False)] = NO_TIMER
    return was
