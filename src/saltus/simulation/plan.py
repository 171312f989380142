"""A Program with the values and settings of one run, and the Paths that are made from it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from saltus.codegen.functions import enclosure, leaves
from saltus.jit.native import bind
from saltus.jit.structs import Reals
from saltus.kernels.batch import IDLE
from saltus.kernels.core.every_jump import time_next_row
from saltus.kernels.core.overflow import review
from saltus.kernels.core.scheduling import SPENT_EPOCH
from saltus.kernels.state import tables
from saltus.kernels.state.codes import Family, WindowKind
from saltus.kernels.state.path import Output, Path
from saltus.lowering.jumps.timed import END_TIME
from saltus.lowering.program import Program, Request
from saltus.methods import Thinning
from saltus.model.model import Model
from saltus.model.times import finite_times
from saltus.numerics.random.stream import Stream
from saltus.simulation import options
from saltus.simulation.coincidences import Coincidences, has_fixed_waits
from saltus.simulation.lowered import lowered as lowered
from saltus.simulation.methods import METHODS, candidates, named, resolved
from saltus.simulation.methods.contract import Method
from saltus.simulation.parts import dde, integral, parts_of
from saltus.simulation.parts.contract import Setup
from saltus.simulation.tolerances import Stepping
from saltus.version import __version__


def _coincidences(program: Program, t0: float, pausing: bool) -> Coincidences:
    """Those of the last start time are kept."""
    kept = program.derived.get((Coincidences, pausing))
    if kept is None or kept.t0 != t0:
        kept = program.derived[Coincidences, pausing] = Coincidences(program, t0, pausing)
    return kept


@dataclass(eq=False)
class Plan:
    model: Model
    program: Program
    method_name: str
    initial: Reals
    t0: float
    t1: float
    seed: int
    stops: Reals
    max_jumps: int
    options: Any  # The method's own options, if the user gave any.
    stepping: Stepping

    @classmethod
    def make(
        cls,
        model: Model,
        request: Request,
        span: tuple[float, float],
        seed: Any,
        method: Any,
        variable_rate: Any,
        tstops: Any,
        max_jumps: Any,
        stepping: Stepping,
    ) -> "Plan":
        method, method_options = named(method)
        method_options = options.in_numbers(method_options, model.calendar)
        possible = candidates(method)
        may_integrate = any(each.takes_integrated_rates for each in possible)
        request = request._replace(
            thinned=any(each.needs_windows for each in possible),
            held=any(each.holds_rates for each in possible),
            integrated=integral.chosen(variable_rate, method, may_integrate),
        )
        if any(each.needs_terms for each in possible):
            request = request._replace(
                sources="always" if method != "auto" else "" if request.precise else "auto"
            )
        listed = finite_times(model.calendar.numbered(tstops, "tstops"), "tstops")
        stops = np.append(np.unique(listed) if len(listed) else listed, np.inf)
        budget = options.LARGEST if max_jumps is None else options.whole("max_jumps", max_jumps, 0)
        stepping = stepping.checked(model, request.precise)
        request = request._replace(stepped=stepping.stepper != "auto")
        may_branch = any(each.branches for each in possible) and variable_rate == stepping.stepper == "auto"
        program, initial = lowered(model, request, span[0], may_branch)
        if END_TIME in program.constants.places:
            initial = program.constants.fill(model.values | {END_TIME: span[1]}, span[0])
        if program.tapes:
            dde.check_delays(program, initial)
        if program.calls_out:  # A stop at the end keeps it from being called beyond the span.
            stops = np.union1d(stops, span[1])
        method = resolved(method, program)
        seed = options.seed(seed)
        return cls(model, program, method, initial, *span, seed, stops, budget, method_options, stepping)

    @property
    def method(self) -> Method:
        return METHODS[self.method_name]

    @property
    def attrs(self) -> dict[str, Any]:
        """What a result says of how its paths were made."""
        approximate = int(not self.method.exact)
        return {
            "seed": self.seed,
            "method": self.method_name,
            "approximate": approximate,
            "version": __version__,
        }

    @property
    def first_time(self) -> float:
        """It is later than `t0` in a run that carries on another."""
        return float(self.initial[tables.TIME])

    @property
    def setup(self) -> Setup:
        traits = self.method.foresees_jump, self.method.runs_in_lanes
        return Setup(self.model, self.program, self.stepping, self.t0, self.stops, self.options, *traits)

    @property
    def thinning(self) -> Thinning | None:
        return self.options if isinstance(self.options, Thinning) else None

    def path(self, output: Output, stepping: bool = False, is_watched: bool = True) -> Path:
        """A path that is ready for `begin`. An Integrator that `is_watched` needs its event queue."""
        program, setup = self.program, self.setup
        path = Path(
            x=np.empty_like(self.initial),
            initial=self.initial,
            stream=Stream(),
            index=IDLE,
            t1=self.t1,
            until=self.t1,
            max_jumps=self.max_jumps,
            stepping=stepping,
            cells=program.cells,
            channels=program.channels,
            actions=program.actions,
            output=output,
            formulas=program.formulas,
            aggregator=self.method.build(setup),
        )
        request = program.request
        path.has_events = bool(
            stepping or (request.everything and is_watched) or request.record or program.needs_events
        )
        for part in parts_of(path, program):
            part.attach(path, setup)
        return self.linked(path)

    def linked(self, path: Path) -> Path:
        """Give a new, copied or unpickled path its functions."""
        method = self.method
        path.jump = bind(method.jump)
        method.link(path, self.setup)
        path.leaves, path.enclose = leaves(self.program), enclosure(self.program, method.needs_bounds)
        if path.output.every_jump:
            path.time_next_row = bind(time_next_row)
        if self.program.formulas.size:
            path.review = bind(review)
        if path.has_events:
            path.events.perform = bind(method.perform)
        for part in parts_of(path, self.program):
            part.link(path, self.program)
        return path

    def is_idle(self, path: Path) -> bool:
        """Whether an endless path has no output or change ahead, though its equations could be stepped on."""
        program, windows = self.program, self.program.windows
        if (
            not windows.size
            or path.until < np.inf
            or not path.pending
            or min(path.t_next, path.due, path.output.times[path.output.row]) < np.inf
        ):
            return False
        watchers = program.cells.serves[program.cells.family == Family.TRIGGER]
        runs = program.actions.later[watchers]
        heeded = (program.actions.flags[runs] & tables.SILENT == 0) & (
            path.events.epochs[runs - program.channels.size] != SPENT_EPOCH
        )
        # No jump is pending under an envelope that is not zero, so what multiplies it is.
        is_quiet = (windows.kind == WindowKind.ENVELOPE) & (path.x[windows.cell] != 0)
        return (
            not (heeded.any() and WindowKind.CONDITION in windows.kind)
            and (
                is_quiet
                | np.isin(windows.kind, (WindowKind.ODE_STEP, WindowKind.SDE_STEP, WindowKind.RANGE))
                | (windows.trigger >= 0)
            ).all()
        )

    def just_after(self, times: Any, pausing: bool = False) -> Any:
        """Times within the span, moved past any event or arrival that only rounding puts after them."""
        program = self.program
        if program.actions.timers or END_TIME in program.constants.places or has_fixed_waits(program):
            times = _coincidences(program, self.t0, pausing).just_after(times)
        return np.minimum(np.maximum(times, self.t0), self.t1)

    def no_output(self) -> Output:
        return self.output(np.array([np.inf]), np.empty(0))

    def output(
        self, times: Reals, values: Reals, every_jump: bool = False, meant: Reals | None = None
    ) -> Output:
        """`times` has room for one more than the rows of a path. They may be `just_after` those `meant`."""
        slots = self.program.output_slots
        return Output(
            plan=self.program.output_plan,
            slots=slots,
            width=len(slots),
            times=times,
            meant=times if meant is None else meant,
            rows=len(times) - (not every_jump),
            values=values,
            every_jump=every_jump,
            moves=self.program.output_moves,
            tentative=np.nan,
        )
