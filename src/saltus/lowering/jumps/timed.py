"""Events at times that are expressions, which a path watches for as conditions."""

import numpy as np

from saltus.expr.functions import where
from saltus.expr.graph import Expr, t
from saltus.kernels.events.queue import TICK_ROUNDING
from saltus.lowering.graph.timing import START_TIME
from saltus.model.rules import Event
from saltus.model.symbols import Symbol

END_TIME = Symbol("", "parameter", np.inf, {})  # Each run sets it to the end of its span.


def conditions(event: Event) -> list[Expr]:
    """Each triggers the event by itself, so that two times which are equal trigger it twice."""
    if event.moments:
        return [t == _within_span(time) for time in event.moments]
    return [] if event.condition is None else [event.condition]


def _within_span(time: Expr) -> Expr:
    """A time that only rounding keeps from the span's start, or puts after its end, is moved there."""
    is_start = abs(time - START_TIME) <= 2 * TICK_ROUNDING * abs(START_TIME)
    latest = END_TIME + TICK_ROUNDING * (abs(END_TIME) + abs(START_TIME))
    is_end = (time > END_TIME) & (time <= latest)
    return where(is_start, START_TIME, where(is_end, END_TIME, time))
