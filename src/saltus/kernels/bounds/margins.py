"""Tight bounds on a condition whose terms move together.

Interval arithmetic forgets that they do, so it decides x > y only over stretches in which each moves less
than the gap between them. Such a difference is a *margin*. Where its ball shows that a Chebyshev fit misses
nothing (see `interpolation_error.py`), the fit bounds it instead, however small the gap. A margin that is
only rounding keeps its value over the stretch.
"""

from saltus.jit.native import inline
from saltus.kernels.bounds.enclosure import enclose_cell, value_at
from saltus.kernels.bounds.interpolation_error import FAR, NODES, follow_balls, gain_of, span_of
from saltus.kernels.state.bounds import Margins
from saltus.kernels.state.path import Path
from saltus.kernels.state.tables import TIME
from saltus.numerics.chebyshev import interpolate

FIRST, LAST, SAMPLES = NODES, NODES + 1, NODES + 2  # the stretch's ends are sampled after the nodes
NEGLIGIBLE = 1e-14  # what a fit may miss, as a share of the margin's interval
TAIL, ONLY_ROUNDING = 4, 200.0  # the last terms of a fit are rounding, and so is a margin within this many


def tighten(path: Path, state: Margins, window: int, first: float, last: float) -> None:
    """Enclose a window's cells from `first` to `last`, into `low` and `high`."""
    bounds, table, nodes = path.bounds, path.bounds.table, state.series.basis.nodes
    margins, offset = table.margins.items, table.margins.start[window]
    count = table.margins.start[window + 1] - offset
    for at in range(SAMPLES):
        time = first + (last - first) * nodes[at] if at < NODES else first if at == FIRST else last
        value_at(path, window, time)
        for margin in range(count):
            state.samples[margin * SAMPLES + at] = path.x[margins[offset + margin]]
    follow_balls(path, window, first + (last - first) / 2, span_of(last - first, FAR))
    bounds.low[TIME], bounds.high[TIME], margin = first, last, 0
    for step in range(table.plan.start[window], table.plan.start[window + 1]):
        cell = table.plan.items[step]
        enclose_cell(path, cell)
        if margin < count and cell == margins[offset + margin]:
            width = bounds.high[cell] - bounds.low[cell]
            if gain_of(FAR, NODES) * bounds.radius[cell] < NEGLIGIBLE * width:
                bounds.low[cell], bounds.high[cell] = _fitted(state, margin * SAMPLES)
            margin += 1


@inline
def _fitted(state: Margins, row: int) -> tuple[float, float]:
    terms, at_first, at_last = state.series.terms, state.samples[row + FIRST], state.samples[row + LAST]
    for node in range(NODES):
        state.series.samples[node] = state.samples[row + node]
    interpolate(state.series)
    swing = steepest = tail = 0.0
    for k in range(1, NODES):
        swing, steepest = swing + abs(terms[k]), steepest + k * k * abs(terms[k])  # by Markov's inequality
        tail = max(tail, abs(terms[k])) if k >= NODES - TAIL else 0.0
    if abs(terms[0]) + swing <= ONLY_ROUNDING * tail:
        return at_first, at_first
    low, high = min(at_first, at_last), max(at_first, at_last)
    if steepest < 2 * abs(terms[1]):  # it is monotone
        return low, high
    return min(low, terms[0] - swing), max(high, terms[0] + swing)
