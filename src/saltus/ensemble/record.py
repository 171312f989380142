"""Recorded firings, on their way from the paths' logs to the result. Fresh memory is most of their cost."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from saltus.jit.structs import Indices, Longs, Reals
from saltus.kernels.core.log import LOG_HEAD
from saltus.lowering.program import Program

BY_PATH = 3  # This many fields of Firings come before those that are by firing.


class Firings(NamedTuple):
    """The firings of some paths, one path after another. Each array's last axis is of paths or firings."""

    point: Longs
    path: Longs
    length: Longs  # The path has this many firings.
    time: Reals
    rule: Indices
    element: Longs  # It has one row, or none if no rule has elements.
    observed: Reals  # Each recorded expression has a row before the firing, and one after it.


def logged(program: Program, page: Reals, numbers: Longs, per_point: int, first_point: int) -> Firings:
    """A page of a log holds each of its paths' firings together."""
    rows = page.T
    is_first = np.ones(rows.shape[1], bool)
    is_first[1:] = rows[0, 1:] != rows[0, :-1]
    first, actions = np.flatnonzero(is_first), rows[2].astype(int)
    index, has_elements = rows[0, first].astype(int), any(rule.axes for _, rule in program.rules)
    return Firings(
        first_point + index // per_point,
        numbers[index],
        np.diff(first, append=len(actions)),
        rows[1],
        program.rule.take(actions),
        program.element.take(actions)[None] if has_elements else np.empty((0, len(actions)), int),
        rows[LOG_HEAD:],
    )


def merged(parts: Sequence[Firings]) -> Firings:
    """In order of point and path. A path that is in several parts keeps their order."""
    fields: list[Any] = list(zip(*parts, strict=True))
    point, path, length = map(np.concatenate, fields[:BY_PATH])
    order = np.lexsort([path, point])
    if len(parts) == 1 and (np.diff(order) == 1).all():
        return parts[0]
    places = np.empty_like(length)
    places[order] = np.cumsum(length[order]) - length[order]
    columns = [np.empty((*each.shape[:-1], length.sum()), each.dtype) for each in parts[0][BY_PATH:]]
    ends = np.cumsum([len(part.path) for part in parts])
    for part, own in zip(parts, np.split(places, ends[:-1]), strict=True):
        rows = np.repeat(own - (np.cumsum(part.length) - part.length), part.length)
        rows += np.arange(len(rows))
        for column, values in zip(columns, part[BY_PATH:], strict=True):
            for target, source in zip(np.atleast_2d(column), np.atleast_2d(values), strict=True):
                target[rows] = source
    return Firings(point[order], path[order], length[order], *columns)
