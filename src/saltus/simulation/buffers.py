"""Growing a path's buffers when a kernel finds one FULL, and saying so when memory runs out."""

import threading

import numpy as np

from saltus.kernels.ssa import hawkes
from saltus.kernels.state import tables
from saltus.kernels.state.codes import Fault
from saltus.kernels.state.path import Path
from saltus.lowering.program import Program
from saltus.simulation.memory import doubled, free_memory, gigabytes, require_room
from saltus.simulation.parts import PARTS, parts_of
from saltus.simulation.parts.contract import Buffer
from saltus.simulation.stall import busiest, say

NOTICEABLE = 2**28  # bytes, at which a buffer that will outgrow the memory is announced
SAMPLED = 1000  # entries, to find the rule that fills a buffer

_growing = threading.Lock()  # so that two threads do not count on the same free memory


def make_room(path: Path, program: Program) -> None:
    """Link what the path has asked for, and grow the buffers that are full. If one cannot, the path fails."""
    path.full = 0
    parts = parts_of(path, program)
    for part in parts:
        part.link(path, program)
    for buffer in (*_OWN_BUFFERS, *(buffer for part in parts for buffer in part.buffers)):
        try:
            with _growing:
                size = buffer.grow(path)
        except MemoryError as error:
            # It stays FULL, so that a later path which takes over these buffers asks again.
            path.fault, path.slot, path.full = Fault.SPENT, _BUFFERS.index(buffer), 1
            path.value, path.limit = getattr(error, "size", np.inf), free_memory()
            return
        if size >= NOTICEABLE and size / 2 < NOTICEABLE:
            _forewarn(path, program, buffer, size)


def explain(program: Program, path: Path) -> tuple[str, str]:
    """For a path that has SPENT the memory: what ran out of it, and what follows the time."""
    buffer = _BUFFERS[path.slot]
    needed = f"{gigabytes(path.value)} more" if path.value < np.inf else "more"
    return f"Memory ran out for {buffer.holds}", (
        f": it needs {needed}, and {gigabytes(path.limit)} are free.{_blame(path, program, buffer)} "
        f"{buffer.remedy}"
    )


def _forewarn(path: Path, program: Program, buffer: Buffer, size: int) -> None:
    start, free = path.x[tables.START], free_memory()
    if size / 2 * (path.until - start) > (size + free) * (path.t - start):
        say(
            f"by t={path.t:.6g}, {buffer.holds} has taken {gigabytes(size)}. At this pace the "
            f"{gigabytes(free)} that are free will not last.{_blame(path, program, buffer)} {buffer.remedy}"
        )


def _blame(path: Path, program: Program, buffer: Buffer) -> str:
    if buffer.actions is None or not len(actions := buffer.actions(path)):
        return ""
    sample = actions[:: len(actions) // SAMPLED + 1].astype(int)
    return f" Most of it is for {busiest(program, sample.tolist())}."


def _grow_pool(path: Path) -> int:
    if not (isinstance(state := path.aggregator, hawkes.Branching) and state.size == state.room):
        return 0
    require_room(2 * state.pool.nbytes)
    state.pool, state.room = doubled(state.pool), 2 * state.room
    return state.pool.nbytes


def _grow_output(path: Path) -> int:
    output = path.output
    if not (output.every_jump and output.row + 3 > output.rows):
        return 0
    size = 2 * (output.times.nbytes + output.values.nbytes)
    require_room(2 * size)  # the result is a copy
    output.times, output.values = doubled(output.times), doubled(output.values)
    output.rows *= 2
    return size


_OWN_BUFFERS = (
    Buffer(
        _grow_pool,
        "the pool of offspring that are yet to fire",
        "It grows without end if a jump has over one on average: lower the kicks, or shorten the span.",
    ),
    Buffer(_grow_output, 'the output of t_eval="jumps"', "List the times in t_eval, or save less."),
)
_BUFFERS = (*_OWN_BUFFERS, *(buffer for part in PARTS for buffer in part.buffers))
