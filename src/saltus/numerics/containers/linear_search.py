"""Weights in a row: O(1) to change one, and a linear search to pick one."""

import numpy as np

from saltus.jit.native import inline
from saltus.jit.structs import Reals, Struct
from saltus.numerics.containers import NO_ITEM
from saltus.numerics.containers.running_sum import Total, add, drifted, reset
from saltus.numerics.random.stream import Stream, exponential, uniform


class Row(Struct):
    size: int
    weights: Reals
    total: Total


def row(size: int) -> Row:
    return Row(size=size, weights=np.zeros(size), total=Total())


@inline
def empty(row: Row) -> None:
    reset(row.total)
    for item in range(row.size):
        row.weights[item] = 0.0


@inline
def set_weight(row: Row, item: int, weight: float) -> None:
    add(row.total, weight - row.weights[item])
    row.weights[item] = weight


@inline
def trial(row: Row, stream: Stream) -> tuple[float, int, float]:
    """The wait for the next trial, its item or NO_ITEM, and a uniform height below that item's weight."""
    total = row.total
    if drifted(total):
        reset(total)
        for item in range(row.size):
            add(total, row.weights[item])
    wait, height = exponential(stream) / total.value, uniform(stream) * total.value
    for item in range(row.size):
        if height < row.weights[item]:
            return wait, item, height
        height -= row.weights[item]
    return wait, NO_ITEM, height
