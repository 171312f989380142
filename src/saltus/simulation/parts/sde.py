"""The settings and the state of a path's stochastic equations."""

import numpy as np

from saltus.errors import ModelError
from saltus.jit.native import bind
from saltus.jit.parking import parking
from saltus.jit.structs import Reals
from saltus.kernels.core.dense import TINY
from saltus.kernels.core.overflow import check_noise
from saltus.kernels.sde import bridge, hazard, step, values
from saltus.kernels.sde.wiener import FOR_CROSSINGS, FOR_VALUES, UNVISITED
from saltus.kernels.state.codes import Family, Form, WindowKind
from saltus.kernels.state.ode import Steps
from saltus.kernels.state.path import Path
from saltus.kernels.state.sde import BY_TERM, Bridge, Saved, SDEState
from saltus.lowering.derived import per_program
from saltus.lowering.graph.timing import Timing
from saltus.lowering.program import Program
from saltus.numerics.containers.lists import Lists
from saltus.numerics.random.stream import Stream
from saltus.simulation.parts.contract import Part, Setup

CHANGE = 0.02  # The step times the drift's slope is kept below this.
FEW_ROWS = 8  # Up to this many rows of output, a bridge saves little.
MOST_ROWS, MOST_WALKED = 128, 2**16  # A bridge makes this many rows at a time, or this many numbers.
FLOOR = 1e-5  # A rough coefficient cannot shorten steps below this share of the span, or of 1 if less.


def attach(path: Path, setup: Setup) -> None:
    program, t0 = setup.program, setup.t0
    table, ode, sources = program.diffusions, path.ode, len(program.diffusions.owner)
    if table.general and not table.enclosed and ode.max_step == np.inf:
        raise ModelError(
            "An SDE calls sl.external on something that varies between jumps, and saltus cannot see inside "
            "it to choose a step. Give max_step."
        )
    is_even = WindowKind.HELD in program.windows.kind and program.request.integrated == "vr_direct"
    if is_even and ode.max_step == np.inf:
        raise ModelError(
            'variable_rate="vr_direct" needs max_step for a rate that noise drives. Give one that is short '
            "beside the rate's changes, or leave variable_rate at its default, which needs none."
        )
    path.sde = noise = SDEState(
        table=table,
        stream=Stream(),
        present=Steps(**{name: np.zeros(table.clocks) for name in Steps.fields}),
        leaping=setup.foresees_jump and path.t1 < np.inf and _is_cut_by_every_jump(program),
        change=CHANGE,
        floor=FLOOR * min(path.t1 - t0, 1.0),
        max_step=ode.max_step,
        rtol=ode.least_rtol,
        atol=setup.stepping.least_atol(TINY),
        **{
            name: np.zeros(len(table.equation) if name in BY_TERM else table.size)
            for name, hint in SDEState.fields.items()
            if hint == Reals
        },
    )
    noise.signs, noise.loading = np.zeros((2, sources))
    noise.keys, noise.parking = np.zeros(sources, np.int64), parking(SDEState, table.clocks)
    noise.ratio = np.zeros(len(table.tie_signs))
    crosses = program.windows.noisy[program.windows.kind == WindowKind.CONDITION].any()
    noise.levels = (FOR_CROSSINGS if crosses else FOR_VALUES) + 1
    noise.node = np.full(sources * noise.levels, UNVISITED)
    noise.left, noise.right = np.zeros((2, len(noise.node)))
    is_dense = len(path.output.times) > FEW_ROWS + 1 and not path.stepping
    if is_dense and not obstacle_to_bridges(program) and _saved(program).n_cells:
        path.has_writer, noise.bridge = 1, _bridge(_saved(program), sources, path.output.times)


def obstacle_to_bridges(program: Program) -> str:
    """Why saved values must be read from the same function of time as all else, if they must."""
    if not np.isin(program.diffusions.form, (Form.BROWNIAN, Form.GEOMETRIC)).all():
        return "not every equation is Brownian or geometric motion"
    return "a rate or a condition reads the noise" if program.windows.noisy.any() else ""


@per_program
def _is_cut_by_every_jump(program: Program) -> bool:
    """And by nothing else, so that a step of exact equations can simply last until the next."""
    actions, channels = program.actions, program.channels.size
    if obstacle_to_bridges(program) or (program.windows.size, actions.size) != (1, channels + 1):
        return False
    action, target = actions.targets.pairs()
    return bool(np.isin(np.arange(channels), action[np.isin(target, program.diffusions.since)]).all())


@per_program
def _saved(program: Program) -> Saved:
    table, plan, slots = program.diffusions, program.output_plan.items, program.output_slots
    is_noisy = program.cells.family[plan] == Family.NOISY
    cells, others = plan[is_noisy], plan[~is_noisy]
    terms = np.flatnonzero(np.isin(table.equation, program.cells.serves[cells]))
    sources = np.unique(table.mixture.pairs(terms)[1])
    return Saved(
        cells=cells,
        n_cells=len(cells),
        sources=sources,
        n_sources=len(sources),
        plan=Lists(start=[0, len(others)], items=others),
        moves=(program.timing[np.append(others, np.setdiff1d(slots, cells))] == Timing.LIVE).any(),
        place=np.where(np.isin(slots, cells), np.searchsorted(cells, slots), -1),
    )


def _bridge(saved: Saved, sources: int, times: Reals) -> Bridge:
    room = max(min(len(times), MOST_ROWS, MOST_WALKED // (sources + saved.n_cells)), 1)
    return Bridge(
        table=saved,
        room=room,
        roots=np.sqrt(np.diff(times, prepend=times[0])),
        walk=np.zeros(sources * room),
        values=np.zeros((saved.n_cells + 1) * room),
        **{name: np.zeros(sources) for name in ("reached", "target", "tilt")},
    )


def link(path: Path, program: Program) -> None:
    path.sde.step = bind(step.step_generally if program.diffusions.general else step.step)
    path.sde.read, path.sde.check = bind(values.read), bind(check_noise)
    if program.windows.noisy.any():
        path.sde.enclose = bind(values.enclose)
    if WindowKind.HELD in program.windows.kind:
        evenly = program.request.integrated == "vr_direct"
        path.sde.hold = bind(hazard.hold_evenly if evenly else hazard.hold_adaptively)
    if path.has_writer:
        path.write = bind(bridge.write_rows)


PART = Part(lambda program: program.diffusions.size, attach, link)
