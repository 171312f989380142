"""The first half of a step, which each lane makes alone: its action's effect, and its random numbers.

Effects differ by action, so they need a branch. The rest works on integers, which leaves the processor's
vector units to the second half.
"""

import operator
from collections.abc import Callable, Iterable
from functools import reduce
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from saltus.codegen.jumps.ordinary import Ordinary
from saltus.codegen.jumps.state import LARGEST_COUNT, WORDS, Key, nothing
from saltus.codegen.leaves import computed
from saltus.codegen.tracer import Local, call, cases, constant, scratch, select, when
from saltus.jit.structs import Reals
from saltus.kernels.state import tables
from saltus.kernels.state.codes import Family
from saltus.lowering.program import Program
from saltus.numerics.arithmetic import floats
from saltus.numerics.arithmetic import maths as m
from saltus.numerics.random.distributions import DISTRIBUTIONS
from saltus.numerics.random.stream import EDGES, Stream, bits, exponential, layer_of, uniform, within_layer

Values = dict[Any, Any]  # by Key
Reader = Callable[[Key], Any]


def cell_value(program: Program, cell: int, read: Reader, tables_in: Reals, arithmetic: Any = floats) -> Any:
    """The value of a sum or a formula, as `cells.compute` finds it."""
    family, inputs = program.cells.family[cell], program.cells.inputs.row(cell).tolist()
    if family != Family.SUM:
        return computed(program.families[family], inputs.__getitem__, read, tables_in, arithmetic)[-1]
    pairs = zip(inputs[::2], inputs[1::2], strict=True)
    return sum((read(b) if a == tables.ONE else read(a) * read(b) for a, b in pairs), 0.0)


def is_among(action: Any, actions: Iterable[int]) -> Any:
    return reduce(operator.or_, (action == each for each in actions), False)


class FirstHalf:
    """Attributes:
    values: what this half sets. Besides parts of the state, it has the "wait" and the "choice" that draw the
        next jump. Where the model needs them, it has the "height" that thins a candidate, the "action" with
        its "delay", and whether its effect is "valid".
    """

    def __init__(self, model: Ordinary, old: Reader, tables_in: Reals) -> None:
        self.model, self.old, self.tables_in = model, old, tables_in
        self.values: Values = {}
        self.stream = cast(Stream, SimpleNamespace(**{word: old(word) for word in WORDS}))
        self.action, self.now = old("channel"), old("next")
        if model.delayed:
            self._take_arrival()
        if thinned := model.flagged(tables.THINNED):
            self.values["height"] = self._uniform_if(is_among(self.action, thinned))
        if model.delayed:
            self._take_delay()
        if model.compound:
            self._perform()
        self.values |= {"wait": self._exponential(), "choice": uniform(self.stream)}
        self.values |= {word: getattr(self.stream, word) for word in WORDS}

    def _take_arrival(self) -> None:
        """An arrival that is due before the pending jump replaces it. Ties are left to the driver."""
        old, model = self.old, self.model
        arrives = is_among(old("arrival"), model.arrivals) & (self.action != nothing(model))
        arrives &= old("due") < self.now
        self.action = select(arrives, old("arrival"), self.action)
        self.now = select(arrives, old("due"), select(self.now < old("due"), self.now, np.nan))
        self.values |= {"action": self.action, "now": self.now, "carry": select(arrives, 0.0, old("carry"))}

    def _take_delay(self) -> None:
        """One that a plan computes is replaced later. An action that is not delayed waits for ever."""
        delay, read = np.inf, overlaid({tables.TIME: self.now}, self.old)
        for channel in self.model.delayed:
            slot = int(self.model.program.actions.delay[channel])
            delay = select(self.action == channel, read(slot), delay)
        self.values["delay"] = delay

    def _uniform_if(self, is_wanted: Any) -> Any:
        before, value = vars(self.stream).copy(), uniform(self.stream)
        for word in WORDS:
            setattr(self.stream, word, select(is_wanted, getattr(self.stream, word), before[word]))
        return value

    def _exponential(self) -> Any:
        """The kernels' own function starts again for the few that the ziggurat does not accept at once."""
        before, edges = vars(self.stream).copy(), constant(EDGES)
        word = bits(self.stream)
        value = within_layer(word, edges[layer_of(word)])
        results = {key: Local(each) for key, each in (vars(self.stream) | {"value": value}).items()}
        for _ in when(value >= edges[layer_of(word) + 1], likely=False):
            for key, each in _sampled(exponential, before, "value").items():
                results[key].value = each
        vars(self.stream).update({word: results[word].value for word in WORDS})
        return results["value"].value

    def _perform(self) -> None:
        model = self.model
        first = {slot: self.old(slot) for slot in model.assigned} | vars(self.stream) | {"valid": True}
        first |= {"delay": self.values["delay"]} if model.delayed else {}
        results = {key: Local(value) for key, value in first.items()}
        is_live = self.old("horizon") == self.old("horizon")  # An empty lane has no stream to draw from.
        for action in cases(select(is_live, self.action, nothing(model)), model.compound):
            for key, value in self._effect(action).items():
                results[key].value = value
        self.values |= {key: result.value for key, result in results.items()}
        vars(self.stream).update({word: self.values[word] for word in WORDS})

    def _effect(self, action: int) -> Values:
        """What `actions.change` does before it adds the changes. It fails only where this is not valid."""
        program, actions = self.model.program, self.model.program.actions
        known = self._planned(action)
        new: Values = {word: known(word) for word in WORDS}
        checks = []
        if action in self.model.delayed:
            new["delay"] = known(int(actions.delay[action]))
        targets = actions.targets.row(action).tolist()
        for slot, source in zip(targets, actions.sources[actions.targets.places(action)], strict=True):
            flags = program.cells.flags[slot]
            value = new[slot] = self.now if flags & tables.SINCE else known(int(source))
            if flags & tables.SPECIES:
                new[slot] = value + 0.0
                checks.append((value == m.rint(value)) & (value >= 0.0) & (value <= LARGEST_COUNT))
            else:
                checks.append(value == value)
        for slot in (slot for slot in targets if program.cells.flags[slot] & tables.CLOSED):
            checks.append(_stays_finite(program, slot, overlaid(new, self.old)))
        return new | {"valid": reduce(operator.and_, checks, True)}

    def _planned(self, action: int) -> Reader:
        """The slots and the stream, once an action's plan has been followed."""
        program, known = self.model.program, vars(self.stream) | {tables.TIME: self.now}
        read = overlaid(known, self.old)
        for cell in program.actions.plan.row(action).tolist():
            family, inputs = program.cells.family[cell], program.cells.inputs.row(cell).tolist()
            if family == Family.SUM or isinstance(program.families[family], tuple):
                known[cell] = cell_value(program, cell, read, self.tables_in)
                continue
            arguments, places = scratch(len(inputs)), constant(np.arange(len(inputs), dtype=np.int32))
            for at, slot in enumerate(inputs):
                arguments[at] = read(slot)
            entry = DISTRIBUTIONS[program.families[family].name].entry
            known |= _sampled(entry, known, cell, 0, arguments, places, 0)
        return read


def overlaid(values: Values, read: Reader) -> Reader:
    return lambda key: values[key] if key in values else read(key)


def _sampled(sampler: Callable[..., float], words: Values, key: Key, *arguments: Any) -> Values:
    """Call a kernel whose last argument is a Stream. Gives its result under `key`, and the new words."""
    stream = scratch(len(WORDS), np.uint64)
    for at, word in enumerate(WORDS):
        stream[at] = words[word]
    return {key: call(sampler, *arguments, stream)} | {word: stream[at] for at, word in enumerate(WORDS)}


def _stays_finite(program: Program, since: int, read: Reader) -> Any:
    """Whether a closed form that begins again can never overflow."""
    table, i = program.formulas, program.cells.serves[since]
    start, inflow, decay = (read(int(slots[i])) for slots in (table.anchor, table.inflow, table.decay))
    return (abs(start) + abs(inflow) + abs(decay) < np.inf) & (decay >= 0.0)
