"""What one GPU thread does in one launch: the ordinary `run_paths`, on a Batch and a Path of its own."""

from saltus.jit.native import outline
from saltus.jit.structs import Flags, Longs, Struct
from saltus.kernels.batch import IDLE, Batch, report, run_paths
from saltus.kernels.state.codes import Status

_run_paths = outline(run_paths)


class Thread(Struct):
    batch: Batch
    go_on: int  # The thread goes on to its next path after one fails.
    rank: Longs  # The order of the paths in the result. The first one that fails gives the error.
    failed: Flags  # One flag for each path.
    reached: Longs  # For each thread, the index of its first unfinished path.


def run_thread(thread: Thread, number: int, work: int, worst: int) -> int:
    """Spend `work` on the paths whose rank is below `worst`. After FAILED, the Path still says why."""
    batch = thread.batch
    path = batch.paths[0]
    while batch.end > batch.next and thread.rank[batch.end - 1] > worst:
        batch.end -= 1
    if path.index != IDLE and thread.rank[path.index] > worst:
        path.index = IDLE
    batch.work = work
    while True:
        status = _run_paths(batch)
        if status == Status.FAILED:
            thread.failed[path.index] = 1
            report(batch, path, status)
        if status != Status.FAILED or not thread.go_on:
            thread.reached[number] = batch.next if path.index == IDLE else path.index
            return status
