"""One step of the direct method: perform the pending action, and draw the next jump.

After its first half (`first_half.py`) it works on single numbers or on vectors of them. Lanes branch apart
only to check a condition or to fill the memo. It gives a new state, and says whether that is what the kernels
would have reached. `ssa/loop.py` and `ssa/direct.py` are the kernels' version.
"""

import operator
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from saltus.codegen.jumps.finishing import finishers
from saltus.codegen.jumps.first_half import FirstHalf, Reader, Values, cell_value, is_among, overlaid
from saltus.codegen.jumps.memo import Remembering
from saltus.codegen.jumps.ordinary import Ordinary
from saltus.codegen.jumps.state import WORDS, Key, moving, nothing
from saltus.codegen.tracer import Local, constant, converted, items, load, select, vector, when
from saltus.jit.structs import Reals
from saltus.kernels.bounds.windows import SHARE
from saltus.kernels.core.rates import MAX_RATE
from saltus.kernels.state import tables
from saltus.numerics.arithmetic import intervals
from saltus.numerics.arithmetic import maths as m

MAX_COUNTED = 8  # This many cumulative rates are compared one by one. More are bisected first.


class Step:
    """Attributes:
    new: the state after the step, but for the parts that are `apart`.
    apart: for each lane, its random stream and its "delay".
    is_ordinary: whether the step is so, if it `is_in_time` or `write_rows` makes it so.
    finishing: functions that update the Path, each with whether it must finish the step.
    """

    def __init__(
        self, model: Ordinary, old: Reader, each: Sequence[Reader], tables_in: Reals, memo: Reals
    ) -> None:
        """`old` reads all lanes as vectors, and `each` reads one of them."""
        halves = [FirstHalf(model, lane, tables_in).values for lane in each]
        self.apart = [{key: half[key] for key in half if key in (*WORDS, "delay")} for half in halves]
        earlier, each = old, list(map(overlaid, halves, each))
        old = overlaid({key: vector([half[key] for half in halves]) for key in halves[0]}, old)
        self.model, self.program, self.old = model, model.program, old
        performed, now = ("action", old("now")) if model.delayed else ("channel", old("next"))
        action = old(performed)
        is_jump = converted(action < int(self.program.channels.size), int)
        self.values: Values = {"now": now, "jumps": old("jumps") + is_jump}
        self._read = overlaid(self.values, old)
        self.checks = [old("jumps") < old("most")]
        self.checks += [action != channel for channel in model.obstacles]
        self.checks += [old("valid")] if model.compound else []
        self.checks += [now + old("delay") > now] if model.delayed else []
        self._thin(action)
        self._add_changes([lane(performed) for lane in each])
        arithmetic = Remembering(memo, model.operations)
        for cell in (*model.derived, *model.lazy):
            self.values[cell] = cell_value(self.program, cell, self._read, tables_in, arithmetic)
        self.checks += [self.values[cell] == old(cell) for cell in model.watched]
        self.checks += [self._holds_on(window, earlier, tables_in) for window in model.conditions]
        self._draw()
        self.is_ordinary = reduce(operator.and_, self.checks)
        self.is_in_time = now < old("horizon")
        self.finishing = {finish: is_among(action, actions) for finish, actions in finishers(model).items()}
        self.new = {key: self._read(key) for key in moving(model) if key not in WORDS}

    def _thin(self, action: Any) -> None:
        """Accept a candidate that lies under the lower bound of its rate."""
        program, old, thinned = self.program, self.old, self.model.flagged(tables.THINNED)
        for window in self.model.envelopes:
            is_thinned = is_among(action, (one for one in thinned if program.actions.window[one] == window))
            is_under = old("height") * abs(old(int(program.windows.cell[window]))) < old(("floor", window))
            self.checks.append(is_under | ~is_thinned)
            self.values["strain", window] = old(("strain", window)) - select(is_thinned, SHARE, 0.0)

    def _add_changes(self, chosen: list[Any]) -> None:
        model, actions = self.model, self.program.actions
        amounts = np.zeros((nothing(model) + 1, len(model.written) + len(model.written) % 2))
        for each in model.actions:
            changed = np.searchsorted(model.written, actions.changes.row(each))
            amounts[each, changed] = actions.amounts[actions.changes.places(each)]
        table, rows = constant(amounts.ravel()), [each * amounts.shape[1] for each in chosen]
        together = min(len(rows), 2)  # Lanes load two columns at once, and transpose them.
        for column, slot in enumerate(model.written):
            if amounts[:, column].any():
                near = [load(table, row + column - column % together, together) for row in rows]
                self.values[slot] = self._read(slot) + vector([items(n)[column % together] for n in near])
            if any(-amounts[each, column] > self._reactants(each).count(slot) for each in model.actions):
                self.checks.append(self._read(slot) >= 0.0)

    def _holds_on(self, window: int, earlier: Reader, tables_in: Reals) -> Any:
        """Whether a condition keeps its value for the rest of its window, as in `bounds/crossings.py`."""
        program, table = self.program, self.program.windows
        inputs = set(table.inputs.row(window).tolist()) & {*self.model.written, *self.model.derived}
        has_changed = reduce(operator.or_, (self._read(slot) != earlier(slot) for slot in sorted(inputs)))
        verdicts = []
        for lane, is_needed in enumerate(items(has_changed)):
            verdict = Local(True)
            for _ in when(is_needed):
                end, held = self._own(lane, ("end", window)), self._own(lane, int(table.cell[window]))
                known: Values = {tables.TIME: (self._own(lane, "now"), m.before(end))}
                bounds = overlaid(known, partial(self._as_interval, lane))
                for cell in table.plan.row(window).tolist():
                    known[cell] = cell_value(program, cell, bounds, tables_in, intervals)
                low, high = bounds(int(table.source[window]))
                verdict.value = (low == held) & (high == held) & (end < np.inf)
            verdicts.append(verdict.value)
        return vector(verdicts)

    def _own(self, lane: int, key: Key) -> Any:
        return items(self._read(key))[lane]

    def _as_interval(self, lane: int, key: Key) -> tuple[Any, Any]:
        return self._own(lane, key), self._own(lane, key)

    def _reactants(self, action: int) -> list[int]:
        """The counts that a channel's rate is a multiple of, so that it cannot fire without them."""
        channels = self.program.channels
        if action >= channels.size:
            return []
        return [
            int(slot[action]) for slot in (channels.owner, channels.partner) if slot[action] != tables.ONE
        ]

    def _rate(self, channel: int) -> Any:
        channels = self.program.channels
        factors, cell = list(map(self._read, self._reactants(channel))), int(channels.coefficient[channel])
        if channels.paired[channel]:
            factors[1] = factors[1] - 1.0
        rate = self._read(cell) * reduce(operator.mul, factors) if factors else self._read(cell)
        if cell in self.values or not all(self._is_count(slot) for slot in self._reactants(channel)):
            self.checks.append(rate >= 0.0)
        return rate

    def _is_count(self, slot: int) -> bool:
        return bool(self.program.cells.flags[slot] & tables.SPECIES)

    def _draw(self) -> None:
        rates = [self._rate(channel) for channel in range(self.program.channels.size)]
        sums: list[Any] = []
        for first in range(0, len(rates), 2):
            pair = [rates[first], *(rates[first] + second for second in rates[first + 1 : first + 2])]
            sums += [sums[first - 1] + part for part in pair] if first else pair
        total, now = abs(sums.pop()), self.values["now"]
        self.checks.append(total <= MAX_RATE)
        wait = self.old("wait") / total + self._read("carry")
        threshold = self.old("choice") * total
        self.values["channel"] = _passed(sums, threshold) if sums else 0 * self.old("channel")
        self.values |= {"next": now + wait, "carry": wait - (now + wait - now)}


def _total(terms: list[Any]) -> Any:
    """By halves, which makes the chain of additions short."""
    half = len(terms) // 2
    return _total(terms[:half]) + _total(terms[half:]) if half else terms[0]


def _passed(sums: list[Any], threshold: Any) -> Any:
    """How many of these increasing sums the threshold has reached."""
    if len(sums) <= MAX_COUNTED:
        return _total([converted(each <= threshold, int) for each in sums])
    half = len(sums) // 2
    is_far = sums[half] <= threshold
    rest = [select(is_far, sums[at - half], sums[at]) for at in range(half)]
    return select(is_far, len(sums) - half, 0) + _passed(rest, threshold)
