"""A model's symbols and formulas for its mean field, where counts are real numbers."""

import copy
from typing import Any

import numpy as np

from saltus.expr.graph import Expr, apply, as_expr, walk
from saltus.expr.transforms import over, rewriter, times
from saltus.model.amounts import unrounded
from saltus.model.model import Model
from saltus.model.rules import ODE, Algebraic, Event, Jump, Rule, base
from saltus.model.symbols import Symbol, claim


class RealTerms:
    """Rewrites a model's expressions in terms of real variables, in the units of its file."""

    def __init__(self, model: Model, jumps: dict[str, Jump]) -> None:
        self.model, self.rewrite = model, rewriter(self._rewrite)
        self._taken = {*model.symbols, *model.outputs, *model.rules}
        self._symbols: dict[Expr, Symbol] = {}
        self._moved = {base(target) for jump in jumps.values() for target in jump.effect}
        self.counts: dict[Expr, str] = {jump.count: name for name, jump in jumps.items() if jump.is_counted}

    def fresh(self, name: str) -> str:
        return claim(name, self._taken)

    def is_constant(self, expr: Expr) -> bool:
        assigned = {base(target) for rule in self.model.rules.values() for target in rule.effect}
        for part in walk([expr]):
            if part.op in ("draw", "time"):
                return False
            if isinstance(part, Symbol):
                if part.kind != "parameter" or part in assigned:
                    return False
                if isinstance(value := self.model.value(part), Expr) and not self.is_constant(value):
                    return False
        return True

    def symbol(self, old: Any) -> Symbol:
        if old not in self._symbols:
            self._symbols[old] = self._symbol(old)
        return self._symbols[old]

    def _symbol(self, old: Symbol) -> Symbol:
        if old in self.counts:
            zero = np.zeros(old.shape) if old.axes else 0.0
            return Symbol(self.fresh(f"{self.counts[old]}_count"), "variable", zero, old.axes)
        value = self.model.value(old)
        if isinstance(value, Expr):
            value = self.unscaled(old.name, value)
            value = value.detail if value.op == "number" and not old.axes else value
        elif old.name in self.model.molecules_per_unit:
            value = value / self.model.molecules_per_unit[old.name]
        kind = "variable" if old.kind == "species" or old in self._moved else old.kind
        return old if kind == old.kind and value is old.value else Symbol(old.name, kind, value, old.axes)

    def _scale(self, name: str) -> Expr:
        return as_expr(self.model.molecules_per_unit.get(name, 1))

    def unscaled(self, name: str, molecules: Expr) -> Expr:
        return _divided(self.rewrite(unrounded(molecules)), self._scale(name))

    def in_units(self, symbol: Any, molecules: Expr) -> Expr:
        return self.unscaled(symbol.name, molecules)

    def _rewrite(self, expr: Expr) -> Expr:
        if isinstance(expr, Symbol):
            return times(self.symbol(expr), self._scale(expr.name))
        if expr.op == "choose":
            return expr.args[0] ** expr.args[1] / apply("gamma", expr.args[1] + 1)
        return _divided(*expr.args) if expr.op == "divide" else expr

    def rule(self, old: Rule) -> Rule:
        """A rule other than a jump, rewritten. It keeps its count."""
        new = copy.copy(old)
        for field, part in vars(old).items():
            if isinstance(part, Expr) and field != "count":
                setattr(new, field, self.symbol(part) if field == "variable" else self.rewrite(part))
        if isinstance(old, Event) and old.moments:
            vars(new)["moments"] = tuple(map(self.rewrite, old.moments))
        if isinstance(old, ODE) and not isinstance(old, Algebraic):
            vars(new)["derivative"] = self.in_units(old.variable, old.derivative)
        new.effect = {}
        for target, value in old.effect.items():
            new_target = self.symbol(target) if isinstance(target, Symbol) else self.rewrite(target)
            new.effect[new_target] = self.in_units(base(target), value)
        return new


def _divided(a: Expr, b: Expr) -> Expr:
    """a / b. A change of unit and its reverse cancel exactly."""
    cancels = b.op == "number" and b.detail and a.op == "multiply" and a.args[1] is b
    return a.args[0] if cancels else over(a, b)
