"""Many paths that wait between legs. `Ensemble`, the particle filter and splitting all run on this."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from saltus.ensemble.backends.threads import Job, Worker, noise_keys
from saltus.ensemble.paused.cohort import Cohort
from saltus.ensemble.paused.places import Shape
from saltus.jit.block import copied
from saltus.jit.native import bind
from saltus.jit.structs import Flags, Indices, Longs, Reals
from saltus.kernels import legs
from saltus.kernels.batch import IDLE, Batch, report
from saltus.kernels.driver import begin
from saltus.kernels.state.codes import Family, Status
from saltus.kernels.state.leg import REFRESH, RESEED
from saltus.kernels.state.path import Output, Path
from saltus.kernels.state.tables import TIME
from saltus.lowering.sweeps import Points, Swept
from saltus.model.symbols import Symbol
from saltus.simulation.assignment import require_allowed
from saltus.simulation.buffers import make_room
from saltus.simulation.callbacks import Callback
from saltus.simulation.compiling import with_kernels
from saltus.simulation.integrator import Integrator
from saltus.simulation.plan import Plan

TRIED = 8  # paths
BRIEF = 2e-3  # seconds; starting threads would not pay for a leg that takes less


def _unwatched(job: Job) -> None:
    pass


class PausedPaths(Job):
    """Paths are indexed as in a Job. A leg that fails, or is interrupted, leaves them as they were.

    Attributes:
        slots: those in which paths may differ. All others are as in the plan's `initial`.
        parents: the index of the row that holds each path.
        cohort_of: for each row, its place in `cohorts`.
        assigned: the symbols that have been given values of their own, and no longer follow a definition.
    """

    loops = legs.resume_paths, legs.resume_lanes

    def __init__(
        self, plan: Plan, numbers: range | Longs, seeds: Longs, callbacks: tuple[Callback, ...], threads: int
    ) -> None:
        super().__init__(plan, numbers, np.array([plan.t0]), callbacks, False, None, seeds)
        self.size, self.threads, self.may_idle = len(self.numbers), threads, False
        self._stamps, self._meant, self._seconds = np.full(2, np.inf), np.full(2, np.inf), np.inf
        self._every = np.arange(self.size)
        self.parents, self.cohort_of = self._every, np.zeros(self.size, np.int64)
        self.owed: Flags = np.zeros(self.size, np.uint8)
        self.assigned: set[Symbol] = set()
        self._followers: dict[frozenset[Symbol], Swept] = {}
        program = plan.program
        changing = (program.timing > 0) | (program.cells.family != Family.GIVEN) | bool(callbacks)
        changing[TIME] = False
        self._hold(np.flatnonzero(changing))
        # Python grows each path's buffers, which is slow. So while all can still begin again, a few go first.
        is_private = not (callbacks or plan.thinning or program.calls_out)
        self._may_try = (
            is_private and self.size > 8 * TRIED and bool(program.needs_events or plan.method.buffers)
        )
        self.cohorts = [Cohort(Shape(with_kernels(self._first_path), plan), self.slots, self.size)]

    def _hold(self, slots: Any) -> None:
        self.slots: Indices = slots.astype(np.int32)
        self._column = np.full(len(self.plan.initial), -1)
        self._column[slots] = np.arange(len(slots))

    def _output(self) -> Output:
        return self.plan.output(self._stamps, self.values.reshape(-1), meant=self._meant)

    def _first_path(self) -> Path:
        path = self.plan.path(self._output(), is_watched=False)
        path.x[:] = path.initial = self.plan.initial.copy()
        start = bind(begin)
        if not path.has_events:  # This sets the fields that such a path never changes.
            start(path, 0, 0)
        path.index = IDLE
        return path

    def begin(self, plan: Plan, seeds: Longs, points: Points | None, given: Iterable[Symbol] = ()) -> Reals:
        """Start every path afresh, under a plan with the same Program. Returns the saved values.

        `points` come from the values of the symbols that were `given`.
        """
        self.assigned = {symbol for symbol in given if symbol in plan.program.constants.places}
        if not np.array_equal(plan.initial, self.plan.initial):
            self._followers = {}
        self.plan, self.points, self.seeds[:], self.stopped[:] = plan, points, seeds, 0
        self.keys[:] = noise_keys(plan, seeds)
        self.cohorts = [
            max(self.cohorts, key=lambda cohort: len(cohort.places))
        ]  # It will seldom be outgrown.
        self.parents, self.cohort_of[:] = self._every, 0
        self.cohorts[0].reset(plan.initial)
        if points:
            self.keep(points.slots)
            self.stopped[:] = points.stopped
            self._may_try &= plan.first_time == plan.t0
        return self._leg(plan.first_time, True, _unwatched)

    def advance(self, t: float, watch: Callable[[Job], None] = _unwatched) -> Reals:
        """Take every path to a time, or to its stop. Returns the saved values there, until the next leg."""
        if self._may_try:
            self._may_try = False
            self._leg(t, False, _unwatched, TRIED)
            if len(self.cohorts) > 1:
                self.begin(self.plan, self.seeds, self.points, self.assigned)
        return self._leg(t, False, watch)

    def _leg(self, t: float, is_first: bool, watch: Callable[[Job], None], only: int = 0) -> Reals:
        """With `only` so many paths, it just shows what room they come to need."""
        until = self._stamps[0] = float(self.plan.just_after(t))
        self._meant[0] = t
        if (t == np.inf) != self.may_idle:
            self.may_idle = t == np.inf
            self._dismiss_workers()
        origin = self.cohort_of[self.parents] if len(self.cohorts) > 1 else self.cohort_of
        self._destination, began = origin.copy(), time.perf_counter()
        try:
            for number, cohort in enumerate(list(self.cohorts)):
                leg, self._cohort = cohort.leg, cohort
                members = np.flatnonzero(origin == number) if len(self.cohorts) > 1 else self._every
                leg.is_first, leg.time, leg.until = is_first, t, until
                leg.members, leg.parents, leg.owed = members, self.parents, self.owed
                leg.rows, leg.written = cohort.rows.reshape(-1), cohort.written.reshape(-1)
                self._run_cohort(cohort, only or len(members), watch)
        except BaseException:
            self._dismiss_workers()
            raise
        if only:
            return self.values[:0, 0]
        for cohort in self.cohorts:
            cohort.rows, cohort.written = cohort.written, cohort.rows
        self.parents, self.cohort_of, self.owed[:] = self._every, self._destination, 0
        if len(self.cohorts) > 1:
            used, self.cohort_of = np.unique(self.cohort_of, return_inverse=True)
            self.cohorts = [self.cohorts[number] for number in used]
        if not is_first:
            self._seconds = (time.perf_counter() - began) * len(self.workers)
        return self.values[:, 0]

    def _run_cohort(self, cohort: Cohort, count: int, watch: Callable[[Job], None]) -> None:
        if not count:
            return
        if not cohort.workers:
            self.prepare(self.threads)
            cohort.workers = self.workers
        self.workers = cohort.workers[: 1 if self._seconds < BRIEF or cohort.leg.is_first else count]
        self.open(count)
        for worker in self.workers:
            worker.reopen()
        self.run(watch)
        if error := self.error:
            raise error

    def _dismiss_workers(self) -> None:
        for cohort in self.cohorts:
            cohort.workers = []

    def new_path(self) -> Path:
        return self._own(self._cohort.new_path())

    def _own(self, path: Path) -> Path:
        if self.plan.thinning:  # The closures that call the user's functions belong to one path.
            self.plan.method.link(path, self.plan.setup)
        return path

    def equip(self, batch: Batch) -> None:
        batch.leg = leg = self._cohort.leg
        leg.scatter, leg.gather = bind(legs.scatter), bind(legs.gather)

    def differing_slots(self) -> Indices:
        return self.slots

    def finish(self, batch: Batch, path: Path, status: int) -> None:
        legs.pause(batch, path, status)

    def make_room(self, worker: Worker, path: Path) -> None:
        self._alone(worker.batch, path, lambda twin: make_room(twin, self.plan))

    def restore(self, worker: Worker, path: Path) -> None:
        self._alone(worker.batch, path, lambda twin: Job.restore(self, worker, twin))

    def _alone(self, batch: Batch, path: Path, reshape: Callable[[Path], None]) -> None:
        """A worker's Path must keep its shape. So a copy is reshaped, ends the leg, and joins its like."""
        twin, index, path.index = self._own(copied(path)), int(path.index), IDLE
        reshape(twin)
        integrator = Integrator.watching(self.plan_of(twin), twin, int(self.numbers[index]), self.callbacks)
        status = integrator.drive()
        self.note_assignments(integrator)
        if status == Status.FAILED:
            self.fail(twin)
        legs.set_clock(batch.leg, twin, status)
        report(batch, twin, status)
        if not self.plan.method.keeps_state:  # Any generated loop goes, with its memo.
            twin.aggregator = self.plan.method.build(self.plan.setup)
            self.plan.linked(twin)
        self._destination[index] = number = self._cohort_like(shape := Shape(twin, self.plan))
        self.cohorts[number].written[index] = shape.words()[self.cohorts[number].places]

    def _cohort_like(self, shape: Shape) -> int:
        with self._lock:
            if shape.key not in (keys := [cohort.key for cohort in self.cohorts]):
                self.cohorts.append(Cohort(shape, self.slots, self.size))
                return len(keys)
            return keys.index(shape.key)

    def resample(self, ancestors: Longs) -> None:
        """Nothing is copied until the next leg, which reads each path from its ancestor's row."""
        self.parents = ancestors if self.parents is self._every else self.parents[ancestors]
        self.owed[:], self._may_try = RESEED, False

    def path(self, index: int) -> Path:
        """A copy of one path, which has yet to be given what it is `owed`."""
        row = self.parents[index]
        path = self._own(self.cohorts[self.cohort_of[row]].new_path(row))
        path.output = self.plan.no_output()
        return path

    def _read(self, columns: Callable[[Cohort], Any]) -> Longs:
        found = [cohort.rows[:, columns(cohort)] for cohort in self.cohorts]
        if len(found) > 1:
            return np.stack(found)[self.cohort_of[self.parents], self.parents]
        return found[0] if self.parents is self._every else found[0][self.parents]

    def _write(self, columns: Callable[[Cohort], Any], words: Any) -> None:
        if self.parents is not self._every:
            self.cohort_of = self.cohort_of[self.parents]
            for cohort in self.cohorts:
                cohort.rows.take(self.parents, 0, cohort.written, "clip")
                cohort.rows, cohort.written = cohort.written, cohort.rows
            self.parents = self._every
        for cohort in self.cohorts:
            cohort.rows[:, columns(cohort)] = words
        np.maximum(self.owed, REFRESH, out=self.owed)
        self._may_try = False

    def field(self, name: str) -> np.ndarray:
        """One of the fields of Path that every row holds, by path."""
        return self._read(lambda cohort: [cohort.column(name)])[:, 0].view(Path.fields[name])

    def part(self, of: Callable[[Path], Longs]) -> Longs:
        """One of a Path's arrays of whole numbers, by path."""
        return self._read(lambda cohort: cohort.columns(of(cohort.blank)))

    def set_field(self, name: str, values: np.ndarray) -> None:
        self._write(lambda cohort: cohort.column(name), values.astype(Path.fields[name]).view(np.int64))

    def read(self, slots: Any) -> Reals:
        """These slots, by path."""
        column, table = self._column[slots], np.tile(self.plan.initial[slots], (self.size, 1))
        table[:, column >= 0] = self._read(lambda _: column[column >= 0]).view(float)
        return table

    def write(self, slots: Indices, table: Reals) -> None:
        """Give each path its own values of these slots. Rates and events follow in the next leg."""
        self.keep(slots)
        columns = self._column.take(slots)
        self._write(lambda _: columns, np.ascontiguousarray(table, float).view(np.int64))

    def keep(self, slots: Indices) -> None:
        """Have the rows hold these slots too."""
        if self._column.take(slots).min(initial=0) < 0:
            self._hold(np.union1d(self.slots, slots))
            for cohort in self.cohorts:
                cohort.hold(self.slots)

    def assign(self, values: Mapping[Symbol, Reals]) -> None:
        """Give symbols a flat row of values for each path. The constants that are defined by them follow."""
        constants = self.plan.program.constants
        own = self.assigned | values.keys()
        static = frozenset(symbol for symbol in own if symbol not in constants.varying)
        if static not in self._followers:
            pinned = {symbol for symbol in constants.places if symbol.kind != "parameter"}
            self._followers[static] = Swept(
                constants, static, self.plan.initial, pinned | constants.varying | own
            )
        changes = [(np.r_[constants.places[s]], rows) for s, rows in values.items() if s not in static]
        if not static.isdisjoint(values):
            given = {s: values[s] if s in values else self.read(constants.places[s]) for s in static}
            points = self._followers[static].points(given, self.size)
            changes.append(points[:2])
        for slots, table in changes:
            require_allowed(self.plan, Points(slots, table), values)
        for slots, table in changes:
            self.write(slots, table)
        self.assigned = own

    def copy(self) -> "PausedPaths":
        """The same paths, with the same futures."""
        twin = PausedPaths(
            self.plan, self.numbers[: self.per_point], self.seeds.copy(), self.callbacks, self.threads
        )
        twin.keys[:], twin.assigned, twin.owed = self.keys, set(self.assigned), self.owed.copy()
        twin.adopt(self.slots, [(each.new_path(), each.rows) for each in self.cohorts], self.cohort_of)
        twin.parents = twin._every if self.parents is self._every else self.parents
        return twin

    def adopt(self, slots: Indices, cohorts: list[tuple[Path, Longs]], cohort_of: Longs) -> None:
        """Take over other paths, given a blank and the rows of each of their cohorts."""
        self.cohorts, self.cohort_of, self._may_try = [], cohort_of.copy(), False
        self._hold(slots)
        for blank, rows in cohorts:
            blank.output = self._output()
            self.cohorts.append(cohort := Cohort(Shape(blank, self.plan), slots, self.size))
            cohort.rows[:] = rows
