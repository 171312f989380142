"""The direct method on up to 16 paths at once, for small networks.

A generated leaf finds every lane's rates, wait and channel in one loop without branches, which
vectorises. Scalar passes then fire each lane's jump and draw its random numbers. Anything else goes to
the lane's own Path and the ordinary driver, and the arithmetic is the same, so a path is the same bit
for bit in a lane or alone.
"""

from collections.abc import Callable

import numpy as np

from saltus.jit.native import inline, outline
from saltus.jit.structs import Indices, Longs, Reals, Struct
from saltus.kernels.batch import IDLE, Batch, report, start_next
from saltus.kernels.core.cells import collect_changes
from saltus.kernels.driver import attend
from saltus.kernels.state.codes import Status
from saltus.kernels.state.path import Path
from saltus.numerics.random.stream import Stream, exponential, uniform

LANES = 16
# Rows of the block, each with a value for every lane. A row for each of `Lanes.slots` follows them.
NOW, NEXT, CARRY, HORIZON, WAIT, CHOICE, JUMPS, PATH, AWAY, SLOTS = (LANES * row for row in range(10))


class Lanes(Struct):
    """A lane that is AWAY has its state in its Path, not in the block."""

    block: Reals
    channel: Longs  # Each lane has drawn this channel.
    streams: list[Stream]
    choose: Callable[[Reals, Longs, int], None]
    slots: Indices  # Jumps change the first `n_moving` of these slots, and rates read the rest.
    n_slots: int
    n_moving: int
    # Each channel's changes, padded to `width` so that the loop over them is predictable. One more
    # channel changes nothing: firing it makes a lane draw its first jump.
    rows: Indices
    amounts: Reals
    width: int
    live: int  # This many lanes are in use, and they are always the first ones.
    turn: int  # The scalar pass has reached this lane.


def run_lanes(batch: Batch, lanes: Lanes) -> int:
    """Run paths side by side, until one needs Python or the batch is DRAINED."""
    block, lane, live = lanes.block, lanes.turn, lanes.live
    most = float(batch.paths[0].max_jumps)
    while live:
        while lane < live:
            if (
                block[NEXT + lane] <= block[HORIZON + lane]
                and block[JUMPS + lane] < most
                and _fire(lanes, lane)
            ):
                lane += 1
            else:
                status = _serve(batch, lanes, lane)
                lanes.turn, live = lane, lanes.live
                if status != Status.RUNNING:
                    return status
        for lane in range(live):
            block[WAIT + lane] = exponential(lanes.streams[lane])
            block[CHOICE + lane] = uniform(lanes.streams[lane])
        lanes.choose(block, lanes.channel, live)
        lanes.turn = lane = 0
        batch.work -= live
        if batch.work <= 0:
            return Status.PAUSED
    return Status.DRAINED


@inline
def _fire(lanes: Lanes, lane: int) -> bool:
    """Add the chosen channel's changes, unless a count would go negative."""
    block, rows, amounts = lanes.block, lanes.rows, lanes.amounts
    at = first = lanes.channel[lane] * lanes.width
    while at < first + lanes.width:
        count = block[rows[at] + lane] + amounts[at]
        if count < 0:
            while at > first:
                at -= 1
                block[rows[at] + lane] -= amounts[at]
            return False
        block[rows[at] + lane] = count
        at += 1
    return True


@outline
def _serve(batch: Batch, lanes: Lanes, lane: int) -> int:
    """Hand a lane to the driver, and go on with its path or the next one."""
    block = lanes.block
    batch.caller = int(block[PATH + lane])
    path = batch.paths[batch.caller]
    path.work = batch.work
    if not block[AWAY + lane]:
        _unload(lanes, lane, path)
    while True:
        if path.index == IDLE:
            if batch.next == batch.end:
                return _retire(lanes, lane) if batch.last else Status.DRAINED
            start_next(batch, path)
        status = attend(path)
        batch.work = path.work
        if status == Status.RUNNING:
            _load(lanes, lane, path)
        if status != Status.REACHED and status != Status.STOPPED:
            return status
        report(batch, path, status)


@inline
def vacate(lanes: Lanes, lane: int) -> None:
    """Send a lane to the driver at its next turn."""
    lanes.block[AWAY + lane], lanes.block[HORIZON + lane] = 1.0, np.nan


@inline
def _unload(lanes: Lanes, lane: int, path: Path) -> None:
    block = lanes.block
    for row in range(lanes.n_moving):
        path.x[lanes.slots[row]] = block[SLOTS + LANES * row + lane]
    if block[JUMPS + lane] > path.n_jumps:
        path.t = path.t_moved = block[NOW + lane]
        path.n_jumps = int(block[JUMPS + lane])
    path.t_next, path.carry = block[NEXT + lane], block[CARRY + lane]
    path.channel, path.pending = lanes.channel[lane], path.t_next == path.t_next
    vacate(lanes, lane)
    if not path.t_next > path.horizon:  # A rate or a jump is invalid, and the scalar loop says which.
        path.work = 1
        path.jump(path, path.aggregator)


@inline
def _load(lanes: Lanes, lane: int, path: Path) -> None:
    block = lanes.block
    block[AWAY + lane], block[HORIZON + lane] = 0.0, path.horizon
    in_step = path.pending and block[JUMPS + lane] == path.n_jumps
    if path.has_events or not in_step:
        for row in range(lanes.n_slots):
            block[SLOTS + LANES * row + lane] = path.x[lanes.slots[row]]
    if not path.pending:
        block[NEXT + lane], block[CARRY + lane] = path.t, path.carry
        lanes.channel[lane], block[JUMPS + lane] = path.channels.size, path.n_jumps - 1
        collect_changes(path)
    elif not in_step:  # The path was begun outside the lanes.
        block[NEXT + lane], block[CARRY + lane] = path.t_next, path.carry
        lanes.channel[lane], block[JUMPS + lane] = path.channel, path.n_jumps


@inline
def _retire(lanes: Lanes, lane: int) -> int:
    lanes.live -= 1
    lanes.channel[lane], lanes.streams[lane] = lanes.channel[lanes.live], lanes.streams[lanes.live]
    for row in range(lane, SLOTS + LANES * lanes.n_slots, LANES):
        lanes.block[row] = lanes.block[row - lane + lanes.live]
    return Status.RUNNING
