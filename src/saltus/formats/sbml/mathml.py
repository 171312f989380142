"""libsbml's syntax trees as expressions."""

import math
from collections.abc import Mapping

import libsbml

from saltus.errors import ModelError, unknown
from saltus.expr.graph import Expr, as_expr
from saltus.expr.transforms import ZERO
from saltus.formats.sbml.operations import BUILDERS, SCOPED, Names

MAX_EXPANSION = 20_000  # operations in one formula, once its functions are written out
NUMBERS = frozenset({libsbml.AST_INTEGER, libsbml.AST_REAL, libsbml.AST_REAL_E, libsbml.AST_RATIONAL})
# Before Level 3 had them, tools wrote draws and derivatives as annotations on a function with a dummy body.
ANNOTATED = ("http://sbml.org/annotations/distribution", "http://sbml.org/annotations/symbols")
DERIVATIVE = "en.wikipedia.org/wiki/Derivative"


class Formula:
    """Reads one formula. `bound` holds local parameters or, within a function, its arguments."""

    def __init__(self, names: Names, functions: Mapping[str, libsbml.FunctionDefinition]) -> None:
        self.names, self.functions = names, functions
        self._calls: list[str] = []
        self._operations = 0

    def read(self, tree: libsbml.ASTNode, bound: Mapping[str, Expr]) -> Expr:
        kind = tree.getType()
        if kind == libsbml.AST_NAME:
            name = tree.getName()
            return bound[name] if name in bound else self.names.value(name)
        if kind in NUMBERS:
            return as_expr(_number(tree, kind))
        self._operations += 1
        if self._operations > MAX_EXPANSION:
            raise ModelError(f"With its functions written out, the formula has over {MAX_EXPANSION:,} steps.")
        operands = _operands(tree, kind)
        if kind == libsbml.AST_FUNCTION_RATE_OF or (kind == libsbml.AST_FUNCTION and self._is_rate_of(tree)):
            return self._rate_of(operands, bound)
        args = [self.read(operand, bound) for operand in operands]
        if kind == libsbml.AST_FUNCTION:
            return self._call(tree.getName(), args)
        if (builder := SCOPED.get(kind) or BUILDERS.get(kind)) is None:
            raise ModelError(f"The operation {tree.getName()!r} is not supported.")
        counts, build = builder
        if len(args) not in counts:
            raise ModelError(f"{tree.getName() or tree.getOperatorName()} cannot take {len(args)} arguments.")
        return build(self.names, *args) if kind in SCOPED else build(*args)

    def _is_rate_of(self, call: libsbml.ASTNode) -> bool:
        function = self.functions.get(call.getName())
        return function is not None and DERIVATIVE in function.getAnnotationString()

    def _rate_of(self, operands: list[libsbml.ASTNode], bound: Mapping[str, Expr]) -> Expr:
        if len(operands) != 1 or operands[0].getType() != libsbml.AST_NAME:
            raise ModelError("rateOf takes one id.")
        if (name := operands[0].getName()) not in bound:
            return self.names.rate(name)
        return self.names.rate(self.names.id_of(bound[name])) if self._calls else ZERO

    def _call(self, name: str, args: list[Expr]) -> Expr:
        if name not in self.functions:
            raise unknown("function", name, self.functions)
        function = self.functions[name]
        if name in self._calls:
            raise ModelError(f"The function {name!r} calls itself.")
        if function.getBody() is None or any(uri in function.getAnnotationString() for uri in ANNOTATED):
            raise ModelError(
                f"The function {name!r} has no body, or only an annotation defines it. "
                "Write it out, or use Level 3's distrib package."
            )
        if len(args) != function.getNumArguments():
            raise ModelError(
                f"The function {name!r} takes {function.getNumArguments()} arguments, not {len(args)}."
            )
        self._calls.append(name)
        value = self.read(
            function.getBody(), {function.getArgument(i).getName(): arg for i, arg in enumerate(args)}
        )
        self._calls.pop()
        return value


def _number(tree: libsbml.ASTNode, kind: int) -> float:
    if kind == libsbml.AST_REAL_E and math.isfinite(tree.getMantissa()):  # libsbml's product rounds twice
        digits, _, exponent = f"{tree.getMantissa()!r}".partition("e")
        return float(f"{digits}e{int(exponent or 0) + tree.getExponent()}")
    return tree.getValue()


def _operands(tree: libsbml.ASTNode, kind: int) -> list[libsbml.ASTNode]:
    """A node's operands, flattened where libsbml has nested a long sum or product to the left."""
    later: list[libsbml.ASTNode] = []
    while True:
        children = [tree.getChild(at) for at in range(tree.getNumChildren())]
        if kind not in (libsbml.AST_PLUS, libsbml.AST_TIMES) or not children or children[0].getType() != kind:
            return children + later[::-1]
        tree = children[0]
        later += children[:0:-1]
