"""The whole state of one path. Kernels can return at any point, and go on from it."""

from collections.abc import Callable
from typing import Any

from saltus.jit.structs import Flags, Indices, Longs, Reals, Struct, Table
from saltus.kernels.core.tables import Actions, Cells, Channels, Equations, Excitation, Formulas, Lists
from saltus.kernels.core.tapes import History
from saltus.numerics.containers import NO_ITEM
from saltus.numerics.containers.heap import Heap
from saltus.numerics.random.stream import Stream

NO_CHANNEL = NO_ITEM

# Why a kernel returns.
RUNNING, REACHED, STOPPED, STEPPED, PAUSED, FULL, CALLING, FAILED, HUNGRY = range(9)

# Why a path fails. `culprit` is the action, and `slot`, `value` and `limit` say more where they can.
BAD_RATE, BAD_COUNT, BAD_VALUE, BAD_DELAY, BAD_BOUND, BROKEN_BOUND, SPENT, CASCADE, RAISED = range(1, 10)
VANISHING, ZENO, INCONSISTENT, SINGULAR, UNDEFINED = range(10, 15)
NEGATIVE_LAG, FORGOTTEN = range(15, 17)  # `slot` is the tape, and `limit` the time
NOT_FINITE, OVERFLOW = range(17, 19)

# Kinds of window.
ENVELOPE, OWN_BOUND, CONDITION, STEP, INTEGRAL, NOISE_STEP, HELD = range(7)

# Whether rates are being integrated. A path that has ASKED waits until the kernels for that are linked.
THINNING, ASKED, INTEGRATING = range(3)

Leaf = Callable[[int, Reals, Indices, int, Stream], float]  # (family, x, inputs, first input, stream)
Enclosure = Callable[[int, Reals, Reals, Indices, int, int], None]  # (family, low, high, inputs, first, cell)
Ball = Callable[[int, Reals, Reals, Indices, int, int], int]  # the same for centres and radii; 0 if unknown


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


class Log(Struct):
    """Recorded firings. A row is the path's index, the time, the action, then values before and after."""

    values: Reals
    width: int
    rows: int
    row: int


class Spread(Struct):
    """Changes on their way through the eager cells."""

    queue: Indices  # level i starts at `first[i]`, and has `waiting[i]` slots
    first: Indices
    waiting: Indices
    queued: Flags
    before: Reals
    error: Reals  # a bound on a SUM's rounding since it was last added up afresh


class Agenda(Struct):
    """Actions that are due at a known time."""

    heap: Heap
    action: Indices
    timer: Indices  # that made the entry, or -1
    epoch: Longs
    payload: Reals  # `width` captured values an entry
    scratch: Reals  # the new values of the action in hand
    width: int
    free: Indices
    unused: int
    reserve: int  # entries that one action may need
    issued: int
    ticks: Longs  # by timer
    epochs: Longs  # by action after the channels: how often its condition has turned false; -1 once spent
    instant: float
    cascade: int  # triggers at that instant


class WindowTable(Table):
    """Quantities that vary between jumps, each pinned down over a window of time."""

    size: int
    kind: Indices
    cell: Indices  # holds the bound, or the truth, over the window
    source: Indices  # the quantity itself,
    plan: Lists  # and the cells that lead to it
    inputs: Lists  # the slots under that plan which jumps and events change
    channels: Lists  # that an envelope thins
    own: Lists  # the slots of a user's upper bound, lower bound and window; or of a margin and its offset
    own_plan: Lists  # the cells that lead to those
    sense: Reals  # for a comparison with hysteresis, the sign of a margin that makes it true; else 0
    margins: Lists  # the cells of that plan which `bounds/margins.py` can bound
    trigger: Indices  # the event that a condition serves, or -1 if there is none
    private: Flags  # that event is all that reads it
    resolution: Reals  # finite where the quantity can only be sampled
    moving: Flags  # it reads the dense output, so it ends with the step
    noisy: Flags  # it reads a stochastic variable, so it ends with their step
    sensitive: Indices  # the moving windows of rates
    n_sensitive: int
    singular: Flags  # an envelope that may find no bound, or the integral that then takes over
    replays: Flags  # it reads the past through a lag


class Windows(Struct):
    table: WindowTable
    heap: Heap  # by the time each ends
    opened: Reals
    width: Reals
    floor: Reals  # the lower bound
    scale: Reals  # what multiplies an envelope's factor, summed over its channels
    pooled: int  # the aggregator keeps that up to date, and a new bound costs it nothing
    turned: Reals  # when a comparison last changed
    risen: Reals  # when a condition last turned true,
    jumps: Longs  # and after how many jumps
    hurried: Longs  # how often in a row it has done so at once
    strain: Reals  # rejections, or undecided windows, of late
    low: Reals  # by slot
    high: Reals
    stops: Reals  # times that no window spans, ending with infinity
    stop: int  # the next of them
    radius: Reals  # by slot
    spread: Reals  # by slot: how far samples along the stretch lie apart, or infinity
    mode: int  # of the integral,
    first_mode: int
    fresh: int  # which needs a new threshold,
    fired: float  # and when it last put a jump on the agenda


class Bounds(Struct):
    """By variable: a stretch of time, and the dense output's range over it."""

    first: Reals
    last: Reals
    low: Reals
    high: Reals


class Floors(Struct):
    """What sets the absolute tolerances (see `ode/floors.py`). Vectors are by equation."""

    busy: int  # some floor is in use
    given: Reals  # the user's atol, or 0
    share: Reals  # of a variable's scale that is negligible; 0 where the user has given an atol
    least: Reals  # the floor apart from a rise and rounding
    rising: int  # some variable is rising from zero
    began: Reals  # when each rise began, or NaN
    scale: Reals
    due: float  # when the scales are to be found again
    fresh: int  # a rise has just begun
    horizon: float  # the first step that was offered since then
    inflow: Reals  # that gave each scale
    reached: Reals  # a cap on the scale of a variable that no other rising one feeds; else infinity
    fed: Reals  # working space
    balanced: Reals  # working space
    rounds: int  # rounding is being measured
    errors: Reals  # that it may cause in each derivative
    noise: Reals  # how far those may move each variable in this step
    unit: float  # the error that is allowed for each rounding
    asked: float  # when the path first asked for `measure`, which it may use at any later time
    wanted: int  # some path has asked
    rounding: Any
    measure: Callable[["Path", Any], None]
    opaque: int  # the equations call an external function
    stalls: float  # recent failures that rounding did not explain


class Motion(Struct):
    """The present step of the differential equations. Vectors have an element for each equation."""

    equations: Equations
    start: float
    end: float
    length: float
    y: Reals
    y_end: Reals
    slope: Reals
    slope_end: Reals
    error: Reals
    divisors: Reals  # of the equations, at the step's start
    order: int
    smooth: int
    self_starting: int  # the stepper needs no `slope`
    dense: Reals  # `stride` coefficients for each equation, from the constant up to the power `degree`
    stride: int
    degree: int
    kept: Bounds
    nudge: float  # usually 0: errors added to a variable that is read, or tolerances to its bounds
    clamp: int  # read a variable as 0 if it is below zero only by what is negligible
    lenient: int  # a nudge to bounds covers what is negligible too
    proposal: float  # the next step's length; 0 where there is no guess
    stuck: int  # failed steps in a row,
    worst: int  # and the equation to blame
    steps: int
    evaluations: int
    rtol: Reals
    atol: Reals
    negligible: Reals  # a tiny share of each variable's largest size so far, or the user's atol
    exact: Flags  # the variable has not moved since it was assigned
    floors: Floors
    least_rtol: float
    least_atol: float
    max_step: float
    stepper: Any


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
    log: Log
    history: History
    spread: Spread
    agenda: Agenda
    windows: Windows
    motion: Motion
    integral: Any
    margins: Any
    noise: Any  # the present step of the stochastic equations,
    noise_end: float  # and its end
    aggregator: Any

    # Parts are compiled apart and called by address. A model without the need leaves them null.
    leaves: list[Leaf]
    enclose: Enclosure
    ball: Ball
    jump: Callable[["Path", Any], None]
    involved: int  # the next two are set
    perform: Callable[["Path", int], None]
    keep_agenda: Callable[["Path", int], int]
    recall: Callable[["Path", int], float]
    enclose_recalled: Callable[["Path", int], None]
    recalled_ball: Callable[["Path", int], None]
    next_piece: Callable[["Path", int, float], float]
    plain_step: Callable[["Path", Any], None]  # where `step` also keeps the past
    contest: Callable[["Path"], None]
    accept: Callable[["Path", int], int]
    step: Callable[["Path", Any], None]
    guard: Callable[["Path", Any], int]
    integrate: Callable[["Path", Any], float]
    tighten: Callable[["Path", Any, int, float, float], None]
    renew: Callable[["Path", int], None]
    diffuse: Callable[["Path", Any], None]
    read_noise: Callable[["Path", Any, int], float]
    enclose_noise: Callable[["Path", Any, int], None]
    hold: Callable[["Path", Any, int], float]
    write_rows: Callable[["Path", Any], None]
