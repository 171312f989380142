"""Stochastic equations as the kernels see them. Equation i is dX = a dt + b dV, with one Wiener process V."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from saltus.jit.structs import Flags, Indices, Longs, Reals, Struct, Table
from saltus.numerics.containers.lists import Lists
from saltus.numerics.random.stream import Stream

if TYPE_CHECKING:
    from saltus.kernels.state.path import Path


class Diffusions(Table):
    size: int
    window: int  # of the step
    form: Indices
    general: int  # some equation has that form
    enclosed: int  # the coefficients have enclosures, which then choose the step
    autonomous: Flags  # b reads only its own variable, and has no root
    # Slots.
    anchor: Indices  # a value that was assigned to the variable,
    since: Indices  # at this time
    stage: Indices  # the variable, as the coefficients read it
    drift: Indices
    diffusion: Indices
    drift_slope: Indices  # ∂a/∂x and ∂b/∂x, for an exact form
    diffusion_slope: Indices
    lower: Indices  # the edges of the domain
    upper: Indices
    plan: Lists  # one row, which leads to them all
    # Each V is a weighted sum of independent *sources*.
    sources: int
    mixture: Lists
    weights: Reals
    # No b reads two variables of one colour, so one difference finds the derivatives for a whole colour.
    colours: int
    members: Lists  # by colour
    readers: Lists  # by variable: the equations whose b reads it,
    correlations: Reals  # and how their V is correlated with its own
    # By equation: the others that have an edge, which its b reads and whose V it shares.
    ties: Lists
    tie_signs: Reals  # their correlations
    tied: int  # there are some


class SDEState(Struct):
    """The present step. Vectors have an element for each equation, unless they say otherwise."""

    table: Diffusions
    start: float
    end: float
    length: float
    proposal: float
    jumps: int  # how many there had been at the start
    # With θ = (t − start) / length, and w = (V(t) − V(start)) / √length, a variable is
    # y + θ (speed + θ bend) + (gain + θ tilt + curl w) w. `values.py` says how exact forms differ.
    y: Reals
    speed: Reals
    bend: Reals
    gain: Reals
    tilt: Reals
    curl: Reals
    decay: Reals
    lower: Reals
    upper: Reals
    # The coefficients at the start, and their sizes on the path so far.
    drift: Reals
    diffusion: Reals
    drift_energy: Reals  # the integral of its square
    diffusion_peak: Reals
    peak: Reals  # of the variable itself
    # Working space of the scheme.
    signs: Reals  # by source
    shock: Reals
    probe: Reals
    above: Reals
    variance: Reals
    room: Reals  # the deviations from its mean end to an edge
    push: Reals  # what was added to the end for an edge's sake
    ratio: Reals  # by tie: how far the equation moves when noise moves the other by 1; 0 if that varies
    # The sources: see `wiener.py`.
    key: int
    levels: int
    stream: Stream
    node: Longs  # by source and level: the last that was visited,
    left: Reals  # and the source's values at its ends
    right: Reals
    # See `bridge.py`.
    leaping: int
    seen: float
    walk: Reals  # by output row,
    roots: Reals  # and the root of the time since the row before
    # Settings.
    change: float
    floor: float
    max_step: float
    rtol: float
    atol: float
    step: Callable[["Path", "SDEState"], None]
    read: Callable[["Path", "SDEState", int], float]  # an equation's variable, at the time in the TIME slot
    enclose: Callable[["Path", "SDEState", int], None]  # a cell that reads one
    hold: Callable[["Path", "SDEState", int], float]  # the window of a rate that is not thinned
    write_rows: Callable[["Path", "SDEState"], None]
