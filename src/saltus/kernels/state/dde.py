"""The part of a path that keeps the past for its lags (see `core/tapes.py`)."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from saltus.jit.structs import Indices, Longs, Reals, Struct, Table
from saltus.numerics.containers.lists import Lists

if TYPE_CHECKING:
    from saltus.kernels.state.path import Path


class Tapes(Table):
    size: int
    limits: Lists  # slots that bound the delays at which each tape is read
    columns: int
    equation: Indices  # of each column of tape 0,
    column: Indices  # and back
    delays: Indices  # by read of the past in the equations: its slot,
    read: Indices  # and its equation
    n_delays: int
    deepest: int  # the highest level of a break that begins an era
    neutral: int  # an algebraic equation reads the past of an algebraic variable, so breaks never fade


class DDEState(Struct):
    tapes: Tapes
    values: Reals
    # By tape. Pieces `first` up to `end` are kept, each at its number modulo `room`, a power of 2.
    offset: Longs
    width: Longs
    room: Longs
    first: Longs
    end: Longs
    # What the equations have read during an attempt at a step.
    era: Reals  # by cell
    crossed: float  # the lowest level among the eras that they have newly entered
    furthest: Reals  # by column: the latest time at which they read the last piece
    recall: Callable[["Path", int], float]  # the value of a cell that reads the past
    enclose: Callable[["Path", int], None]  # its interval
    ball: Callable[["Path", int], None]  # its ball
    next_piece: Callable[["Path", int, float], float]
    plain_step: Callable[["Path", Any], None]  # the stepper's own, where the path's also keeps the past
