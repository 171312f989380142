"""Graph-to-graph transforms."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import takewhile
from math import isclose, isnan
from typing import Any

from saltus.expr.graph import Expr, apply, as_expr, node, walk
from saltus.expr.truths import TRUTHS, is_ieee

ZERO, ONE = as_expr(0), as_expr(1)
MAX_UNROLLED_POWER = 16
MAX_MATCHED_TERMS = 4
_SIGNS = {"add": (1.0,) * MAX_MATCHED_TERMS, "subtract": (1.0, -1.0), "negative": (-1.0,)}
_TOTAL = TRUTHS | {"time", "take", "stack", "where", "negative", "absolute", "minimum", "maximum"}


def rewriter(rule: Callable[[Expr], Expr], keep: Iterable[Expr] = ()) -> Callable[[Expr], Expr]:
    """A transform that applies `rule` to every node from the leaves up, and remembers its work."""
    memo = {expr: expr for expr in keep}

    def rewrite(expr: Expr) -> Expr:
        if expr not in memo:
            memo[expr] = rule(expr.with_args([rewrite(arg) for arg in expr.args]))
        return memo[expr]

    return rewrite


def replaced(expr: Expr, replacements: Mapping[Expr, Expr]) -> Expr:
    return rewriter(lambda part: replacements.get(part, part))(expr)


def times(a: Expr, b: Expr) -> Expr:
    if a is ONE:
        return b
    return a if b is ONE else a * b


def total(terms: Sequence[Expr]) -> Expr:
    if not terms:
        return ZERO
    return node("add", tuple(terms)) if len(terms) > 1 else terms[0]


def over(a: Expr, b: Expr) -> Expr:
    return a if b is ONE else a / b


def separate(expr: Expr, wanted: Callable[[Expr], bool]) -> tuple[Expr, Expr]:
    """Write an expression as (the product of its wanted factors) × (the rest)."""
    memo: dict[Expr, tuple[Expr, Expr]] = {}

    def split(part: Expr) -> tuple[Expr, Expr]:
        if wanted(part):
            return part, ONE
        if part.op not in ("multiply", "divide"):
            return ONE, part
        if part not in memo:
            (left, left_rest), (right, right_rest) = map(split, part.args)
            join = times if part.op == "multiply" else over
            memo[part] = join(left, right), join(left_rest, right_rest)
        return memo[part]

    return split(expr)


def numerator(expr: Expr) -> Iterator[Expr]:
    """The distinct factors of an expression's numerator, in reading order."""
    stack, seen = [expr], set()
    while stack:
        if (part := stack.pop()) not in seen:
            seen.add(part)
            if part.op in ("multiply", "divide"):
                stack.extend(part.args[::-1] if part.op == "multiply" else part.args[:1])
            else:
                yield part


def without(expr: Expr, factor: Expr, memo: dict[Expr, Expr | None] | None = None) -> Expr | None:
    """The expression with one occurrence of `factor` taken out of its numerator, if it has one."""
    if expr is factor:
        return ONE
    memo = {} if memo is None else memo
    if expr.op in ("multiply", "divide") and expr not in memo:
        left, right = expr.args
        if (rest := without(left, factor, memo)) is not None:
            memo[expr] = times(rest, right) if expr.op == "multiply" else rest / right
        elif expr.op == "multiply" and (rest := without(right, factor, memo)) is not None:
            memo[expr] = times(left, rest)
        else:
            memo[expr] = None
    return memo.get(expr)


def is_never_nan(expr: Expr) -> bool:
    """Whether a prepared expression's form rules out NaN. A path fails before a variable would be NaN."""
    sure = {part for part in walk([expr]) if is_ieee(part) or part.op in ("is_true", "dense", "relax")}
    return not any(map(_may_give_nan, walk([expr], sure)))


def _may_give_nan(part: Any) -> bool:
    if part.op == "symbol":
        return not part.name  # a nameless symbol may hold the mode of a switch
    return isnan(part.detail) if part.op == "number" else part.op not in _TOTAL or part.has_edges


def tighten(expr: Expr) -> Expr:
    """A rule for `rewriter`: forms that are quicker to evaluate and have narrower enclosures."""
    if expr.op == "power" and (exponent := expr.args[1]).op == "number":
        if exponent.detail.is_integer() and 1 <= exponent.detail <= MAX_UNROLLED_POWER:
            return _whole_power(expr.args[0], int(exponent.detail))
    elif expr.op == "multiply" and expr.args[0] is expr.args[1]:
        return apply("square", expr.args[0])
    elif expr.op == "divide" and (removed := _without_singularity(*expr.args)) is not None:
        return removed
    elif expr.op == "divide" and expr.args[1].op == "add" and len(terms := expr.args[1].args) == 2:
        for x, half in (terms, terms[::-1]):
            if x.op != "number" and (scale := without(expr.args[0], x)) is not None:
                return times(scale, apply("saturate", x, half))
    return expr


def _without_singularity(top: Expr, bottom: Expr) -> Expr | None:
    """x / (exp(k x) - 1), as in the gates of Hodgkin and Huxley, in a form that has its limit at x = 0."""
    for factor in numerator(bottom):
        exponent, sign = _exponent_less_one(factor)
        if exponent is None:
            continue
        for x in numerator(top):
            if (k := _quotient(exponent, x)) is not None:
                rest: Any = without(top, x), without(bottom, factor)
                return times(
                    over(rest[0], times(rest[1], k if sign > 0 else -k)), apply("bernoulli", exponent)
                )
    return None


def _exponent_less_one(expr: Expr) -> tuple[Expr | None, float]:
    """The e and the sign for which an expression is ±(exp(e) - 1)."""
    if expr.op == "expm1":
        return expr.args[0], 1.0
    terms = _linear_form(expr) if expr.op in ("add", "subtract", "negative") else {}
    sign = -terms.pop(ONE, 0.0)
    if abs(sign) == 1 and list(terms.values()) == [sign] and (power := next(iter(terms))).op == "exp":
        return power.args[0], sign
    return None, 0.0


def _quotient(multiple: Expr, x: Expr) -> Expr | None:
    """k, if one expression is written as k times another."""
    found, wanted = _linear_form(multiple), _linear_form(x)
    if found.keys() == wanted.keys() and wanted.keys() - {ONE}:
        first, *others = (found[part] / wanted[part] for part in wanted)
        return as_expr(first) if all(isclose(k, first, rel_tol=1e-14) for k in others) else None
    for at in range({"negative": 1, "divide": 1, "multiply": 2}.get(multiple.op, 0)):
        if (k := _quotient(multiple.args[at], x)) is not None:
            return multiple.with_args([*multiple.args[:at], k, *multiple.args[at + 1 :]])
    return None


def _linear_form(expr: Expr, depth: int = 6) -> dict[Expr, float]:
    """An expression as a sum of numbers, none of them zero, times other expressions."""
    parts: list[tuple[Expr, float]]
    numbers = [arg.detail if arg.op == "number" else 0.0 for arg in expr.args]
    if expr.op == "number":
        return {ONE: expr.detail} if expr.detail else {}
    if depth and expr.op in _SIGNS and len(numbers) <= MAX_MATCHED_TERMS:
        parts = list(zip(expr.args, _SIGNS[expr.op], strict=False))
    elif depth and expr.op == "multiply" and any(numbers):
        parts = [(expr.args[1], numbers[0]) if numbers[0] else (expr.args[0], numbers[1])]
    elif depth and expr.op == "divide" and numbers[1]:
        parts = [(expr.args[0], 1 / numbers[1])]
    else:
        return {expr: 1.0}
    form: dict[Expr, float] = {}
    for part, weight in parts:
        for term, number in _linear_form(part, depth - 1).items():
            form[term] = form.get(term, 0.0) + weight * number
    return {term: number for term, number in form.items() if number}


def _whole_power(base: Expr, exponent: int) -> Expr:
    if exponent == 1:
        return base
    return times(apply("square", _whole_power(base, exponent // 2)), base if exponent % 2 else ONE)


def affine(expr: Expr, x: Expr) -> tuple[Expr, Expr] | None:
    """Write an expression as a + b·x, element by element, where neither a nor b reads x."""
    memo: dict[Expr, tuple[Expr, Expr] | None] = {x: (ZERO, ONE)}

    def split(part: Expr) -> tuple[Expr, Expr] | None:
        if part.op == "stack" and any(arg is x for arg in part.args):
            return None  # at once, since each species of a network asks this of the one stack
        if part not in memo:
            pieces: list[Any] = list(takewhile(bool, map(split, part.args)))
            if len(pieces) < len(part.args):
                memo[part] = None
            else:
                linear = [slope is not ZERO for _, slope in pieces]
                memo[part] = _combine(part, pieces, linear) if any(linear) else (part, ZERO)
        return memo[part]

    return split(expr)


def _combine(expr: Expr, pieces: list[tuple[Expr, Expr]], linear: list[bool]) -> tuple[Expr, Expr] | None:
    if expr.op in ("add", "subtract", "negative"):
        a, b = (
            ZERO if all(part is ZERO for part in side) else expr.with_args(side)
            for side in zip(*pieces, strict=True)
        )
        return a, b
    is_scaled = expr.op == "multiply" and not all(linear)
    if is_scaled or (expr.op == "divide" and not linear[1]):
        at = linear.index(True)
        a, b = (
            ZERO if part is ZERO else expr.with_args([*expr.args[:at], part, *expr.args[at + 1 :]])
            for part in pieces[at]
        )
        return a, b
    return None


def increment(target: Expr, value: Expr) -> Expr | None:
    """d, if the value is written as target + d or target − d."""
    if value.op == "subtract" and value.args[0] is target:
        taken = value.args[1]
        return as_expr(-taken.detail) if taken.op == "number" else -taken
    others = [term for term in value.args if term is not target]
    return reduce(Expr.__add__, others) if value.op == "add" and len(others) == len(value.args) - 1 else None
