"""The numbers that a step reads and writes, and their places in a Path.

A number's key is a slot, a name, or a name with a window. The state always has a pending action, at the time
"next". Where the path has none, that is an action that changes nothing, at the present time.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from saltus.codegen.jumps.ordinary import Ordinary
from saltus.codegen.tracer import converted, select, when
from saltus.kernels.core.rates import MAX_RATE
from saltus.kernels.events.queue import first_action
from saltus.kernels.state import tables
from saltus.kernels.state.path import NO_CHANNEL, Path
from saltus.numerics.arithmetic import maths as m

Key = int | str | tuple[str, int]

WORDS = "first", "second"  # of the random stream
KINDS: dict[Key, type] = {"channel": int, "arrival": int, "jumps": int, "most": int}
KINDS |= dict.fromkeys(WORDS, np.uint64)  # All other numbers are floats.
LARGEST_COUNT = 2.0**52


def nothing(model: Ordinary) -> int:
    """The action that changes nothing."""
    return int(model.program.actions.size)


def moving(model: Ordinary) -> list[Key]:
    """The keys of what steps change."""
    slots = [slot for slot in (*model.written, *model.derived) if slot not in model.watched]
    strains = [("strain", window) for window in model.envelopes]
    queue = ["due", "arrival"] if model.delayed else []
    return ["now", "next", "carry", "channel", "jumps", *WORDS, *slots, *strains, *queue]


def read(model: Ordinary, path: Path, key: Key) -> Any:
    match key:
        case int():
            return path.x[key]
        case ("end", window):
            return path.bounds.heap.keys[path.bounds.heap.place[window]]
        case (name, window):
            return getattr(path.bounds, name)[window]
        case "now":
            return path.t
        case "next":
            return select(path.pending != 0, path.t_next, path.t)
        case "channel":
            return select(path.pending != 0, path.channel, nothing(model))
        case "jumps":
            return path.n_jumps
        case "first" | "second":
            return getattr(path.stream, key)
        case "due":  # A NaN stops all steps until the queue has grown.
            return select(path.full != 0, np.nan, path.due)
        case "arrival":
            return first_action(path)
        case "horizon":
            return m.minimum(limit(model, path), path.output.times[path.output.row])
        case "most":
            return select(_may_step(model, path), _most_jumps(model, path), 0)
    return getattr(path, str(key))


def limit(model: Ordinary, path: Path) -> Any:
    """When the driver is next needed for anything but output."""
    return path.calm if model.delayed else m.minimum(path.calm, path.due)


def _most_jumps(model: Ordinary, path: Path) -> Any:
    """The row that fills the log is left to the kernels, which then have it grown."""
    if not model.recorded:
        return path.max_jumps
    fitting = path.n_jumps + (path.events.log.rows - path.events.log.row - 1)
    return select(fitting < path.max_jumps, fitting, path.max_jumps)


def _may_step(model: Ordinary, path: Path) -> Any:
    """The checks that hold for any number of steps."""
    program, x = model.program, path.x
    fixed = set(program.channels.coefficient.tolist()) - {*model.lazy, *moving(model)}
    counts = [slot for slot in model.written if program.cells.flags[slot] & tables.SPECIES]
    checks = [(path.stepping | path.handed_over) == 0]
    checks += [reduce(m.minimum, (x[slot] for slot in sorted(fixed)), MAX_RATE) >= 0.0]
    checks += [reduce(m.maximum, (x[slot] for slot in counts), 0.0) <= LARGEST_COUNT]
    return reduce(operator.and_, checks)


def write(model: Ordinary, path: Path, state: Callable[[Key], Any]) -> None:
    """Put a state in its path."""
    for key in moving(model):
        match key:
            case int():
                path.x[key] = state(key)
            case (name, window):
                getattr(path.bounds, name)[window] = state(key)
    for _ in when((state("jumps") > path.n_jumps) | (state("now") > path.t)):
        path.t = path.t_moved = state("now")
    pending = state("channel") != nothing(model)
    path.pending, path.channel = converted(pending, int), select(pending, state("channel"), NO_CHANNEL)
    path.t_next, path.carry, path.n_jumps = state("next"), state("carry"), state("jumps")
    path.stream.first, path.stream.second = state("first"), state("second")
    path.horizon = m.minimum(read(model, path, "horizon"), path.due)
