"""The whole state of one path. Kernels can return at any point, and go on from it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from saltus.jit.structs import Flags, Indices, Reals, Struct
from saltus.kernels.state.bounds import BoundState
from saltus.kernels.state.dde import DDEState
from saltus.kernels.state.events import EventState
from saltus.kernels.state.integral import Integral
from saltus.kernels.state.ode import ODEState
from saltus.kernels.state.sde import SDEState
from saltus.kernels.state.tables import Actions, Cells, Channels, Formulas
from saltus.numerics.containers import NO_ITEM
from saltus.numerics.containers.lists import Lists
from saltus.numerics.random.stream import Stream

NO_CHANNEL = NO_ITEM
RESUMED = 2  # This `restart` says that the method's copies of the constants are up to date.

Leaf = Callable[[int, Reals, Indices, int, Stream], float]  # (family, x, inputs, first input, stream)
Enclosure = Callable[[int, Reals, Reals, Indices, int, int], None]  # (family, low, high, inputs, first, cell)


class Output(Struct):
    """Where saved values go: `width` of them a row, from `values[offset]` on."""

    plan: Lists
    slots: Indices
    width: int
    times: Reals  # They end with infinity, and each is after any event that only rounding makes later.
    meant: Reals  # These are the times as they were given. What moves is read at them, if the clock allows.
    every_jump: int  # The path fills `times` too, and `rows` is the room in both arrays.
    moves: int  # A saved value moves between changes.
    owed: float  # The time of the last change, which needs a row.
    tentative: float  # The time of a row that stays only if a change follows it.
    rows: int
    values: Reals
    offset: int
    row: int

    def inputs(self) -> list[np.ndarray]:
        """The arrays that paths with given output times only read, and so can share."""
        return [self.times, self.meant, self.slots]


class Path(Struct):
    x: Reals
    stream: Stream
    t: float
    # These describe the next jump. `carry` is what rounding took from its time, so tiny waits still add up.
    pending: int
    channel: int
    t_next: float
    carry: float
    horizon: float  # The jump loop may fire up to this time.
    calm: float  # Until this time, the driver has nothing to do but write output and run the event queue.
    work: int  # The kernel returns PAUSED once this is spent.
    n_jumps: int
    max_jumps: int
    t_moved: float  # This is the time of the last jump or event.
    fault: int  # It is 0, or a Fault that `culprit`, `slot`, `value` and `limit` describe.
    stepping: int  # The kernel returns after each jump or event.
    handed_over: int  # Rates have passed from thinning to integration, so every jump is compound.
    moved: int  # A jump or event has happened that a stepping path has yet to report.
    stopped: int
    full: int  # A buffer must grow before anything else happens.
    due: float  # This is the first time in the event queue.
    expiry: float  # This is the first time at which a window ends.
    covered: float  # This is the float before `expiry`.
    finite_until: float  # No closed form can overflow before this time (`core/overflow.py`).
    until: float
    t1: float
    index: int  # This is the path's place in its Batch.
    culprit: int
    slot: int
    value: float
    limit: float
    # The aggregator has yet to be told of these changes.
    restart: int
    changed: Indices
    n_changed: int
    noted: Flags
    # These count the work so far. The ODE part counts its own.
    rejected: int
    leaps: int
    noise_steps: int
    rate_evaluations: int  # Only rates that are integrated count.

    cells: Cells
    channels: Channels
    actions: Actions
    formulas: Formulas
    initial: Reals
    output: Output
    # A method or a part may replace `write_row` by its own `write`, which fills one row or more.
    has_writer: int
    write: Callable[["Path", Any, float], None]
    time_next_row: Callable[["Path", float], None]  # Only output at `every_jump` has it.
    review: Callable[["Path", float], None]  # It looks ahead for overflow, where there are closed forms.
    aggregator: Any  # This is the method's state, whose type only its own kernels know.
    jump: Callable[["Path", Any], None]
    leaves: list[Leaf]
    enclose: Enclosure

    # A path has the first three parts together, or none at all.
    has_events: int
    events: EventState
    bounds: BoundState
    ode: ODEState
    sde: SDEState
    dde: DDEState
    integral: Integral
