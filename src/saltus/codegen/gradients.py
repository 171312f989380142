"""The derivatives of a formula by its inputs, and an estimate of its rounding error."""

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from saltus.codegen.leaves import Generated, computed, row
from saltus.codegen.tracer import cases, compiled
from saltus.expr.derivative import partials
from saltus.expr.graph import Expr
from saltus.expr.primitives import PRIMITIVES
from saltus.expr.transforms import ONE, ZERO
from saltus.jit.structs import Flags, Indices, Reals
from saltus.kernels.ode.jacobian import FIRST_PARTIAL
from saltus.kernels.ode.rounding import OWN
from saltus.lowering.graph.formulas import Step, Template, added, standing_for, written
from saltus.lowering.graph.timing import Timing
from saltus.lowering.program import Program


class Gradient(NamedTuple):
    shape: Template
    results: dict[int, int]  # the step that goes to each place


def gradient_leaf(gradients: Mapping[int, Gradient]) -> Generated:
    """Writes the derivatives of a cell of any of these families, in the places of its inputs."""

    def leaf(family: int, x: Reals, inputs: Indices, at: int, out: Reals) -> None:
        for key in cases(family, gradients):
            shape, results = gradients[key]
            values = computed(shape, row(inputs, at), x.__getitem__, x)
            for place, step in results.items():
                out[at:][place] = values[step]

    return compiled(leaf)


def rounding_leaf(program: Program) -> tuple[Flags, Any]:
    """Which families of the equations are formulas, and a leaf with their gradients and their rounding."""
    cells, plan = program.cells, program.equations.plan.items
    moves = program.timing == Timing.LIVE
    moves[program.equations.stage] = True
    formulas = {}
    for family in np.unique(cells.family[plan]).tolist():
        if family >= 0 and isinstance(shape := program.families[family], tuple):
            own = plan[cells.family[plan] == family]
            wanted = np.flatnonzero(moves[cells.inputs.pairs(own)[1]].reshape(len(own), -1).any(axis=0))
            formulas[family] = gradient(shape, wanted.tolist(), rounding=True)
    known = np.isin(np.arange(len(program.families)), list(formulas)).astype(np.uint8)
    return known, gradient_leaf(formulas) if formulas else None


@cache
def _rule(op: str) -> list[tuple[int, Expr]]:
    """A primitive's nonzero derivatives, with their arguments' places. Step 0 stands for its value."""
    found = partials(op, *map(standing_for, range(1 + PRIMITIVES[op].arity)))
    return [(place, partial) for place, partial in enumerate(found) if partial is not ZERO]


def _partials(shape: Template, step: int) -> list[tuple[int, Expr]]:
    """A step's derivatives by its arguments. In equations, a table has already become a line segment."""
    op, args = shape[step]
    return [(args[place], partial) for place, partial in _rule(op)] if op in PRIMITIVES else []


def smooth_inputs(shape: Template) -> list[set[int]]:
    """For each step, the inputs by which it has a derivative."""
    found: list[set[int]] = []
    for step, (op, args) in enumerate(shape):
        found.append(set(args if op == "input" else ()).union(*(found[a] for a, _ in _partials(shape, step))))
    return found


def gradient(shape: Template, wanted: Collection[int], rounding: bool = False) -> Gradient:
    """A formula's derivatives by these inputs, by reverse accumulation.

    With `rounding`, it also gives the scale of its rounding error: the sum, over the steps that vary, of
    |the step's value × the formula's derivative by that step|.
    """
    steps = list(shape)

    @cache
    def emit(op: str, *args: Any) -> int:
        steps.append(Step(op, args))
        return len(steps) - 1

    varies = [not inputs.isdisjoint(wanted) for inputs in smooth_inputs(shape)]
    terms, results = {len(shape) - 1: [emit("number", 1.0)]}, {}
    sizes = []
    for step in reversed(range(len(shape))):
        if step in terms:
            weight = added(terms[step], emit)
            if shape[step].op == "input":
                results[FIRST_PARTIAL + shape[step].args[0]] = weight
            elif rounding:
                sizes.append(emit("absolute", emit("weighted", weight, step)))
            for arg, partial in _partials(shape, step):
                if varies[arg]:
                    term = (
                        weight
                        if partial is ONE
                        else emit("weighted", weight, written(partial, emit, (step, *shape[step].args)))
                    )
                    terms.setdefault(arg, []).append(term)
    if rounding:
        results[OWN] = added(sizes, emit)
    return Gradient(tuple(steps), results)
