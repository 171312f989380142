"""The tables and the generated leaf that let a small network run in lanes."""

import copy
from collections.abc import Callable, Iterator

import numpy as np

from saltus.codegen.source import compiled
from saltus.jit.structs import Reals
from saltus.kernels import lanes
from saltus.kernels.core.rates import MAX_RATE
from saltus.kernels.lanes import LANES, Lanes
from saltus.kernels.state import tables
from saltus.kernels.state.path import Path
from saltus.lowering.derived import per_program
from saltus.lowering.graph.formulas import statements
from saltus.lowering.graph.timing import Timing
from saltus.lowering.program import Program

MAX_CHANNELS = 48
MAX_STEPS = 120  # in all the rates' formulas; each step adds milliseconds of compilation
MAX_COUNTED = 8  # up to this many cumulative rates are compared one by one; more are bisected first
MAX_CHANGE = 1000  # lanes do not check counts against their upper limit, which is then 10¹² jumps away
OBSTACLES = {
    tables.DEFERS: "is delayed",
    tables.THINNED: "has a rate that varies between jumps",
    tables.RECORDED: "is recorded",
    tables.COMPOUND: "does more than add to counts, or changes what a shared sum or a condition reads",
}


def fits_lanes(program: Program, initial: Reals) -> bool:
    return not obstacle_to_lanes(program, initial)


def obstacle_to_lanes(program: Program, initial: Reals) -> str:
    """Why a model cannot run in lanes, or "" if it can."""
    channels, cells = program.channels, program.cells
    if not 0 < channels.size <= MAX_CHANNELS:
        return f"lanes hold 1 to {MAX_CHANNELS} channels"
    flags = program.actions.flags[: channels.size]
    if flags.any():
        channel = int(np.argmax(flags != 0))
        reasons = (reason for flag, reason in OBSTACLES.items() if flags[channel] & flag)
        return f"{program.describe(channel)} {next(reasons, 'does more than add to counts')}"
    lazy = channels.coefficient[cells.flags[channels.coefficient] & tables.LAZY > 0]
    steps = [step.op for cell in lazy for step in program.families[cells.family[cell]]]
    if "table" in steps or len(steps) - steps.count("input") > MAX_STEPS:
        return f"the rates read a table, or take more than {MAX_STEPS} operations"
    constants = initial[channels.coefficient[program.timing[channels.coefficient] == Timing.STATIC]]
    in_range = (
        ((constants >= 0) & (constants <= MAX_RATE)).all()
        and np.abs(program.actions.amounts).max(initial=0) <= MAX_CHANGE
        and initial[cells.flags & tables.SPECIES > 0].max(initial=0) < 2.0**52
    )
    return "" if in_range else "a rate constant, a count or a jump's size is outside the range of lanes"


def build_lanes(program: Program, paths: list[Path]) -> Lanes:
    """A lane for each of these paths. A path enters its lane only after the driver has seen it."""
    shared = shared_lanes(program)
    state = copy.copy(shared)
    state.choose, state.live = shared.choose, len(paths)
    state.channel, state.streams = np.zeros(LANES, np.int64), [path.stream for path in paths]
    state.block = np.zeros(lanes.SLOTS + LANES * state.n_slots)
    state.block[lanes.PATH : lanes.PATH + LANES] = range(LANES)
    state.block[lanes.JUMPS : lanes.JUMPS + LANES] = np.nan
    for lane in range(LANES):
        lanes.vacate(state, lane)
    return state


def evict(state: Lanes, path: int) -> None:
    """Send the lane that holds a batch's path to the driver."""
    lanes.vacate(state, state.block[lanes.PATH : lanes.PATH + LANES].tolist().index(path))


@per_program
def shared_lanes(program: Program) -> Lanes:
    """The leaf and the tables, without a block."""
    channels, changes = program.channels, program.actions.changes
    row = {
        slot: lanes.SLOTS + LANES * at
        for at, slot in enumerate(dict.fromkeys(changes.items[: changes.start[channels.size]].tolist()))
    }
    n_moving = len(row)

    def read(slot: int) -> str:
        return f"block[{row.setdefault(int(slot), lanes.SLOTS + LANES * len(row))} + lane]"

    body = ["for lane in range(live):", *("    " + line for line in _statements(program, read))]
    width = int(changes.lengths()[: channels.size].max())
    rows, amounts = np.full((channels.size + 1, width), lanes.AWAY), np.zeros((channels.size + 1, width))
    for channel in range(channels.size):
        span = range(changes.start[channel], changes.start[channel + 1])
        rows[channel, : len(span)] = [row[slot] for slot in changes.row(channel)]
        amounts[channel, : len(span)] = program.actions.amounts[span]
    return Lanes(
        choose=compiled("(block: Reals, channel: Longs, live: int) -> None", body),
        slots=list(row),
        n_slots=len(row),
        n_moving=n_moving,
        rows=rows.ravel(),
        amounts=amounts.ravel(),
        width=width,
    )


def _statements(program: Program, read: Callable[[int], str]) -> Iterator[str]:
    """The arithmetic of `direct.draw` and `loop.schedule`, for one lane."""
    channels, checks = program.channels, []
    for channel in range(channels.size):
        yield from _rate(program, channel, read)
        if program.timing[channels.coefficient[channel]] != Timing.STATIC:
            checks.append(f" & (r{channel} >= 0)")
        first = channel - channel % 2
        step = " + ".join(f"r{at}" for at in range(first, channel + 1))
        yield f"c{channel} = c{first - 1} + ({step})" if first else f"c{channel} = {step}"
    total = f"c{channels.size - 1}"
    yield f"threshold = block[{lanes.CHOICE} + lane] * {total}"
    yield from _search([f"c{channel}" for channel in range(channels.size - 1)])
    yield f"now = block[{lanes.NEXT} + lane]"
    yield f"wait = block[{lanes.WAIT} + lane] / abs({total}) + block[{lanes.CARRY} + lane]"
    yield f"block[{lanes.NOW} + lane] = now"
    yield f"valid = ({total} <= {MAX_RATE})" + "".join(checks)
    yield f"block[{lanes.NEXT} + lane] = m.where(valid, now + wait, np.nan)"
    yield f"block[{lanes.CARRY} + lane] = wait - (now + wait - now)"
    yield f"block[{lanes.JUMPS} + lane] += 1.0"


def _rate(program: Program, channel: int, read: Callable[[int], str]) -> Iterator[str]:
    """The arithmetic of `rates.unchecked_rate`, into r{channel}."""
    channels, cells = program.channels, program.cells
    cell, owner, partner = channels.coefficient[channel], channels.owner[channel], channels.partner[channel]
    if cells.flags[cell] & tables.LAZY:
        shape = program.families[cells.family[cell]]
        inputs = [read(slot) for slot in cells.inputs.row(cell)]
        yield from statements(shape, inputs.__getitem__, f"k{channel}_")
        k = f"k{channel}_{len(shape) - 1}"
    else:
        k = read(cell)
    if channels.paired[channel]:
        pairs = f"{read(owner)} * ({read(partner)} - 1.0)"
    else:
        pairs = " * ".join(read(slot) for slot in (owner, partner) if slot != tables.ONE)
    yield f"r{channel} = {k} * ({pairs})" if pairs else f"r{channel} = {k}"
    if pairs and program.timing[cell] != Timing.STATIC:
        yield f"r{channel} = m.where({pairs} != 0, r{channel}, 0.0)"


def _search(sums: list[str]) -> Iterator[str]:
    """The chosen channel is the number of sums that the threshold has passed."""
    terms: list[str] = []
    while len(sums) > MAX_COUNTED:
        half, far = len(sums) // 2, f"far{len(terms)}"
        yield f"{far} = {sums[half]} <= threshold"
        terms.append(f"{len(sums) - half} * {far}")
        for at in range(half):
            yield f"{far}_{at} = m.where({far}, {sums[at - half]}, {sums[at]})"
        sums = [f"{far}_{at}" for at in range(half)]
    yield "channel[lane] = " + " + ".join(["0", *terms, *(f"({name} <= threshold)" for name in sums)])
