"""The leaf that finds the Taylor series of a small system of equations.

All its cells are written out as one formula. Term k of a step y = f(a, b) is then

    y_k = Σ over the arguments of (∂f/∂a)_0 · a_k + Σ_{0<j<k} (j / k) · a_j · (∂f/∂a)_{k-j},

so the table of derivatives serves every primitive, and the derivatives become steps of the formula in turn.
The inner sums read only earlier terms, so they all share one loop.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from saltus.codegen.source import compiled
from saltus.expr.derivative import partials
from saltus.expr.switches import STEPWISE
from saltus.kernels.ode.taylor import ROW
from saltus.kernels.state.codes import Family
from saltus.kernels.state.tables import ONE, TIME
from saltus.lowering.graph.formulas import READS, Step, added, standing_for, statements, written
from saltus.lowering.program import Program

MAX_STEPS = 200  # with more, the leaf would take over a second to compile
KINKED = STEPWISE | {"absolute", "minimum", "maximum", "interp_linear"}


class Unsuitable(Exception):
    """Why the equations have no such leaf."""


@dataclass
class Series:
    body: list[str]
    rows: int

    @cached_property
    def leaf(self) -> Any:
        return compiled("(x: Reals, inputs: Indices, w: Reals, length: float, order: int) -> None", self.body)


def series(program: Program) -> Series:
    if program.tapes and program.tapes.columns:
        raise Unsuitable("a lag reads their past")
    formula = _Formula(program)
    return Series(list(formula.body()), len(formula.rows))


class _Formula:
    """In the source, step i has the value v{i}, the term d{i} and the inner sum s{i}.

    Attributes:
        varying: the steps that change during a step of the equations.
        rows: where in `w` the terms of a step are kept, for those that inner sums read.
    """

    def __init__(self, program: Program) -> None:
        self.steps: dict[Step, int] = {}
        self.varying: set[int] = set()
        self.cells: dict[int, int] = {}
        self.function = ""  # the primitive whose derivatives are being added
        self.origins: dict[int, str] = {}  # for each step that a derivative added, that primitive
        equations = program.equations
        self.variables, self.time = [self._slot(slot) for slot in equations.stage], self._slot(TIME)
        self.varying |= {*self.variables, self.time}
        self.rows = {step: row for row, step in enumerate(self.variables)}
        for cell in equations.plan.items:
            self.cells[cell] = self._cell(program, cell)
        self.slopes = [self._slot(slot) for slot in equations.derivative]

    def _add(self, op: str, *args: Any) -> int:
        step = self.steps.setdefault(Step(op, args), len(self.steps))
        if step == MAX_STEPS:
            raise Unsuitable("they are too large")
        if op not in (*READS, "number") and not self.varying.isdisjoint(args):
            if op in KINKED:
                raise Unsuitable(f"saltus has no series for {self.function or op}")
            if self.function and step not in self.varying:
                self.origins[step] = self.function
            self.varying.add(step)
        return step

    def _slot(self, slot: int) -> int:
        return self.cells[slot] if slot in self.cells else self._add("input", slot)

    def _cell(self, program: Program, cell: int) -> int:
        cells = program.cells
        family, inputs = cells.family[cell], cells.inputs.row(cell)
        if family == Family.SUM:
            terms = [
                self._slot(term) if weight == ONE else self._add("multiply", *map(self._slot, (weight, term)))
                for weight, term in inputs.reshape(-1, 2)
            ]
            return added(terms, self._add)
        if family < 0 or not isinstance(shape := program.families[family], tuple):
            raise Unsuitable("they read a lag or an external function")
        steps: list[int] = []
        for op, args in shape:
            if op == "table":
                steps.append(self._add(op, cells.inputs.start[cell] + args[0]))
            else:
                steps.append(
                    self._slot(inputs[args[0]]) if op == "input" else self._add(op, *(steps[a] for a in args))
                )
        return steps[-1]

    def _partials(self, step: int, op: str, args: tuple[int, ...]) -> list[tuple[int, int]]:
        """The varying arguments, each with the derivative by it."""
        y, *named = map(standing_for, (step, *args))
        found = list(partials(op, y, *named))
        if op == "power":  # written in terms of its own value, or its derivatives would never end
            found[0] = named[1] * y / named[0]
        return [(a, written(by, self._add)) for a, by in zip(args, found, strict=True) if a in self.varying]

    def _term(self, step: int, index: str) -> str:
        return f"w[{self.rows.setdefault(step, len(self.rows)) * ROW} + {index}]"

    def _recurrence(self, step: int, op: str, args: tuple[int, ...]) -> tuple[str, list[str]]:
        """Source for a step's term k, and for the pairs of factors in its inner sum."""
        d = [f"d{arg}" if arg in self.varying else "0.0" for arg in args]
        if op == "input":
            return "length * (k == 1)" if step == self.time else f"f{step} * (length * share)", []
        if op == "where":  # the branch that is not taken may have no series
            return f"m.where(v{args[0]}, {d[1]}, {d[2]})", []
        if op in ("add", "subtract", "negative"):
            signs = {"add": "++", "subtract": "+-", "negative": "-"}[op]
            return " ".join(s + a for s, a in zip(signs, d, strict=True) if a != "0.0").lstrip("+"), []
        by = self._partials(step, op, args)
        linear = " + ".join(f"v{partial} * d{arg}" for arg, partial in by)
        if op in ("multiply", "square") and self.varying.issuperset(args):
            return f"{linear} + s{step}", [f"{self._term(args[0], 'j')}, {self._term(args[-1], 'k - j')}"]
        if op == "divide" and args[1] in self.varying:
            inner = [f"{self._term(args[1], 'j')}, {self._term(step, 'k - j')}"]
            return f"{linear} - s{step} * (1.0 / v{args[1]})", inner
        inner = [f"j * {self._term(a, 'j')}, {self._term(g, 'k - j')}" for a, g in by if g in self.varying]
        return f"{linear} + s{step} * share" if inner else linear, inner

    def _recurrences(self) -> dict[int, tuple[str, list[str]]]:
        """The recurrences of the slopes, and of every step that those need. Others need only a value."""
        found: dict[int, tuple[str, list[str]]] = {}
        wanted = set(self.slopes)
        while missing := sorted((wanted | self.rows.keys()) & self.varying - found.keys()):
            steps = list(self.steps)
            for step in missing:
                op, args = steps[step]
                self.function = self.origins.get(step, op)
                found[step] = self._recurrence(step, op, args)
                wanted.update(args if op != "input" else ())
        return dict(sorted(found.items()))

    def body(self) -> Iterator[str]:
        found = self._recurrences()
        sums = [(step, factors) for step, (_, inner) in found.items() for factors in inner]
        slopes = list(zip(self.variables, self.slopes, strict=True))
        yield "at = 0"
        yield from statements(tuple(self.steps), "x[{}]".format)
        yield from (f"f{variable} = v{slope}" for variable, slope in slopes)
        yield "for k in range(1, order + 1):"
        yield "    share = 1.0 / k"
        if sums:
            yield f"    {''.join(f's{step} = ' for step in dict(sums))}0.0"
            yield "    for j in range(1, k):"
            yield from (f"        s{step} = m.fma({factors}, s{step})" for step, factors in sums)
        yield from (f"    d{step} = {term}" for step, (term, _) in found.items())
        yield from (f"    {self._term(step, 'k')} = d{step}" for step in self.rows)
        yield from (f"    f{v} = {f'd{slope}' if slope in found else 0.0}" for v, slope in slopes)
