"""The generated loop for one path, which keeps its state in registers."""

from functools import partial
from typing import Any

from saltus.codegen.jumps.choice import begun
from saltus.codegen.jumps.draft import overlaid
from saltus.codegen.jumps.finishing import write_rows
from saltus.codegen.jumps.ordinary import ordinary
from saltus.codegen.jumps.search import GuidedSearch
from saltus.codegen.jumps.state import Key, moving, read, write
from saltus.codegen.jumps.step import Step
from saltus.codegen.leaves import Generated
from saltus.codegen.tracer import Local, block, compiled, forever, when
from saltus.jit.structs import Indices, Reals
from saltus.kernels.state.path import Path
from saltus.lowering.derived import per_program
from saltus.lowering.program import Program


class _Registers:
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

    def run(path: Path, memo: Reals, guide: Indices) -> None:
        search = GuidedSearch(guide)
        state = _Registers({key: read(model, path, key) for key in (*moving(model), "horizon")})
        most, work = read(model, path, "most"), Local(path.work)
        with block() as leave:
            for _ in forever():
                known = {key: state[key] for key in state.locals} | {"most": most}
                old = overlaid(known, partial(read, model, path))
                leave(work.value <= 0, likely=False)
                step = Step(*begun(model, old, [old], path.x), memo, search)
                leave(~step.is_ordinary, likely=False)
                for _ in when(~step.is_in_time, likely=False):
                    state["horizon"] = write_rows(model, path, old, step.new["now"])
                    leave(~(step.new["now"] < state["horizon"]))
                new = _Registers(step.new | step.streams[0])
                for finish, is_needed in step.finishing.items():
                    for _ in when(is_needed):
                        finish(model, path, old, new)
                for key in moving(model):
                    state[key] = new[key]
                work.value -= 1
        path.work = work.value
        search.keep_tally()
        write(model, path, state.__getitem__)

    return compiled(run)
