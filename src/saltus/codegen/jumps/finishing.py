"""What an ordinary step does to its Path, beyond changing its state. Each lane does this alone."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from saltus.codegen.jumps.draft import Reader, cell_value, overlaid
from saltus.codegen.jumps.ordinary import Ordinary
from saltus.codegen.jumps.state import WORDS, WORDS_BEFORE, first_arrival, limit, moving, nothing, read
from saltus.codegen.tracer import block, branch, call, cases, forever, select, when
from saltus.kernels.core.log import LOG_HEAD
from saltus.kernels.core.scheduling import postpone
from saltus.kernels.events.stays import follow_action
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import TIME
from saltus.numerics.arithmetic import maths as m
from saltus.numerics.arithmetic.maths import UNDECIDED
from saltus.numerics.containers.delay_line import advance, append, may_advance, places, pop


def write_rows(model: Ordinary, path: Path, old: Reader, now: Any) -> Any:
    """Write the output that is due before a step, as `output.write_row` does. Returns the new "horizon"."""
    program, output = model.program, path.output
    slots = program.output_slots.tolist()
    for _ in when(model.writes_output and (now < limit(model, path)) & (path.has_writer == 0)):
        with block() as leave:
            for _ in forever():
                row = output.row
                leave(output.times[row] >= now)
                known = {TIME: m.maximum(output.meant[row], m.minimum(output.times[row], old("now")))}
                value = overlaid(known, partial(_slot, model, path, old))
                for cell in program.output_plan.items.tolist():
                    known[cell] = cell_value(program, cell, value, path.x)
                    leave(~(known[cell] > UNDECIDED))
                for column, slot in enumerate(slots):
                    output.values[output.offset + row * len(slots) + column] = value(slot)
                output.row = row + 1
    return read(model, path, "horizon")


def _slot(model: Ordinary, path: Path, old: Reader, slot: Any) -> Any:
    return old(slot) if slot in moving(model) else path.x[slot]


def finishers(model: Ordinary) -> dict[Callable[..., None], list[int]]:
    """The functions that update the delay lines or the record, each with the actions that need it."""
    needed = (
        (_arrived, model.arrivals),
        (_joined, list(model.joining)),
        (_relisted, model.relisting),
        (_recorded, model.recorded),
    )
    return {finish: actions for finish, actions in needed if actions}


def _arrived(model: Ordinary, path: Path, old: Reader, new: Any) -> None:
    """Take an arrival out of its line. If more is due at that time, it goes before the draw."""
    line = path.events.lines[path.events.line_of[old("arrival")] if len(model.lines) > 1 else 0]
    for is_usual in branch(may_advance(line), likely=True):
        advance(line) if is_usual else call(pop, line)
    new["due"], new["arrival"] = due, _ = first_arrival(model, path)
    for _ in when(due <= new["now"], likely=False):
        new["channel"], new["next"], new["carry"] = nothing(model), new["now"], 0.0
        for word, before in zip(WORDS, WORDS_BEFORE, strict=True):
            new[word] = new[before] if model.draws_on_arrival else old(word)


def _joined(model: Ordinary, path: Path, old: Reader, new: Any) -> None:
    """Put the end of a delay or a stay in its line."""
    number, time = new["line"] if len(model.lines) > 1 else 0, new["now"] + new["delay"]
    line = path.events.lines[number]
    for is_usual in branch((time >= line.limit) & (time < path.t1) & (places(line) + 1 < line.mask), True):
        if is_usual:
            append(line, time)
        else:
            call(postpone, path, number, new["now"], time)
    # Only this line can have come first. Of two that are due together, the lower action does.
    due, arrival = new["due"], new["arrival"]
    if len(model.lines) > 1:
        wins = (line.first < due) | ((line.first == due) & (line.action < arrival))
        new["arrival"] = select(wins, line.action, arrival)
    new["due"] = select(path.full != 0, np.nan, m.minimum(due, line.first))


def _relisted(model: Ordinary, path: Path, old: Reader, new: Any) -> None:
    """Draw the stays of the individuals that have entered, and withdraw those of any that have left."""
    for slot in sorted(model.compartments.keys() & {*model.written}):
        path.x[slot] = new[slot]
    path.stream.first, path.stream.second = new["first"], new["second"]
    call(follow_action, path, select(new["now"] == old("due"), old("arrival"), old("channel")), new["now"])
    new["first"], new["second"] = path.stream.first, path.stream.second
    new["due"], new["arrival"] = first_arrival(model, path)
    for _ in when(path.fault != 0, likely=False):  # The kernels do not count a jump that fails.
        new["jumps"] = old("jumps")


def _recorded(model: Ordinary, path: Path, old: Reader, new: Any) -> None:
    """Add a row to the log, as `actions.observe` does. The state's "most" has kept room for it."""
    log, channel = path.events.log, old("channel")
    row, log.row = log.row * log.width, log.row + 1
    log.values[row], log.values[row + 1], log.values[row + 2] = 1.0 * path.index, new["now"], 1.0 * channel
    observed = model.program.actions.observed
    for each in cases(channel, [each for each in model.recorded if len(observed.row(each))]):
        for at, slot in enumerate(observed.row(each).tolist()):
            for after, state in enumerate((old, new.__getitem__)):
                value = new["now"] if slot == TIME else _slot(model, path, state, slot)
                log.values[row + (LOG_HEAD + 2 * at + after)] = value
