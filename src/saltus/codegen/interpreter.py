"""A leaf that reads its formulas from a table, for models with too many to compile.

Compiling takes milliseconds for each step of each formula. Here only each kind of operation is compiled,
and a step costs one more branch. The arithmetic is the same, so no path changes.

A formula's record is three counts, an instruction for each operation, and a (place, register) for each
result. Its inputs go in the first registers, and each instruction fills the next.
"""

from collections.abc import Iterator, Mapping

from saltus.lowering.graph.formulas import READS, Dialect, Formula, Step, operation

COUNTS = 3


def interpreted(formulas: Mapping[int, Formula], dialect: Dialect) -> tuple[str, list[str]]:
    """The source of the table, and the leaf's body."""
    steps = [step for formula in formulas.values() for step in formula.shape if step.op not in READS]
    kinds = {kind: number for number, kind in enumerate(dict.fromkeys(map(_kind, steps)))}
    width = 1 + max((len(step.args) for step in steps), default=0)
    table, most = [0] * (max(formulas) + 1), 0  # it begins with where each family's record is
    for family, formula in formulas.items():
        table[family], record = len(table), _record(formula, kinds, width)
        table += record
        most = max(most, record[0] + record[1])
    body = [
        f"if family > {max(formulas)} or not CODE[family]:",
        f"    {dialect.otherwise}",
        *(f"{name} = registers({most})" for name in ("first", "second")[: 1 + bool(dialect.arithmetic)]),
        *_loops(kinds, width, dialect),
        dialect.otherwise,
    ]
    header = f"from saltus.jit.intrinsics import registers\n\nCODE = np.array({table}, np.int32)\n"
    return header, body


def _kind(step: Step) -> Step:
    """A step whose operands are their places in an instruction. Each number is an operation of its own."""
    return step if step.op == "number" else Step(step.op, tuple(range(1, 1 + len(step.args))))


def _record(formula: Formula, kinds: dict[Step, int], width: int) -> list[int]:
    inputs = 1 + max(step.args[0] for step in formula.shape if step.op in READS)
    register: list[int] = []
    code: list[int] = []
    for step in formula.shape:
        register.append(step.args[0] if step.op in READS else inputs + len(code) // width)
        if step.op not in READS:
            operands = [] if step.op == "number" else [register[arg] for arg in step.args]
            code += [kinds[_kind(step)], *operands, *[0] * (width - 1 - len(operands))]
    results = [number for place, step in formula.results.items() for number in (place, register[step])]
    return [inputs, len(code) // width, len(formula.results), *code, *results]


def _loops(kinds: dict[Step, int], width: int, dialect: Dialect) -> Iterator[str]:
    register = ("(first[{0}], second[{0}])" if dialect.arithmetic else "first[{0}]").format
    yield "record = np.int64(CODE[family])"
    yield f"count, k = np.int64(CODE[record]), record + {COUNTS}"
    yield "for i in range(count):"
    yield f"    {register('i')} = {dialect.read.format('i')}"
    yield "for i in range(count, count + CODE[record + 1]):"
    yield from (f"    a{j} = CODE[k + {j}]" for j in range(width))
    yield f"    k += {width}"
    for (op, args), number in kinds.items():
        names = [repr(args[0])] if op == "number" else [register(f"a{arg}") for arg in args]
        if op.startswith("interp"):  # a table's register has the number of its input
            names[0] = "inputs[at + a1]"
        yield f"    {'elif' if number else 'if'} a0 == {number}:"
        yield f"        {register('i')} = {operation(op, names, dialect.arithmetic)}"
    yield "for i in range(k, k + 2 * CODE[record + 2], 2):"
    result = dialect.result.format(value=register("CODE[i + 1]"), place="CODE[i]")
    yield from ("    " + line for line in result.splitlines())
