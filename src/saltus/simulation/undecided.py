"""Tracing a NaN, on a failed path or in a definition, back to the condition that it left undecided."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from saltus.errors import ModelError
from saltus.expr.axes import size
from saltus.expr.graph import Expr, apply, walk
from saltus.expr.switches import STEPWISE
from saltus.expr.text import number
from saltus.jit.structs import Reals
from saltus.kernels.state import tables
from saltus.kernels.state.codes import Family
from saltus.kernels.state.path import Path
from saltus.lowering.evaluate import GUARD_IT, Evaluator
from saltus.lowering.graph.constants import NaNDefinition
from saltus.lowering.graph.lags import READS
from saltus.lowering.program import Program
from saltus.model.model import Model
from saltus.model.symbols import Symbol, element
from saltus.numerics.arithmetic.maths import UNDECIDED

MAX_TRACED = 2**20  # elements; a larger expression is over all pairs, of which few are used
VALUES_SHOWN = 8


def state_of(program: Program, path: Path, is_stepping: bool) -> Reals:
    """The slots, with each stepped variable as it was last read, or as the step that failed found it."""
    x = path.x.copy()
    read = np.flatnonzero(np.isin(program.cells.family, (Family.DENSE, Family.NOISY)))
    x[program.cells.inputs.items[program.cells.inputs.start[read]]] = x[read]
    if is_stepping and program.equations.size:
        x[program.equations.anchor] = path.ode.y
    if is_stepping and program.diffusions.size:
        x[program.diffusions.anchor] = path.sde.y
    return x


def trace(
    model: Model, program: Program, x: Reals, time: float, exprs: Iterable[Expr]
) -> tuple[str, str] | None:
    """The test that makes one of these NaN, if one does; and the values and remedy that follow the time."""

    @cache
    def values(expr: Expr) -> Any:
        found = Evaluator(model, program, expr).marked(x, lambda _: None, time, model)
        return np.broadcast_to(np.where(found == UNDECIDED, np.nan, found), size(expr.axes))

    def is_nan(expr: Expr) -> bool:
        return _can_evaluate(model, expr) and bool(np.isnan(values(expr)).any())

    def cause(expr: Expr) -> Expr | None:
        """The part of a NaN that is NaN too."""
        if expr.op == "where" and not is_nan(expr.args[0]):
            return expr.args[1 if is_nan(apply("where", *expr.args[:2], 0)) else 2]
        parts = [model.value(expr)] if isinstance(expr, Symbol) else expr.args
        return next((part for part in parts if isinstance(part, Expr) and is_nan(part)), None)

    for origin in filter(is_nan, exprs):
        test = None
        while (part := cause(origin)) is not None:
            is_test = origin.op in STEPWISE or (origin.op == "where" and part is origin.args[0])
            test, origin = origin if is_test else test, part
        if test is None:
            continue
        at = int(np.isnan(values(origin)).argmax())
        shown = [
            f"{symbol.name}{element(symbol.axes, at)}={number(values(symbol)[at if symbol.axes else 0])}"
            for symbol in model.symbols_under([origin], {}).values()
            if symbol.dims in ((), origin.dims)
        ][:VALUES_SHOWN]
        given = f", with {', '.join(shown)}" if shown else ""
        remedy = "Give shift a fill_value, or use roll." if origin.has_edges else GUARD_IT
        place = f" at {element(origin.axes, at)}" if origin.axes else ""
        return repr(test), f", since {origin!r} is{place}{given}. {remedy}"
    return None


@contextmanager
def tracing_definitions(model: Model, program: Program) -> Iterator[None]:
    """Say why a symbol's definition is NaN, where that is found as constants are derived."""
    try:
        yield
    except NaNDefinition as error:
        name, definition = error.symbol.name, model.value(error.symbol)
        read = model.symbols_under([definition], {}).values()
        # The first value of a symbol that varies may be derived later than those that read it.
        is_known = not any(s in program.constants.varying and isinstance(model.value(s), Expr) for s in read)
        if is_known and (found := trace(model, program, error.x, error.x[tables.START], [definition])):
            raise ModelError(f"{found[0]}, in the definition of {name}, is NaN{found[1]}") from None
        raise ModelError(
            f"{error}: {definition!r}. Change what it reads, or guard it with sl.where."
        ) from None


def untraceable_mode(program: Program, path: Path) -> Expr | None:
    """A switch of an equation that holds NaN, though `trace` cannot see why."""
    actions, targets = program.actions.targets.pairs()
    for action in actions[np.isnan(path.x[targets]) & (program.actions.flags[actions] & tables.SILENT > 0)]:
        *_, mode = program.rules[program.rule[action]][1].effect.values()
        if any(part.op in (*READS, "external") for part in walk([mode])):
            return mode
    return None


def _can_evaluate(model: Model, expr: Expr) -> bool:
    """Whether the slots alone give its value."""
    definitions = map(model.value, model.symbols_under([expr], {}).values())
    parts = walk([expr, *(value for value in definitions if isinstance(value, Expr))])
    return all(part.op not in ("draw", "external", "lag") and size(part.axes) <= MAX_TRACED for part in parts)
