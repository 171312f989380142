"""Expression builders that are neither operators nor ufuncs."""

from collections.abc import Callable, Sequence, Sized
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from saltus.errors import ModelError, unknown
from saltus.expr.axes import Axis, labelled, merge
from saltus.expr.graph import Call, Data, Expr, aligned, apply, as_expr, constant, node
from saltus.expr.inputs import as_array, paired, require_plain
from saltus.expr.truths import require_brackets


def where(condition: Any, a: Any, b: Any) -> Expr:
    """`a` where the condition holds, else `b`."""
    require_brackets(condition := as_expr(condition))
    return apply("where", condition, a, b)


def stack(values: Sequence[Any], dim: str, labels: Sequence[Any] | None = None) -> Expr:
    """An array along `dim` made of scalar expressions."""
    items = tuple(map(as_expr, values))
    if any(item.axes for item in items):
        raise ModelError(f"Only scalars can be stacked along {dim!r}; select one element of each array.")
    axis = Axis(len(items), None if labels is None else pd.Index(labels))
    return node("stack", items, Data(None, {dim: axis}))


def interp(x: Any, xs: Any, ys: Any, kind: str = "linear") -> Expr:
    """A table of `ys` against increasing `xs`, constant beyond its ends. `ys` may list parameters.

    `kind="previous"` holds each value from its own abscissa up to the next.
    """
    if kind not in ("linear", "previous"):
        raise unknown("kind of interpolation", kind, ("linear", "previous"))
    points, _ = labelled(np.atleast_1d(as_array(xs, "xs")), "table", "xs")
    if len(points) == 0 or not (np.isfinite(points).all() and (np.diff(points) > 0).all()):
        raise ModelError(f"The xs of sl.interp must be finite and strictly increasing, but are {points}.")
    require_plain(ys, "ys")
    ys = paired(xs, ys, "ys")
    if isinstance(ys, list | tuple) and any(isinstance(y, Expr) for y in ys):
        table = stack([len(points), *points, *ys], "table")
    else:
        values, _ = labelled(np.atleast_1d(ys), "table", "ys")
        if not np.isfinite(values).all():
            at = np.flatnonzero(~np.isfinite(values))[0]
            raise ModelError(f"ys[{at}] of sl.interp is {values[at]}. Drop or fill the gaps in the table.")
        table = constant(np.concatenate([[len(points)], points, values]), "table")
    if (count := len(ys) if isinstance(ys, Sized) else 1) != len(points):
        raise ModelError(f"sl.interp has {len(points)} xs and {count} ys; give one of each a point.")
    return node(f"interp_{kind}", (as_expr(x), table))


def external(function: Callable[..., float], *args: Any, resolution: float | None = None) -> Expr:
    """Call, element by element, a function of numbers that cannot be traced.

    A Numba function is called natively, any other through Python. The function must depend on its
    arguments alone. If they vary between jumps, give the jump a `bound`, or give here the `resolution`:
    the duration of the function's narrowest feature.
    """
    if not callable(function):
        raise ModelError(f"sl.external needs a function first, then its arguments; it got {function!r}.")
    require_plain(resolution, "resolution")
    if resolution is not None and not (isinstance(resolution, Real) and 0 < resolution < np.inf):
        raise ModelError(f"resolution={resolution!r} must be a positive time.")
    operands = aligned(*args)
    name = getattr(function, "__name__", "external")
    return node("external", operands, Call(name, merge(arg.axes for arg in operands), function, resolution))
