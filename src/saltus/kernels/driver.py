"""The driver: what happens next on a path, and its output.

At one instant the order is: the jump, the queued events, the output. Output only reads, and pausing keeps
the pending jump, so neither changes the path.
"""

import numpy as np

from saltus.jit.native import inline, outline
from saltus.kernels.core.output import SLOTS_PER_WORK, repeat_row, write_row
from saltus.kernels.state.codes import Fault, Status, Task
from saltus.kernels.state.path import NO_CHANNEL, Path
from saltus.kernels.state.tables import ALARM, LAST_TIME, TIME
from saltus.numerics.random.stream import seed_stream


@outline
def begin(path: Path, seed: int, number: int) -> None:
    """Put a path at its start. Its first TIME is later than its START if it carries on another run."""
    for slot in range(path.cells.size):
        path.x[slot] = path.initial[slot]
    seed_stream(path.stream, seed, number)
    path.t = path.t_moved = path.x[TIME]
    path.pending = path.n_jumps = path.fault = path.stopped = path.output.row = 0
    path.rejected = path.leaps = path.noise_steps = path.rate_evaluations = 0
    path.channel, path.carry, path.restart, path.moved = NO_CHANNEL, 0.0, 1, path.output.every_jump
    path.due = path.expiry = path.covered = np.inf
    path.finite_until = -np.inf
    path.work -= (path.cells.size + path.channels.size) // SLOTS_PER_WORK
    if path.has_events:
        path.events.serve(path, Task.OPEN)


@inline
def attend(path: Path) -> int:
    """Do everything up to the next jump. RUNNING means that the jump loop may go on to `horizon`."""
    output = path.output
    while True:
        if path.fault or path.x[ALARM]:
            if path.x[ALARM]:
                path.fault = Fault.RAISED
            elif path.has_events:
                path.events.serve(path, Task.RETRY)
            if path.fault:
                return Status.FAILED
        if path.full:
            return Status.FULL
        if path.work <= 0:
            return Status.PAUSED
        scheduled = min(path.due, path.expiry)
        if scheduled <= path.t:
            path.work -= 1
            status = path.events.serve(path, Task.NEXT)
            if status != Status.RUNNING:
                return status
            continue

        if path.moved and path.stepping and not output.every_jump:
            path.moved = 0
            return Status.STEPPED
        # The state holds from now until `change`.
        change = np.inf if path.stopped else min(path.t_next, scheduled) if path.pending else path.t
        if output.every_jump:
            path.time_next_row(path, change)
        time = output.times[output.row]
        if path.finite_until < min(change, time, path.until) < np.inf and not path.stopped:
            if path.formulas.size:
                path.review(path, min(change, time, path.until))
            else:
                path.finite_until = np.inf
        elif time <= path.t or time < change:
            reached = min(time, path.t)
            time = reached if path.stopped else max(output.meant[output.row], reached)
            if path.has_writer:
                path.write(path, path.aggregator, time)
            else:
                write_row(path, time)
                repeat_row(path, min(change, path.finite_until))
        elif path.stopped:
            return Status.STOPPED
        elif path.t >= path.until or change > path.until or change == np.inf:
            if path.noise_steps and path.until < np.inf:
                path.sde.check(path, path.until)
            return Status.FAILED if path.fault else Status.REACHED
        elif path.pending and not (path.t_next <= path.due and path.t_next <= path.covered):
            path.t = scheduled
        else:
            path.calm = min(path.until, path.covered, path.finite_until, LAST_TIME)
            path.horizon = min(path.calm, path.due, change if output.moves & output.every_jump else time)
            return Status.RUNNING


@outline
def advance(path: Path) -> int:
    """Run a path to `until`, or to the first reason for returning."""
    while True:
        status = attend(path)
        if status != Status.RUNNING:
            return status
        path.jump(path, path.aggregator)
