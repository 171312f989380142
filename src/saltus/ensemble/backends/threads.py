"""Running many paths, on threads that release the GIL."""

import threading
import weakref
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial

import numpy as np

from saltus.ensemble.backends.route import Route
from saltus.errors import SimulationError
from saltus.jit.structs import Longs, Reals
from saltus.kernels.batch import COUNTS, IDLE, Batch, report
from saltus.kernels.state.codes import Fault, Status
from saltus.kernels.state.path import Path
from saltus.lowering.sweeps import Points
from saltus.simulation import options
from saltus.simulation.budget import INTERVAL, Pace
from saltus.simulation.buffers import make_room
from saltus.simulation.callbacks import Callback
from saltus.simulation.compiling import with_kernels
from saltus.simulation.failures import failure
from saltus.simulation.integrator import Integrator
from saltus.simulation.memory import require_memory
from saltus.simulation.parts.events import FIRST_ROWS
from saltus.simulation.plan import Plan

SHARES_PER_WORKER = 4
BYTES_PER_PATH = 40  # the memory that a path's result takes, apart from its saved values


class Ensemble:
    """The paths of one block, for each of its `points` in turn, and their results so far.

    Attributes:
        seeds: the seed of each point.
        values: by path, time and saved number. A path has filled its first `rows`.
        rank: orders the paths by point, and then by number.
        error: why the path of rank `worst`, the lowest that failed, did so.
    """

    def __init__(
        self,
        plan: Plan,
        numbers: range | Longs,
        times: Reals | None,
        callbacks: tuple[Callback, ...],
        go_on: bool,
        points: Points | None,
        seeds: Longs,
    ) -> None:
        self.plan, self.times, self.callbacks, self.go_on = plan, times, callbacks, go_on
        self.points, self.seeds, self.per_point = points, seeds, len(numbers)
        count = len(numbers) * len(seeds)
        shape = count, FIRST_ROWS if times is None else len(times), len(plan.program.output_slots)
        require_memory(
            shape[0] * (8 * shape[1] * shape[2] + BYTES_PER_PATH),
            "The result, {:,} paths × {:,} times × {:,} values,".format(*shape),
            "Ask for fewer paths, fewer times (t_eval) or fewer values (save), or use summary= or store=.",
        )
        numbers = np.arange(numbers.start, numbers.stop) if isinstance(numbers, range) else numbers
        self.numbers = self.rank = numbers
        if points:
            self.numbers = np.tile(numbers, len(seeds))
            self.rank = np.add.outer(np.arange(0, count, len(numbers)), numbers.argsort().argsort()).ravel()
        self.values = np.empty(shape)
        self.t_end = np.full(count, np.nan)
        self.n_jumps, self.rows = np.zeros((2, count), np.int64)
        self.stopped, self.failed = np.zeros((2, count), np.uint8)
        self.error: SimulationError | None = None
        self.workers: list[Worker] = []
        self._next, self.worst, self.cancelled = 0, options.LARGEST, False
        self._lock = threading.Lock()

    def prepare(self, threads: int) -> None:
        """Compile what is needed."""
        count = min(threads, len(self.numbers))
        load = -(-len(self.numbers) // count)
        self.workers = with_kernels(lambda: [Worker(self, load) for _ in range(count)])

    def run(self, watch: Callable[["Ensemble"], None]) -> None:
        if len(self.workers) == 1:
            return self.workers[0].run(lambda: watch(self))
        with ThreadPoolExecutor(len(self.workers)) as pool:
            try:
                running = {pool.submit(worker.run, lambda: None) for worker in self.workers}
                while running:
                    done, running = wait(running, INTERVAL, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
                    watch(self)
            finally:
                self.cancelled = True

    def fraction_done(self) -> float:
        plan, done = self.plan, sum(worker.batch.done for worker in self.workers)
        running = [path.t - plan.t0 for worker in self.workers for path in worker.paths if path.index != IDLE]
        return (done + sum(running) / (plan.t1 - plan.t0)) / len(self.numbers)

    def counts(self) -> Counter[str]:
        return Counter({name: sum(int(getattr(w.batch, name)) for w in self.workers) for name in COUNTS})

    def share(self, batch: Batch) -> None:
        """Give a batch the next range of indices. The ranges shrink, so that workers finish together."""
        with self._lock:
            first, left = self._next, len(self.numbers) - self._next
            self._next += -(-left // (1 if len(self.workers) == 1 else SHARES_PER_WORKER * len(self.workers)))
            batch.next, batch.end, batch.last = first, self._next, self._next == len(self.numbers)

    def is_wanted(self, index: int | slice) -> np.ndarray:
        """After a failure, only paths of lower rank matter."""
        return self.rank[index] < self.worst

    def plan_of(self, path: Path) -> Plan:
        """The plan with the seed that replays this path."""
        return replace(self.plan, seed=int(self.seeds[path.index // self.per_point]))

    def fail(self, path: Path) -> None:
        number, self.failed[path.index] = int(self.numbers[path.index]), 1
        if self.go_on and path.fault != Fault.RAISED:
            return
        error = failure(self.plan_of(path), path, number)
        if not isinstance(error, SimulationError):
            raise error
        with self._lock:
            if not self.go_on and self.is_wanted(path.index):
                self.error, self.worst = error, int(self.rank[path.index])


def _new_path(ensemble: Ensemble) -> Path:
    plan, times = ensemble.plan, ensemble.times
    stamps = np.full(FIRST_ROWS, np.inf) if times is None else np.append(plan.just_after(times), np.inf)
    path = plan.path(plan.output(stamps, ensemble.values.reshape(-1), times is None), times is None)
    if ensemble.points:
        path.initial = plan.initial.copy()
    return path


class Worker:
    def __init__(self, ensemble: Ensemble, load: int) -> None:
        self.ensemble = weakref.proxy(ensemble)  # a cycle would keep the result alive after its last use
        plan = ensemble.plan
        self.batch = Batch(
            paths=[_new_path(ensemble)],
            numbers=ensemble.numbers,
            per_point=ensemble.per_point,
            seeds=ensemble.seeds,
            t_end=ensemble.t_end,
            n_jumps=ensemble.n_jumps,
            stopped=ensemble.stopped,
            rows=ensemble.rows,
        )
        if points := ensemble.points:
            self.batch.swept, self.batch.points = points.slots, points.values.ravel()
            self.batch.n_swept = len(points.slots)
        self._integrators: dict[int, Integrator] = {}
        if plan.program.request.precise:
            from saltus.ensemble.backends.mpmath import make_precise  # which needs mpmath

            make_precise(self.batch, plan)
            ensemble.values = np.asarray(self.paths[0].output.values).reshape(ensemble.values.shape)
            ensemble.t_end = np.asarray(self.batch.t_end)
        self.route = Route(plan, self.batch, load, partial(_new_path, self.ensemble))

    @property
    def paths(self) -> list[Path]:
        return self.batch.paths

    def run(self, tick: Callable[[], None]) -> None:
        ensemble, batch, pace = self.ensemble, self.batch, Pace(self.ensemble.plan.program)
        ensemble.share(batch)
        while not ensemble.cancelled:
            status = pace.run(batch, *self.route.call)
            path = self.paths[batch.caller]
            if status == Status.DRAINED:
                if batch.last:
                    return
                ensemble.share(batch)
            elif status == Status.PAUSED and ensemble.plan.is_idle(path):
                report(batch, path, Status.REACHED)
            elif status == Status.PAUSED:
                self.route.review(path)
            elif status == Status.FULL:
                make_room(path, ensemble.plan)
                self.route.note_growth(path)
            elif status == Status.CALLING:
                self._integrator(path).call_back()
            elif status == Status.FAILED:
                ensemble.fail(path)
                report(batch, path, status)
            if ensemble.error:
                self._drop_unwanted()
            tick()

    def _integrator(self, path: Path) -> Integrator:
        ensemble, index = self.ensemble, int(path.index)
        if index not in self._integrators:
            plan, number = ensemble.plan_of(path), int(ensemble.numbers[index])
            self._integrators = {index: Integrator.watching(plan, path, number, ensemble.callbacks)}
        return self._integrators[index]

    def _drop_unwanted(self) -> None:
        ensemble, batch = self.ensemble, self.batch
        if not ensemble.is_wanted(slice(batch.next, batch.end)).any():
            batch.next = batch.end
        for at, path in enumerate(self.paths):
            if path.index != IDLE and not ensemble.is_wanted(path.index):
                path.index = IDLE
                self.route.drop(at)
