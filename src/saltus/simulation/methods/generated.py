"""Giving paths of the direct method the code that is generated for their model. That changes no path."""

import numpy as np

from saltus.codegen.jumps.lanes import lane_functions
from saltus.codegen.jumps.memo import empty_memo
from saltus.codegen.jumps.ordinary import obstacle, ordinary
from saltus.codegen.jumps.search import empty_guide
from saltus.codegen.jumps.single import single_loop
from saltus.jit.native import bind, is_compiling
from saltus.jit.structs import Reals
from saltus.kernels.lanes import LANES, Lanes, vacate
from saltus.kernels.ssa.credit import MOST_CREDIT
from saltus.kernels.ssa.direct import DIRECT, jump_by_generated_code
from saltus.kernels.state.path import Path
from saltus.lowering.derived import per_program
from saltus.lowering.program import Program

LONG_RUN = 100_000  # From this many jumps on, generating code pays even for one path.


def can_generate(program: Program) -> bool:
    return is_compiling() and not (program.request.precise or obstacle(program))


@per_program
def _empty_memo(program: Program) -> Reals:
    return empty_memo(ordinary(program).operations)


def link_loop(path: Path, program: Program, memo: Reals | None = None) -> None:
    """Paths that share a memo must run on one thread."""
    state = path.aggregator
    state.generated, state.general = single_loop(program), bind(DIRECT.jump)
    state.memo = _empty_memo(program).copy() if memo is None else memo
    state.guide = empty_guide()
    path.jump = bind(jump_by_generated_code)


def is_linked(path: Path) -> bool:
    return getattr(path.jump, "function", None) is jump_by_generated_code


def new_lanes(program: Program, paths: list[Path]) -> Lanes:
    """A lane for each path of a Batch. A path enters its lane only after the driver has seen it."""
    functions = lane_functions(program)
    lanes = Lanes(
        **functions._asdict(),
        general=bind(DIRECT.jump),
        moving=np.zeros(LANES * functions.n_moving),
        others=np.zeros(LANES * functions.n_moving),
        fixed=np.zeros(LANES * functions.n_fixed),
        tables=paths[0].initial,
        memo=_empty_memo(program).copy(),
        paths=paths,
        places=np.arange(LANES),
        away=np.zeros(LANES),
        refused=np.arange(LANES),
        credit=MOST_CREDIT,
    )
    for lane in range(LANES):
        vacate(lanes, lane)
    open_lanes(lanes)
    return lanes


def open_lanes(lanes: Lanes) -> None:
    """Have every vacant lane ask for a path."""
    lanes.live = lanes.unserved = len(lanes.paths)
    lanes.refused[:] = np.arange(LANES)
