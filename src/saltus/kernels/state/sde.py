"""Stochastic equations as the kernels see them. Equation i is dX = a dt + Σ b dV, a sum of *terms*."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from saltus.jit.structs import Flags, Indices, Longs, Reals, Struct, Table
from saltus.kernels.state.ode import Steps
from saltus.numerics.containers.lists import Lists
from saltus.numerics.random.stream import Stream

if TYPE_CHECKING:
    from saltus.kernels.state.path import Path

BY_TERM = "gain", "tilt", "curl", "diffusion", "shock", "probe", "above"  # fields of `SDEState`


class Diffusions(Table):
    size: int
    # Equations that do not interact have clocks of their own, and are in the order of those.
    clocks: int
    clock: Indices  # By equation.
    first: Indices  # Each clock's first equation, and then the number of equations.
    window: Indices  # The window that each clock's step occupies.
    form: Indices  # Each equation's `Form`.
    general: int  # Some equation has the general form.
    enclosed: int  # The coefficients have enclosures, which then choose the step.
    autonomous: Flags  # Each b reads only its own variable, and has no root.
    terms: Indices  # Each equation's first term, and then the number of terms.
    equation: Indices  # By term.
    # Slots.
    anchor: Indices  # The value that was last assigned to the variable.
    since: Indices  # The time of that assignment.
    stage: Indices  # The variable, as the coefficients read it.
    drift: Indices
    diffusion: Indices  # By term.
    drift_slope: Indices  # ∂a/∂x, for an exact form.
    diffusion_slope: Indices  # By term: ∂b/∂x, for an exact form.
    lower: Indices  # The lower edge of the variable's domain.
    upper: Indices
    plan: Lists  # By clock: the cells that compute those slots.
    # Each term's Wiener process V is a weighted sum of independent *sources*.
    sources: Lists  # By clock.
    owner: Indices  # By source: its clock.
    mixture: Lists
    weights: Reals
    # No b reads two variables of one colour, so one difference finds the derivatives for a whole colour.
    colours: Indices  # Each clock's first colour, and then the number of colours.
    members: Lists  # The equations of each colour.
    readers: Lists  # By variable: the terms whose b reads it.
    # By equation: the others that have an edge, which a b of its own reads, and one of whose V it shares.
    ties: Lists
    tie_signs: Reals  # By tie: the correlation of the two V; 0 for a *loose* tie, where there are more terms.
    loose_tie: Indices  # By reader: the loose tie of its equation to the variable, or -1.
    tied: int  # Some equation has a tie.


class Saved(Table):
    """What the rows of output read of the noise."""

    cells: Indices  # These read the variables.
    n_cells: int
    sources: Indices
    n_sources: int
    plan: Lists  # Its one row computes the other cells of the output.
    moves: int  # Some of those change between jumps.
    place: Indices  # By column: which of the `cells` it is, or -1.


class Bridge(Struct):
    """See `sde/bridge.py`. It makes up to `room` rows at a time."""

    table: Saved
    room: int
    reached: Reals  # By source: its value at the last row.
    target: Reals  # By source: its value at the bridge's end.
    roots: Reals  # By row of the output: the square root of the time since the one before.
    walk: Reals  # By source and row.
    tilt: Reals  # By source: the slope that is to be added to its walk.
    values: Reals  # By cell and row; and then by row, a mixture of walks.


class SDEState(Struct):
    """The present steps. Vectors have an element for each equation, unless they say otherwise.

    Numbers describe the step of one `clock`, which has the equations from `first` to before `last`.
    """

    table: Diffusions
    present: Steps
    clock: int
    first: int
    last: int
    window: int
    start: float
    end: float
    length: float
    proposal: float
    jumps: int  # The number of jumps before the step.
    # With θ = (t − start) / length, and w = (V(t) − V(start)) / √length, a variable is
    # y + θ (speed + θ bend) + Σ (gain + θ tilt + curl w) w. `values.py` says how exact forms differ.
    y: Reals
    speed: Reals
    bend: Reals
    gain: Reals  # By term, as are the next two.
    tilt: Reals
    curl: Reals
    decay: Reals
    lower: Reals
    upper: Reals
    # The coefficients at the start, and their sizes on the path so far.
    drift: Reals
    diffusion: Reals  # By term.
    spread: Reals  # The root of the sum of the diffusions' squares.
    drift_energy: Reals  # The integral of the drift's square.
    diffusion_peak: Reals
    peak: Reals  # The variable's largest size.
    # Working space of the scheme.
    signs: Reals  # One for each source.
    loading: Reals  # By source: its weight in one sum of terms. It is 0 between uses.
    shock: Reals  # By term, as are the next two.
    probe: Reals
    above: Reals
    variance: Reals
    room: Reals  # Standard deviations from the step's mean end to an edge.
    push: Reals  # What was added to the step's end to respect an edge.
    ratio: Reals  # By tie: how far the equation moves when noise moves the other by 1; 0 if that varies.
    # The sources: see `wiener.py`.
    keys: Longs  # By source.
    levels: int
    stream: Stream
    node: Longs  # By source and level: the interval that was visited last.
    left: Reals  # The source's value at the start of each `node`.
    right: Reals  # The source's value at the end of each `node`.
    seen: float  # The latest time at which a variable has been read.
    bridge: Bridge
    leaping: int  # Each step lasts until the next jump, which is drawn after it has begun.
    is_open: int  # Such a step has yet to learn its length, and has the terms of a length of 1.
    # Settings.
    change: float
    floor: float
    max_step: float
    rtol: float
    atol: float
    step: Callable[["Path", "SDEState", int], None]  # It steps a clock.
    read: Callable[["Path", "SDEState", int], float]  # an equation's variable, at the time in the TIME slot
    enclose: Callable[["Path", "SDEState", int], None]  # a cell that reads one
    check: Callable[["Path", float], None]  # It fails a path that is not finite at its end.
    hold: Callable[["Path", "SDEState", int], float]  # the window of a rate that is not thinned
    parking: Reals

    parked = "start", "end", "length", "proposal", "jumps"
