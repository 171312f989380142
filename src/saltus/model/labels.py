"""The labels that an array without any has in effect, because its elements are paired with labelled ones."""

from collections.abc import Collection, Iterable

from saltus.expr.axes import Axes, Axis
from saltus.expr.graph import Expr, walk
from saltus.model.rules import Rule
from saltus.model.symbols import Symbol


def labels_met(symbol: Symbol, rules: Collection[Rule], others: Iterable[Expr]) -> Axes:
    """A symbol's dimensions, labelled by the first operation or rule that pairs it with labels.

    Failing that, they are labelled as any other symbol among `others` is.
    """
    nodes = list(walk([*(part for rule in rules for part in rule.expressions()), *others]))
    meetings = [(node.axes, node.args) for node in nodes if node.axes and node.op != "take"]
    meetings += [(rule.axes, tuple(rule.expressions())) for rule in rules]
    meetings += [(node.axes, (symbol,)) for node in nodes if isinstance(node, Symbol)]

    def labelled(dim: str, own: Axis) -> Axis:
        for axes, parts in meetings:
            if dim in axes and axes[dim].labels is not None and axes[dim].size == own.size:
                bare = [part for part in parts if dim in part.axes and part.axes[dim].labels is None]
                if any(part is symbol for part in walk(bare)):
                    return axes[dim]
        return own

    return {dim: labelled(dim, axis) if axis.labels is None else axis for dim, axis in symbol.axes.items()}
