"""Adding up what jumps do to each symbol per unit time, with a number of formulas that stays small."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from saltus.expr.axes import Axes, Axis, Sparse, merge, size
from saltus.expr.functions import stack
from saltus.expr.graph import Data, Expr, as_expr, node
from saltus.expr.points import every, positions_in
from saltus.expr.selection import OFF_EDGE
from saltus.expr.transforms import ONE, times, total
from saltus.model.rules import base

MAX_WRITTEN_OUT = 16  # more scalar fluxes are multiplied by a matrix, since each formula is compiled
HIDDEN = "@"


class Change(NamedTuple):
    """At each point of `axes` where `exists`, `target` grows by `copies` × `flux`."""

    target: Expr
    copies: float
    flux: Expr
    axes: Axes
    exists: Any = True


def balance(changes: Sequence[Change]) -> dict[Expr, Expr]:
    """The derivative of each symbol."""
    scalars = [change for change in changes if not change.axes and change.target.op == "symbol"]
    groups: dict[tuple[Expr, Expr], list[Change]] = defaultdict(list)
    for change in changes:
        if change.axes or change.target.op != "symbol":
            groups[base(change.target), change.flux].append(change)
    parts = [(whole, _gathered(whole, group)) for (whole, _), group in groups.items()]
    terms: dict[Expr, list[Expr]] = defaultdict(list)
    for whole, gain in (*_scalar_gains(scalars), *parts):
        if whole.op != "stack":
            terms[whole].append(gain)
            continue
        for at, member in enumerate(whole.args):
            if member is not ONE:
                terms[member].append(gain.isel({whole.dims[0]: at}))
    return {symbol: total(gains) for symbol, gains in terms.items()}


def _scaled(copies: float, flux: Expr) -> Expr:
    return -flux if copies == -1 else times(as_expr(copies), flux)


def _scalar_gains(changes: list[Change]) -> list[tuple[Expr, Expr]]:
    net: dict[tuple[Expr, Expr], float] = defaultdict(float)
    for change in changes:
        net[change.target, change.flux] += change.copies
    targets, fluxes = ({key[side]: None for key in net} for side in (0, 1))
    if len(fluxes) <= MAX_WRITTEN_OUT:
        return [(target, _scaled(copies, flux)) for (target, flux), copies in net.items() if copies]
    rows, columns = ({part: at for at, part in enumerate(parts)} for parts in (targets, fluxes))
    pool, flux = stack(list(targets), "species"), stack(list(fluxes), "reaction")
    keys = np.array([rows[target] * len(columns) + columns[part] for target, part in net])
    return [(pool, _product(pool.axes, flux.axes, keys, np.array(list(net.values())), flux))]


def _gathered(whole: Expr, changes: list[Change]) -> Expr:
    """The gain of a whole array from one flux."""
    flux, axes = changes[0].flux, merge(change.axes for change in changes)
    if (
        all(change.exists is True and change.axes.keys() == axes.keys() for change in changes)
        and not flux.has_edges
    ):
        gains = [_summed(change) for change in changes]
        if all(gain is not None for gain in gains):
            return total([gain for gain in gains if gain is not None])
    keys, copies = [], []
    for change in changes:
        rows = positions_in(change.target, every(axes))
        (columns,) = np.nonzero((rows != OFF_EDGE) & change.exists)
        keys.append(rows[columns] * size(axes) + columns)
        copies.append(np.full(len(columns), change.copies))
    return _product(whole.axes, axes, np.concatenate(keys), np.concatenate(copies), flux)


def _summed(change: Change) -> Expr | None:
    """The gain of a symbol that is at most renamed. This form keeps a sparse flux sparse."""
    target = change.target
    others = [dim for dim in change.axes if dim not in target.axes]
    repeats = size({dim: change.axes[dim] for dim in others if dim not in change.flux.axes})
    gain = change.flux.sum([dim for dim in others if dim in change.flux.axes])
    while target.op == "take":
        picks = target.detail.picks
        if any(pick.index is not None for pick in picks.values()):
            return None
        if names := {pick.dim: dim for dim, pick in picks.items() if pick.dim in gain.axes}:
            gain = gain.rename(names)
        target = target.args[0]
    return _scaled(change.copies * repeats, gain)


def _product(rows: Axes, columns: Axes, keys: np.ndarray, entries: np.ndarray, flux: Expr) -> Expr:
    """A sparse matrix, given by flat positions, times the flux."""
    hidden: dict[str, Axis] = {HIDDEN + dim: axis for dim, axis in rows.items()}
    keys, places = np.unique(keys, return_inverse=True)
    net = np.bincount(places, entries, len(keys)).astype(float)
    matrix = node("data", (), Data(Sparse(keys[net != 0], net[net != 0]), {**hidden, **columns}))
    gain = (matrix * flux).sum(tuple(columns))
    return gain.rename({HIDDEN + dim: dim for dim in rows}) if rows else gain
