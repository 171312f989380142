"""Sets of positions in named dimensions: an array rule's channels, or the terms of a sum."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from saltus.errors import ModelError
from saltus.expr.axes import Axes, shape, size
from saltus.expr.graph import Expr
from saltus.expr.selection import OFF_EDGE, Selection

MAX_POINTS = 2**28


@dataclass(frozen=True, eq=False)
class Points:
    """`count` positions. Each dimension has an array of them, or one number that all share."""

    count: int
    index: Mapping[str, Any]

    def __getitem__(self, which: Any) -> "Points":
        which = np.arange(self.count)[which]
        return Points(len(which), {dim: at[which] if np.ndim(at) else at for dim, at in self.index.items()})

    def flat(self, axes: Axes) -> Any:
        """Where each point lies in a C-ordered array with these dimensions."""
        position = 0
        for dim, axis in axes.items():
            position = position * axis.size + self.index[dim]
        return position

    def through(self, selection: Selection, source: Axes) -> tuple["Points", np.ndarray | bool]:
        """The positions that a selection reads in its argument, and which of them lie off its edge."""
        index, outside = {}, False
        for dim in source:
            new, _, picked = selection.picks.get(dim, (dim, None, None))
            at: Any = picked
            if new is not None:
                at = self.index[new] if picked is None else picked[self.index[new]]
            if selection.ragged:
                outside, at = outside | (at == OFF_EDGE), np.maximum(at, 0)
            index[dim] = at
        return Points(self.count, index), outside

    def extended(self, axes: Axes, support: "Points | None" = None) -> tuple["Points", np.ndarray]:
        """Add the dimensions of `axes` that are missing: whole, or only where `support` has a point.

        Returns the new points, and for each the number of the old point that it came from.
        """
        points, origin = self, np.arange(self.count)
        if support is not None:
            shared = {dim: axis for dim, axis in axes.items() if dim in self.index and dim in support.index}
            origin, theirs = matches(self._keys(shared), support._keys(shared))
            points = Points(len(origin), {**support[theirs].index, **self[origin].index})
        if missing := {dim: axis for dim, axis in axes.items() if dim not in points.index}:
            _require_room(points.count * size(missing), missing)
            ours, theirs = np.divmod(np.arange(points.count * size(missing)), max(size(missing), 1))
            points = Points(len(ours), {**points[ours].index, **at_flat(theirs, missing).index})
            origin = origin[ours]
        return points, origin

    def _keys(self, axes: Axes) -> np.ndarray:
        return np.broadcast_to(self.flat(axes), self.count)


SCALAR = Points(1, {})


def at_flat(positions: np.ndarray | list[int], axes: Axes) -> Points:
    return Points(len(positions), dict(zip(axes, np.unravel_index(positions, shape(axes)), strict=True)))


def every(axes: Axes, support: Points | None = None) -> Points:
    """All positions along `axes` in C order, or those of them that agree with a point of `support`."""
    if not axes:
        return SCALAR
    if support is not None:
        return at_flat(np.sort(SCALAR.extended(axes, support)[0].flat(axes)), axes)
    _require_room(size(axes), axes)
    return at_flat(np.arange(size(axes)), axes)


def selected_positions(part: Expr) -> np.ndarray:
    """Where each element of a selection lies in the flat array that it is taken from, or OFF_EDGE."""
    return positions_in(part, every(part.axes))


def positions_in(part: Expr, points: Points) -> np.ndarray:
    """Where a selection's element at each point lies in the flat array that it is from, or OFF_EDGE."""
    off_edge = np.zeros(points.count, bool)
    while part.op == "take":
        points, outside = points.through(part.detail, part.args[0].axes)
        part, off_edge = part.args[0], off_edge | outside
    return np.where(off_edge, OFF_EDGE, points.flat(part.axes)).ravel()


def _require_room(count: int, axes: Axes) -> None:
    if count > MAX_POINTS:
        raise ModelError(
            f"An expression over {tuple(axes)} has {count:,} elements; the limit is {MAX_POINTS:,}. "
            "It is sparse only if a scipy.sparse matrix is a factor of the whole, as in (A != 0) * f(A)."
        )


def matches(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of places at which the two arrays hold the same key."""
    order = np.argsort(right, kind="stable")
    first, last = (np.searchsorted(right[order], left, side) for side in ("left", "right"))
    _require_room(int((last - first).sum()), {})
    ours = np.repeat(np.arange(len(left)), last - first)
    return ours, order[np.arange(len(ours)) + (last - np.cumsum(last - first))[ours]]
