"""The part of a path that does more than add stoichiometry: effects, delays, events and records."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from saltus.jit.structs import Flags, Indices, Longs, Reals, Struct
from saltus.kernels.state.stays import Stays
from saltus.numerics.containers.delay_line import DelayLine
from saltus.numerics.containers.priority_queue import PriorityQueue

if TYPE_CHECKING:
    from saltus.kernels.state.path import Path


class Log(Struct):
    """Recorded firings. A row is the path's index, the time, the action, then values before and after."""

    values: Reals
    width: int
    rows: int
    row: int


class Spread(Struct):
    """Changes on their way through the eager cells."""

    queue: Indices  # Level i starts at `first[i]`, and has `waiting[i]` slots.
    first: Indices
    waiting: Indices
    size: int  # This many slots are waiting in all.
    queued: Flags
    before: Reals
    error: Reals  # This bounds a SUM's rounding since it was last added up afresh.


class EventState(Struct):
    """The event queue, whose entries are actions that are due at a known time."""

    queue: PriorityQueue
    action: Indices
    timer: Indices  # For a trigger, this timer made the entry, unless it is NO_TIMER.
    epoch: (
        Longs  # For a FLEETING run, this was its event's epoch. For an arrival, it is `key_draws`'s to use.
    )
    payload: Reals  # Each entry has `width` captured values.
    scratch: Reals  # These are the new values of the action in hand.
    width: int
    reserve: int  # One action may need this many entries.
    issued: int
    lines: list[DelayLine]  # These are in the order of their actions.
    n_lines: int
    line_of: Indices  # If there are lines, it has each action's number among them, or NO_ITEM.
    ticks: Longs  # Each timer has had this many ticks.
    epochs: Longs  # An event's epoch is how often its condition has turned false, or SPENT_EPOCH.
    instant: float
    cascade: int  # This many triggers have come at the time `instant`.
    spread: Spread
    log: Log
    stays: Stays
    perform: Callable[["Path", Any, int], None]  # It carries out an action, given the method's state.
    serve: Callable[["Path", int], int]  # It does a Task, and returns a Status.
    # A path has each of the other kernels only if its model can need it.
    assign: Callable[["Path", int], None]  # It sets an action's targets.
    defer: Callable[["Path", int], None]  # It schedules an action's second half.
    observe: Callable[["Path", int, int], None]  # It logs an action, before or after its effect.
    pick_source: Callable[["Path", int], float]  # It computes a PICK cell.
    notice: Callable[["Path", int], None]  # It follows the queued cells of the top level.
    run_first: Callable[["Path"], int]  # It runs the action that is due, and returns a Status.
    schedule_tick: Callable[["Path", int], None]  # It puts a timer's next tick in the queue.
    rank: Callable[["Path"], None]  # It moves the due event of highest priority to the front.
    update_stays: Callable[["Path"], None]  # It brings the queued STAY cells' compartments up to date.
    end_stay: Callable[["Path", int, int], None]  # It is given the action, and the entry that has left.
    # A method may seed the path's stream for each action's draws, given its own state and the action.
    has_keyed_draws: int
    key_draws: Callable[["Path", Any, int], None]
