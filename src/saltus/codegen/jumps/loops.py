"""The generated functions that repeat a step: on one path, and on lanes."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from saltus.codegen.jumps.finishing import follow_queue, write_rows
from saltus.codegen.jumps.lane import overlaid
from saltus.codegen.jumps.memo import empty_memo
from saltus.codegen.jumps.ordinary import ordinary
from saltus.codegen.jumps.state import KINDS, Key, moving, read, write
from saltus.codegen.jumps.step import Step, remembered
from saltus.codegen.leaves import Generated
from saltus.codegen.tracer import (
    Local,
    any_of,
    block,
    compiled,
    converted,
    count,
    forever,
    items,
    load,
    reinterpreted,
    scratch,
    select,
    store,
    when,
)
from saltus.jit.machine import Effort
from saltus.jit.structs import Reals
from saltus.kernels.lanes import HORIZON, LANES, Lanes
from saltus.kernels.state.path import Path
from saltus.lowering.derived import per_program
from saltus.lowering.program import Program

FEW_CHANNELS = 8  # With more, vectors of four lanes would not fit in the registers.


def new_memo(program: Program) -> Reals:
    return empty_memo(remembered(ordinary(program)))


class _Locals:
    """A state in registers."""

    def __init__(self, first: dict[Key, Any]) -> None:
        self.locals = {key: Local(value) for key, value in first.items()}

    def __getitem__(self, key: Key) -> Any:
        return self.locals[key].value

    def __setitem__(self, key: Key, value: Any) -> None:
        self.locals[key].value = value


@per_program
def single_loop(program: Program) -> Generated:
    """Makes ordinary steps on a path, for as long as it can and has `work` left."""
    model = ordinary(program)

    def run(path: Path, memo: Reals) -> None:
        state: Any = _Locals({key: read(model, path, key) for key in (*moving(model), "horizon")})
        allowed, spent = read(model, path, "most"), path.n_jumps + path.work
        most = select(spent < allowed, spent, allowed)
        with block() as leave:
            for _ in forever():
                known = {key: state[key] for key in state.locals} | {"most": most}
                old = overlaid(known, partial(read, model, path))
                step = Step(model, old, [old], path.x, memo)
                leave(~step.is_ordinary, likely=False)
                for _ in when(~step.is_in_time, likely=False):
                    state["horizon"] = write_rows(model, path, old, step.new["now"])
                    leave(~(step.new["now"] < state["horizon"]))
                new = _Locals(step.new | step.apart[0])
                for _ in when(step.uses_queue):
                    follow_queue(model, path, old, new)
                for key in moving(model):
                    state[key] = new[key]
        path.work = spent - state["jumps"]
        write(model, path, state)

    return compiled(run)


class _Rows:
    """The state of `width` lanes, in an array that has a row of LANES numbers for each key."""

    def __init__(self, rows: dict[Key, int], array: Reals, lane: Any, width: int = 1) -> None:
        self.rows, self.array, self.lane, self.width = rows, array, lane, width

    def _place(self, key: Key) -> Any:
        return self.lane + LANES * self.rows.setdefault(key, len(self.rows))

    def __getitem__(self, key: Key) -> Any:
        return reinterpreted(load(self.array, self._place(key), self.width), KINDS.get(key, float))

    def __setitem__(self, key: Key, value: Any) -> None:
        store(self.array, self._place(key), reinterpreted(converted(value, KINDS.get(key, float)), float))

    def update(self, values: Mapping[Any, Any]) -> None:
        for key, value in values.items():
            self[key] = value


class LaneFunctions(NamedTuple):
    """What `Lanes` needs: its functions, and the numbers of its rows."""

    step: Generated
    load: Generated
    unload: Generated
    n_moving: int
    n_fixed: int


class _List:
    """Lanes, in the order in which they are added."""

    def __init__(self) -> None:
        self.array, self.length = scratch(LANES + 1, np.int64), Local(0)

    def add(self, first: Any, truths: Any) -> None:
        """Append, without a branch, those of a vector of lanes for which something holds."""
        for lane, truth in enumerate(items(truths)):
            self.array[self.length.value] = first + lane
            self.length.value += converted(truth, int)

    def __iter__(self) -> Iterator[Any]:
        return (self.array[at] for at in count(0, self.length.value))


@per_program
def lane_functions(program: Program) -> LaneFunctions:
    model = ordinary(program)
    rows: dict[Key, int] = {key: row for row, key in enumerate(moving(model))}
    fixed_rows: dict[Key, int] = {"horizon": HORIZON}

    width = 4 if program.channels.size <= FEW_CHANNELS else 2

    def step(lanes: Lanes, before: Reals, after: Reals) -> int:
        def old(lane: Any, width: int, key: Key) -> Any:
            own = (rows, before) if key in moving(model) else (fixed_rows, lanes.fixed)
            return _Rows(*own, lane, width)[key]

        held, queueing, refused = _List(), _List(), Local(0)
        for group in count(0, (lanes.live + (width - 1)) >> width.bit_length() - 1):
            first = group * width
            each = [partial(old, first + lane, 1) for lane in range(width)]
            made = Step(model, partial(old, first, width), each, lanes.tables, lanes.memo)
            _Rows(rows, after, first, width).update(made.new)
            for lane, apart in enumerate(made.apart):
                _Rows(rows, after, first + lane).update(apart)
            is_done = made.is_ordinary & made.is_in_time
            for _ in when(any_of(~is_done), likely=False):
                held.add(first, ~is_done)
                verdicts = {"ordinary": made.is_ordinary} | (
                    {"queued": made.uses_queue} if model.delayed else {}
                )
                _Rows(rows, after, first, width).update(verdicts)
            if model.delayed:
                queueing.add(first, is_done & made.uses_queue)
        for lane in held:
            new, is_done = _Rows(rows, after, lane), Local(False)
            for _ in when((new["ordinary"] != 0) & (lanes.away[lane] == 0)):
                horizon = write_rows(model, lanes.paths[lane], partial(old, lane, 1), new["now"])
                _Rows(fixed_rows, lanes.fixed, lane)["horizon"], is_done.value = horizon, new["now"] < horizon
            lanes.refused[refused.value] = lane
            refused.value += converted(~is_done.value, int)
            if model.delayed:
                queueing.add(lane, is_done.value & (new["queued"] != 0))
        for lane in queueing if model.delayed else ():
            follow_queue(model, lanes.paths[lane], partial(old, lane, 1), _Rows(rows, after, lane))
        return refused.value

    def load_lane(path: Path, state: Reals, fixed: Reals, lane: int) -> None:
        values = {key: read(model, path, key) for key in (*moving(model), *fixed_rows)}
        for key, value in values.items():
            _Rows(*((fixed_rows, fixed) if key in fixed_rows else (rows, state)), lane)[key] = value

    def unload_lane(path: Path, state: Reals, lane: int) -> None:
        write(model, path, _Rows(rows, state, lane))  # type: ignore[arg-type]

    # Tracing the step finds the fixed rows, so it goes first.
    functions = [compiled(step, Effort.FULL), compiled(load_lane), compiled(unload_lane)]
    return LaneFunctions(*functions, len(rows), len(fixed_rows))  # type: ignore[call-arg]
