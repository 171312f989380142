"""Initial values that read what an algebraic rule determines."""

from saltus.errors import ModelError
from saltus.expr.graph import Expr, walk
from saltus.expr.transforms import ZERO, affine, rewriter
from saltus.model.model import Model
from saltus.model.rules import Algebraic


def with_solved_starts(model: Model) -> Model:
    """Substitute the rules' solutions into initial values, which would otherwise read a first guess."""
    rules: dict[Expr, Algebraic] = {
        rule.variable: rule for rule in model.rules.values() if isinstance(rule, Algebraic)
    }
    solved: dict[Expr, Expr] = {}

    def substituted(part: Expr) -> Expr:
        return rewriter(substituted)(solved[part]) if part in solved else part

    while rules:
        values = map(model.value, model.symbols.values())
        read = [part for part in walk(value for value in values if isinstance(value, Expr)) if part in rules]
        if not read:
            break
        rule = rules.pop(read[0])
        line = affine(rewriter(substituted)(rule.derivative), rule.variable)
        if line is None or line[1] is ZERO:
            raise ModelError(
                f"An initial value reads {rule.variable!r}, whose algebraic rule is not linear in it. "
                "Give that initial value as a number."
            )
        solved[rule.variable] = -line[0] / line[1]
        model = model.with_values({rule.variable.name: solved[rule.variable]})
    return model
