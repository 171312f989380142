"""One step of the direct method: perform the pending action, and draw the next jump.

It works on single numbers or on vectors of them. It gives a new state, and says whether that is what the
kernels would have reached. `ssa/loop.py` and `ssa/direct.py` are the kernels' version.
"""

import operator
from functools import reduce
from typing import Any

from saltus.codegen.jumps import effects, windows
from saltus.codegen.jumps.draft import Draft, Reader, cell_value, is_among
from saltus.codegen.jumps.finishing import finishers
from saltus.codegen.jumps.memo import Remembering
from saltus.codegen.jumps.ordinary import Spread
from saltus.codegen.jumps.search import Search, search
from saltus.codegen.jumps.state import WORDS, WORDS_BEFORE, moving, nothing
from saltus.codegen.tracer import converted, items, select
from saltus.jit.structs import Reals
from saltus.kernels.core.rates import MAX_RATE
from saltus.kernels.state import tables
from saltus.kernels.state.codes import Family


class Step:
    """Attributes:
    new: the state after the step, and the "delay" and "line" of its action, but for the random streams.
    streams: the words of each lane's stream.
    is_ordinary: whether the step is so, if it `is_in_time` or `write_rows` makes it so.
    finishing: functions that update the Path, each with whether it must finish the step.
    """

    def __init__(self, draft: Draft, by_lane: list[Any], memo: Reals, search: Search = search) -> None:
        """It goes on from what `choice.py` gives: a draft with its "action", and that action by lane."""
        self.draft, self.model, self.program, self.old = draft, draft.model, draft.program, draft.old
        model, old, action = draft.model, draft.old, draft("action")
        self._arithmetic = Remembering(memo, model.operations)
        self._act(action, by_lane)
        for run, truth, spread in model.anchors:
            earlier = draft.snapshot()
            draft.require(old(truth) == 0.0)
            effects.begin_again(draft, run, draft(truth) != 0.0)
            self._spread(spread, earlier)
        self._compute(model.lazy)
        carry = draft("carry")
        self._draw(search)
        if model.relisting:  # Their stays are drawn before the next jump, so that is left to the next step.
            waits = is_among(action, model.relisting)
            for key, value in ("channel", nothing(model)), ("next", draft("now")), ("carry", carry):
                draft[key] = select(waits, value, draft(key))
        self.is_ordinary, self.is_in_time = draft.holds(), draft("now") < old("horizon")
        self.finishing = {finish: is_among(action, actions) for finish, actions in finishers(model).items()}
        keys = [key for key in moving(model) if key not in WORDS] + ["delay", "line"] * bool(model.joining)
        self.new = {key: draft(key) for key in keys}
        self.streams = list(map(operator.or_, draft.streams.words(), self._before))

    def _act(self, action: Any, each: list[Any]) -> None:
        model, draft, old = self.model, self.draft, self.old
        if model.idles:
            draft["t_moved"] = select(action == nothing(model), old("t_moved"), draft("now"))
        is_jump = (action < int(self.program.channels.size)) | is_among(action, model.ends)
        draft["jumps"] = old("jumps") + converted(is_jump, int)
        effects.assign(draft, action)
        names = WORDS_BEFORE if model.draws_on_arrival else ()
        self._before = [dict(zip(names, lane.values(), strict=False)) for lane in draft.streams.words()]
        drawing = items(~is_among(action, model.relisting)) if model.relisting else ()
        draft["wait"], draft["choice"] = draft.streams.exponential(drawing), draft.streams.uniform(drawing)
        effects.add_changes(draft, each)
        if model.joining:
            draft.require(draft("now") + draft("delay") > draft("now"))
        self._spread(model.spread, old)

    def _spread(self, spread: Spread, earlier: Reader) -> None:
        """Bring what follows some changes up to date, as `cells.propagate` does."""
        draft, cells = self.draft, self.program.cells

        def has_changed(window: int) -> Any:
            inputs = sorted(
                {*self.program.windows.inputs.row(window).tolist()} & {*spread.slots, *spread.cells}
            )
            return reduce(operator.or_, (draft(slot) != earlier(slot) for slot in inputs), False)

        for cell in spread.cells:
            if cells.family[cell] == Family.WINDOW:
                window = int(cells.serves[cell])
                windows.renew(draft, window, has_changed(window), self.model.last_spread(cell) is spread)
            else:
                self._compute([cell])
        draft.require(*(draft(cell) == self.old(cell) for cell in spread.watched))
        for window in spread.conditions:
            windows.keep_condition(draft, window, has_changed(window))

    def _compute(self, cells: list[int]) -> None:
        for cell in cells:
            self.draft[cell] = cell_value(
                self.program, cell, self.draft, self.draft.tables_in, self._arithmetic
            )

    def _rate(self, channel: int) -> Any:
        channels, draft, reactants = self.program.channels, self.draft, self.model.reactants(channel)
        factors, cell = list(map(draft, reactants)), int(channels.coefficient[channel])
        if channels.paired[channel]:
            factors[1] = factors[1] - 1.0
        rate = draft(cell) * reduce(operator.mul, factors) if factors else draft(cell)
        if cell in draft.values or not all(map(self._is_count, reactants)):
            draft.require(rate >= 0.0)
        return rate

    def _is_count(self, slot: int) -> bool:
        return bool(self.program.cells.flags[slot] & tables.SPECIES)

    def _draw(self, search: Search) -> None:
        rates = [self._rate(channel) for channel in range(self.program.channels.size)]
        sums: list[Any] = []
        for first in range(0, len(rates), 2):
            pair = [rates[first], *(rates[first] + second for second in rates[first + 1 : first + 2])]
            sums += [sums[first - 1] + part for part in pair] if first else pair
        draft, total = self.draft, sums.pop()
        draft.require(total <= MAX_RATE)
        wait, now = draft("wait") / abs(total) + draft("carry"), draft("now")
        draft["channel"] = search(sums, total, draft("choice")) if sums else 0 * self.old("channel")
        draft["next"], draft["carry"] = now + wait, wait - (now + wait - now)
