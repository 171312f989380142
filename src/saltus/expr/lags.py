"""Reading the past."""

from typing import Any

from saltus.errors import ModelError
from saltus.expr.graph import Expr, aligned, node, walk


def lag(x: Any, delay: Any, history: Any = None) -> Expr:
    """The value that `x` had `delay` ago.

    Before the path starts it is `history`, a number or an expression of `sl.t` and parameters. By default,
    every symbol in `x` then has its initial value. A delay may vary, and may be 0. Only as much of the past
    is kept as a constant delay needs, or one that is written `np.minimum(delay, longest)`.
    """
    x, delay, before = aligned(x, delay, 0 if history is None else history)
    past = (x,) if history is None else (x, before)
    if delay.op == "number" and not delay.detail >= 0:
        raise ModelError(f"The lag of {x!r} is {delay!r}. A lag must be 0 or more: the future is not known.")
    for part in walk(past):
        if part.op == "draw":
            raise ModelError(
                f"The draw {part.detail.name} has no past. Store it in a variable, and lag that."
            )
    return node("lag", (x, delay, *past[1:]))
