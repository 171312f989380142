"""What an ordinary step does to its Path, beyond changing its state. Each lane does this alone."""

from typing import Any

from saltus.codegen.jumps.lane import Reader
from saltus.codegen.jumps.ordinary import Ordinary
from saltus.codegen.jumps.state import limit, moving, nothing, read
from saltus.codegen.tracer import block, branch, call, forever, when
from saltus.kernels.events.queue import drop_first, postpone
from saltus.kernels.state.path import Path

MAX_COLUMNS = 64  # Wider rows are left to the driver, for which they are no longer the lesser cost.


def write_rows(model: Ordinary, path: Path, old: Reader, now: Any) -> Any:
    """Write the output that is due before a step, if it is only slots. Returns the new "horizon"."""
    slots, output = model.program.output_slots.tolist(), path.output
    if len(slots) <= MAX_COLUMNS and not len(model.program.output_plan.items):
        with block() as leave:
            leave(~(now < limit(model, path)) | (path.has_writer != 0))
            for _ in forever():
                row = output.row
                leave(output.times[row] >= now)
                for column, slot in enumerate(slots):
                    value = old(slot) if slot in moving(model) else path.x[slot]
                    output.values[output.offset + row * len(slots) + column] = value
                output.row = row + 1
    return read(model, path, "horizon")


def follow_queue(model: Ordinary, path: Path, old: Reader, new: Any) -> None:
    """Finish one path's step: take an arrival off the event queue, or put a delayed jump's there."""
    for has_arrived in branch(old("due") < old("next")):
        if not has_arrived:
            call(postpone, path, old("channel"), new["now"], new["delay"])
            continue
        call(drop_first, path)
        for _ in when(path.due <= new["now"], likely=False):  # What else is due now goes before the draw.
            new["channel"], new["next"], new["carry"] = nothing(model), new["now"], 0.0
            new["first"], new["second"] = old("first"), old("second")
    new["due"], new["arrival"] = read(model, path, "due"), read(model, path, "arrival")
