"""Every entry point of the kernels, so that they can be compiled before any model asks for them."""

from saltus.codegen import counts
from saltus.jit import layout
from saltus.jit.deferral import Kernel
from saltus.kernels import batch, driver, lanes, legs, reseed
from saltus.kernels.bounds import brackets, crossings, enclosure, margins, totals, windows
from saltus.kernels.core import (
    actions,
    assignments,
    every_jump,
    log,
    overflow,
    provenance,
    scheduling,
    triggers,
)
from saltus.kernels.dde import delayed, history, history_bounds
from saltus.kernels.events import priorities, queue, stays, tasks, timers
from saltus.kernels.leaping import multinomial
from saltus.kernels.master import flow, series, states, tails, walks
from saltus.kernels.ode import radau, rounding, step_guard, switching
from saltus.kernels.sde import bridge, hazard, step, values
from saltus.kernels.ssa import coupled, hawkes, thinner
from saltus.kernels.ssa.direct import jump_by_generated_code
from saltus.kernels.state.codes import WindowKind
from saltus.kernels.variable_rate import direct, first_reaction
from saltus.lowering.program import Program
from saltus.numerics import gth
from saltus.numerics.arithmetic import balls, floats, intervals
from saltus.numerics.containers import delay_line
from saltus.numerics.containers.quantile_sketch import merge_tallies
from saltus.numerics.containers.rows import add_all
from saltus.numerics.random import keyed
from saltus.numerics.random.distributions import DISTRIBUTIONS
from saltus.numerics.random.resampling import systematic
from saltus.numerics.random.stream import exponential
from saltus.simulation.methods import METHODS
from saltus.simulation.methods.generated import can_generate

_FOR_GENERATED_LOOPS: tuple[Kernel, ...] = (
    lanes.run_lanes,
    jump_by_generated_code,
    exponential,
    scheduling.postpone,
    delay_line.pop,
)
_FOR_CLOSED_FORMS: tuple[Kernel, ...] = windows.close_at, overflow.note_start  # Generated loops call these.
_FOR_PAUSED_PATHS: tuple[Kernel, ...] = (
    *(driver.begin, driver.advance, tasks.serve, actions.perform, reseed.reseed, layout.save, layout.load),
    *(legs.resume_paths, legs.resume_lanes, legs.scatter, legs.gather, legs.mirror),
)
_BY_PART: tuple[tuple[Kernel, ...], ...] = (
    _FOR_CLOSED_FORMS,
    (batch.run_paths, *_FOR_GENERATED_LOOPS, merge_tallies),
    (*_FOR_PAUSED_PATHS, systematic),
    (every_jump.time_next_row, overflow.review, overflow.check_noise, keyed.draw_keyed),
    (multinomial.follow, *counts.CALLED),
    (hawkes.write, thinner.evaluate, thinner.draw, coupled.key_draws),
    (queue.run_first, timers.schedule_tick, priorities.choose_by_priority),
    (assignments.assign, scheduling.defer, triggers.notice, log.observe, provenance.pick_source),
    (stays.update, stays.end, stays.follow_action),
    (windows.renew, windows.accept, windows.open_envelope, windows.open_own_bound),
    (crossings.open_condition, margins.tighten, totals.open_with_totals, brackets.is_bracketed),
    (switching.step, radau.attempt, rounding.measure, step_guard.guard_step, enclosure.enclose_dense),
    (direct.integrate, first_reaction.follow_hazards, first_reaction.guard_hazards),
    (step.step, step.step_generally, values.read, values.enclose, bridge.write_rows),
    (hazard.hold_evenly, hazard.hold_adaptively),
    (delayed.remembering_step, history.recall, history.recall_now),
    (history_bounds.enclose_recalled, history_bounds.recalled_ball, history_bounds.next_piece),
    (states.tabulate, states.explore_all, states.explore_likeliest, states.perform, add_all),
    (walks.wander, tails.uniformise_logs, series.uniformise_series),
    (flow.uniformise, flow.derivative, gth.find_fill, gth.factor, gth.occupy),
)
_LOOPING = "choose", "interp_linear", "interp_previous"  # primitives that cannot be traced into a leaf


def every_kernel() -> set[Kernel]:
    return {
        *(kernel for part in _BY_PART for kernel in part),
        *(kernel for method in METHODS.values() for kernel in (method.jump, method.perform)),
        *(distribution.entry for distribution in DISTRIBUTIONS.values()),
        *(getattr(arithmetic, op) for arithmetic in (floats, intervals, balls) for op in _LOOPING),
    }


def on_demand(program: Program) -> set[Kernel]:
    """Those that are compiled only once a path turns out to be long, stiff or singular, or is paused."""
    kernels = set(_FOR_GENERATED_LOOPS if can_generate(program) else ())
    if kernels and (program.formulas.size or program.windows.driven.any()):
        kernels |= {*_FOR_CLOSED_FORMS}
    if program.compartments and can_generate(program):
        kernels.add(stays.follow_action)
    if program.equations.size:
        kernels |= {radau.attempt, rounding.measure}
    if WindowKind.INTEGRAL in program.windows.kind:
        kernels.add(direct.integrate)
    return kernels.union(_FOR_PAUSED_PATHS)
