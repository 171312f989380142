"""The statuses and kinds that kernels and Python share."""

from enum import auto

from saltus.jit.codes import Code


class Status(Code):
    """Why a kernel returns."""

    RUNNING = 0  # it does not: the jump loop may go on
    REACHED = auto()  # the time that was asked for
    STOPPED = auto()  # by an event
    STEPPED = auto()  # over one jump or event
    PAUSED = auto()  # its budget of work is spent
    FULL = auto()  # a buffer must grow, or a kernel be linked
    CALLING = auto()  # a callback is due
    FAILED = auto()
    DRAINED = auto()  # a batch has no path left


class Fault(Code):
    """Why a path fails. Its `culprit` is the action, and its `slot`, `value` and `limit` may say more."""

    BAD_RATE = 1
    BAD_COUNT = auto()
    BAD_VALUE = auto()
    BAD_DELAY = auto()
    BAD_BOUND = auto()
    BROKEN_BOUND = auto()
    SPENT = auto()  # max_jumps; or if there is a `value`, the memory for the buffer `slot`
    CASCADE = auto()  # events trigger each other without end
    RAISED = auto()  # the user's Python did
    VANISHING = auto()  # the ODE step
    ZENO = auto()
    INCONSISTENT = auto()  # the algebraic equations have no solution
    SINGULAR = auto()  # they do not determine their variables
    UNDEFINED = auto()  # an SDE's coefficient
    NEGATIVE_LAG = auto()  # `slot` is the tape, and `limit` the time
    FORGOTTEN = auto()  # a lag reads beyond its tape; likewise
    NOT_FINITE = auto()  # a closed form's coefficient
    OVERFLOW = auto()


class Task(Code):
    """What a path's events are asked to do."""

    OPEN = 0  # begin a path
    REFRESH = auto()  # follow changes that were made from outside
    NEXT = auto()  # do the next thing that is due
    RETRY = auto()  # renew a stale bound that made a rate look invalid


class Family(Code):
    """Cells that kernels compute themselves. Other families are numbered from 0, and have generated code."""

    GIVEN = -1  # not computed at all
    SUM = -2
    WINDOW = -3  # holds a bound or a truth value over a window
    TRIGGER = -4  # the last truth value of an event's condition
    DENSE = -5  # an ODE's variable
    NOISY = -6  # an SDE's variable
    RECORD = -7  # this and the rest keep or read the past: see `dde/history.py`
    WAS = -8
    ERA = -9
    PAST = -10


RECALLED = Family.RECORD, Family.WAS, Family.ERA, Family.PAST


class WindowKind(Code):
    ENVELOPE = 0  # a derived bound on a rate's varying factor
    OWN_BOUND = auto()  # the user's bound on a rate
    CONDITION = auto()
    ODE_STEP = auto()
    INTEGRAL = auto()  # of the total rate
    SDE_STEP = auto()
    HELD = auto()  # a noise-driven rate that is held at its value


class RateMode(Code):
    """How a path treats rates that may have no finite bound."""

    THINNING = 0
    ASKED = auto()  # it waits until the kernels that integrate them are linked
    INTEGRATING = auto()


class Form(Code):
    """Of an SDE. All but the first have exact transitions."""

    GENERAL = 0
    BROWNIAN = auto()
    GEOMETRIC = auto()
    REVERTING = auto()  # Ornstein–Uhlenbeck
