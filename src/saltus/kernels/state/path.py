"""The whole state of one path. Kernels can return at any point, and go on from it."""

from collections.abc import Callable
from typing import Any

from saltus.jit.structs import Flags, Indices, Reals, Struct
from saltus.kernels.state.bounds import BoundState
from saltus.kernels.state.dde import DDEState
from saltus.kernels.state.events import EventState
from saltus.kernels.state.integral import Integral
from saltus.kernels.state.ode import ODEState
from saltus.kernels.state.sde import SDEState
from saltus.kernels.state.tables import Actions, Cells, Channels, Excitation, Formulas
from saltus.numerics.containers import NO_ITEM
from saltus.numerics.containers.lists import Lists
from saltus.numerics.random.stream import Stream

NO_CHANNEL = NO_ITEM

Leaf = Callable[[int, Reals, Indices, int, Stream], float]  # (family, x, inputs, first input, stream)
Enclosure = Callable[[int, Reals, Reals, Indices, int, int], None]  # (family, low, high, inputs, first, cell)


class Output(Struct):
    """Where saved values go: `width` of them a row, from `values[offset]` on."""

    plan: Lists
    slots: Indices
    width: int
    first_faded: int  # these columns hold a stored h of `ssa/hawkes.py`,
    last_faded: int
    fading: int  # which this slot brings up to date
    times: Reals  # ends with infinity
    every_jump: int  # then the path fills `times` too, and `rows` is the room in both
    rows: int
    values: Reals
    offset: int
    row: int
    in_bulk: int  # the path's `write_rows` fills all those before the pending jump


class Path(Struct):
    x: Reals
    stream: Stream
    t: float
    # The next jump. `carry` is what rounding took from its time, so waits below an ulp still add up.
    pending: int
    channel: int
    t_next: float
    carry: float
    horizon: float  # the jump loop may fire up to here
    work: int  # left before the kernel returns PAUSED
    n_jumps: int
    max_jumps: int
    t_moved: float  # of the last jump or event
    fault: int
    stepping: int  # return after each jump or event
    handed_over: int  # to the integral, which then follows even jumps that are not INVOLVED
    moved: int
    stopped: int
    full: int  # a buffer must grow before anything else happens
    due: float  # the agenda's first time
    expiry: float  # the first time at which a window ends,
    covered: float  # and the float before it
    finite_until: float  # see `overflow.py`
    until: float
    t1: float
    index: int
    culprit: int
    slot: int
    value: float
    limit: float
    # What the aggregator has not been told yet.
    restart: int
    changed: Indices
    n_changed: int
    noted: Flags
    # Work so far, beside that which `motion` counts.
    rejected: int
    leaps: int
    noise_steps: int
    rate_evaluations: int  # of rates that are integrated

    cells: Cells
    channels: Channels
    actions: Actions
    excitation: Excitation
    formulas: Formulas
    initial: Reals
    output: Output
    aggregator: Any  # each `jump` has its own kind of state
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
