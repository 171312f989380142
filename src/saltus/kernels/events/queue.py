"""Running the first action that waits in the event queue, or in a delay line."""

from saltus.jit.native import inline
from saltus.kernels.core.actions import add_and_announce
from saltus.kernels.core.cells import discard_jump
from saltus.kernels.core.commit import commit_jump
from saltus.kernels.core.lines import first_line, note_due
from saltus.kernels.core.scheduling import NO_TIMER, SPENT_EPOCH, is_spent
from saltus.kernels.state.codes import Status
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import (
    CALLS_BACK,
    CARRIES,
    ENDS_STAY,
    FLEETING,
    ONCE,
    RANKED,
    SILENT,
    TRIGGERS,
)
from saltus.numerics.containers import NO_ITEM, delay_line
from saltus.numerics.containers.priority_queue import pop


def first_action(path: Path) -> int:
    """It is meaningless if nothing is waiting."""
    line, events = first_line(path), path.events
    return events.action[events.queue.first] if line == NO_ITEM else events.lines[line].action


@inline
def _take_first(path: Path) -> tuple[int, int]:
    """The next action, and its entry of the queue or NO_ITEM."""
    events, line = path.events, first_line(path)
    if line != NO_ITEM:
        delay_line.pop(events.lines[line])
        discard_jump(path)  # Generated code draws again after any arrival, even if no rate has changed.
        return events.lines[line].action, NO_ITEM
    if path.actions.flags[events.action[events.queue.first]] & RANKED:
        events.rank(path)
    entry = events.queue.first
    pop(events.queue)
    return events.action[entry], entry


def run_first(path: Path) -> int:
    """Returns a Status."""
    events = path.events
    action, entry = _take_first(path)
    note_due(path)
    flags, run = path.actions.flags[action], action - path.channels.size
    timer = events.timer[entry] if flags & TRIGGERS else NO_TIMER
    if flags & FLEETING:
        if events.epoch[entry] != events.epochs[run]:
            return Status.RUNNING
        if flags & ONCE:
            events.epochs[run] = SPENT_EPOCH
    if flags & CARRIES:
        for at in range(events.width):
            events.scratch[at] = events.payload[entry * events.width + at]
    if flags & ENDS_STAY:
        events.end_stay(path, action, entry)
        return Status.RUNNING
    if action < path.channels.size:  # It is a jump whose rate was integrated.
        commit_jump(path, action, True)
        return Status.RUNNING
    if flags or not path.actions.isolated[action]:
        path.events.perform(path, path.aggregator, action)
    else:  # It only adds its changes, as most arrivals do.
        add_and_announce(path, action)
    if timer != NO_TIMER and not is_spent(path, action):
        events.schedule_tick(path, timer)
    if flags & CALLS_BACK:
        path.culprit = action
        return Status.CALLING
    if not flags & (TRIGGERS | SILENT):
        path.moved, path.t_moved = 1, path.t
    return Status.RUNNING
