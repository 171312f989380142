"""A model as the kernels see it.

Every number of a path is a *slot* of one vector, `x`. A *cell* is a slot that is computed from others.
An *action* is anything that happens: the first actions are the jump *channels*, and the rest are the
arrivals of delayed jumps and the two halves of each event (its trigger, and its run).
"""

import numpy as np

from saltus.jit.structs import Flags, Indices, Reals, Table
from saltus.numerics.containers.lists import Lists

# Slots that every model has. The species follow them.
ONE, ZERO, MISSING, TIME, START, ALARM, FIRST_SPECIES = range(7)

LAST_TIME = float(np.finfo(float).max)  # a jump at infinity never fires

# Flags of a slot.
SPECIES = 1
LAZY = 2  # a channel's coefficient, computed only when its rate is wanted
READ = 4  # by some channel's rate
SINCE = 8  # the time at which a moving variable was assigned, even if the value was captured earlier
FINAL_SUM = 16  # one rate reads it and no cell follows it, so it is queued only to be added up afresh
CLOSED = 32  # the SINCE of a closed form, whose number it `serves`

# Flags of an action. A channel with none only adds its changes, and never leaves the jump loop.
THINNED = 1  # its rate is a bound, so it is only a candidate
COMPOUND = 2  # it does more than add its changes, or cells follow the slots that it changes
DEFERS = 4  # it puts its `later` action on the agenda
RECORDED = 8
STOPS = 16
CALLS_BACK = 32
TRIGGERS = 64
ONCE = 128
FLEETING = 256  # dropped from the agenda if its condition turns false
CAPTURED = 512  # its values were computed by its trigger
SILENT = 1024  # saltus's own bookkeeping, which is no change to the user's state
CARRIES = 2048  # values wait with it on the agenda
RANKED = 4096  # its own `priority` is read when it is due, and ties are drawn


class Cells(Table):
    """How each slot is computed. The inputs of a SUM alternate: a constant weight, then a term."""

    size: int
    family: Indices
    inputs: Lists
    flags: Flags
    serves: Indices  # a WINDOW's number, a TRIGGER's action, or the equation of a DENSE, NOISY or CLOSED
    # Eager cells follow every change of their inputs. Other cells are computed by plans, on demand.
    eager: Lists  # by level; a cell's inputs all have lower levels, and level 0 is the state
    levels: int
    level: Indices
    followers: Lists  # the eager cells that read a slot
    weights: Indices  # beside `followers`: for a SUM, the slot that weighs this term


class Channels(Table):
    """A rate is x[coefficient] · x[owner] · x[partner], with one less partner where that is the owner.

    A channel with fewer than two reactants has ONE in their place, the partner first. Channels are in
    order of their owners. The owner is the reactant that takes part in fewer pairs.
    """

    size: int
    coefficient: Indices
    owner: Indices
    partner: Indices
    paired: Reals  # 1 where the partner is the owner, else 0
    reads: Lists  # the slots, constants aside, that the coefficient depends on


class Varying(Table):
    """Channels whose rates vary between jumps, and that no window thins, or not for certain."""

    size: int
    channel: Indices  # in increasing order
    source: Indices  # the slot of each one's whole propensity,
    plan: Lists  # and the cells that lead to it
    whole: Lists  # one row, which leads to them all
    residue: int  # where they are integrated, the slot of what rounding took from the time


class Equations(Table):
    """The differential equations that a stepper solves. Each has four slots."""

    size: int
    anchor: Indices  # a value that was assigned to its variable,
    since: Indices  # at this time
    stage: Indices  # the variable, as the equations read it
    derivative: Indices
    plan: Lists  # one row, which leads to every derivative
    forced: int  # their steps are guarded,
    timed: int  # since they read the time,
    sharp: Indices  # or since these could hide a pulse in the variables (see `lowering/equations/pulses.py`):
    n_sharp: int
    unlimited: int  # in any step, or else
    steepness: Indices  # only where a variable moves far, times this slot,
    exponent: Indices  # or its logarithm does, times this one
    divisors: Indices  # which no step may take through zero,
    n_divisors: int
    divisor_plan: Lists  # and one row that leads to them
    differences: Indices  # sums under a root or a quotient, which the guard may bound by samples
    n_differences: int
    difference_plan: Lists  # one row, which leads to them
    mass: Reals  # 1, or 0 where the `derivative` is a residual that must stay zero
    algebraic: int  # some are 0
    settling: int  # a slot that goes from 0, where residuals hold their switches, to 1, where they follow


class Formulas(Table):
    """The slots of variables that no stepper moves. A closed form solves x′ = inflow − decay·x."""

    size: int
    anchor: Indices
    since: Indices
    inflow: Indices
    decay: Indices
    noisy: Indices  # the anchors of the stochastic variables
    n_noisy: int


class Excitation(Table):
    """A linear Hawkes process, in which a channel's coefficient is its baseline. See `ssa/hawkes.py`."""

    first: int  # the slots of h
    last: int
    decay: int
    since: int
    kicks: Lists  # the slots that each channel adds to,
    sizes: Indices  # by channel: how far on from its place in `kicks` is the slot of a kick's size
    slopes: Indices  # by channel: the slot that multiplies h in its rate
    children: Lists  # the channels that each channel excites, and in one more row all that read h
    causes: Indices  # beside them: the slot of the kick, or of h


class Actions(Table):
    size: int
    flags: Indices
    changes: Lists  # slots to add to,
    amounts: Reals  # and how much
    plan: Lists  # cells to compute first
    targets: Lists  # slots to assign,
    sources: Indices  # and the slots that hold their new values
    window: Indices  # of a THINNED channel; for a trigger, the slot of its condition
    later: Indices
    delay: Indices  # the slot that says how much later
    priority: Indices  # the slot that ranks `later` among those due with it
    carried: Lists  # slots kept while it waits: its sources if CAPTURED, else the draws that its delay used
    observed: Lists  # slots that a RECORDED action reports before and after,
    observer: Lists  # and the plan that computes them
    opening: int  # the action that draws random initial values
    timers: int  # events that go by the clock: timer i runs `timed[i]`,
    timed: Indices
    period: Reals  # at this interval, or where that is 0,
    first_time: Indices  # at times[first_time[i]:first_time[i + 1]]
    times: Reals
