"""Everything that one `solve` asks for, and `run_block`, the unit of work that threads and Dask both map."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from saltus.ensemble.backends.gpu.device import CudaEnsemble
from saltus.ensemble.backends.threads import Ensemble
from saltus.ensemble.blocks import Block
from saltus.ensemble.results.firings import firing_rows
from saltus.ensemble.results.summary import Statistics
from saltus.ensemble.sweep import Sweep
from saltus.errors import ModelError, SimulationError
from saltus.jit.structs import Longs, Reals
from saltus.lowering.jumps.hawkes import recognise
from saltus.lowering.sweeps import Points, Swept
from saltus.model.model import Model
from saltus.simulation import variable_rate
from saltus.simulation.callbacks import Callback
from saltus.simulation.plan import Plan

DEVICES = {"cpu": Ensemble, "cuda": CudaEnsemble}
PER_PATH = ("t_end", "n_jumps", "stopped", "failed")
_preparing = threading.Lock()  # so that threads do not each build what a Program keeps for all


class Study:
    """Attributes:
    plans: one, unless values decide the method. Then `choices` says which each point follows.
    numbers: of each point's paths. A `single` path has no dimension in the result.
    """

    def __init__(
        self,
        model: Model,
        plan_for: Callable[[Model], Plan],
        sweep: Sweep,
        numbers: range | Longs,
        single: bool,
        times: Reals | None,
        callbacks: tuple[Callback, ...],
        go_on: bool,
        statistics: Statistics | None,
        device: str,
    ) -> None:
        self.sweep, self.numbers, self.single, self.times = sweep, numbers, single, times
        self.callbacks, self.go_on, self.statistics, self.device = callbacks, go_on, statistics, device
        self.plan = self._plan_at(model, 0, plan_for)
        self.plans, self.choices = [self.plan], np.zeros(sweep.size, np.int8)
        if sweep.size > 1 and recognise(self.plan.model):
            for point in range(1, sweep.size):
                plan = self._plan_at(self.plan.model, point, plan_for)
                self.choices[point] = plan.method != self.plan.method
                if self.choices[point] == len(self.plans):
                    self.plans.append(plan)
        self.swept = [
            Swept(plan.program.constants, sweep.columns, plan.initial) for plan in self.plans if sweep.columns
        ]

    def _plan_at(self, model: Model, point: int, plan_for: Callable[[Model], Plan]) -> Plan:
        try:
            return plan_for(self.sweep.at(model, point))
        except ModelError as error:
            if point:
                raise ModelError(f"{error} {self.sweep.describe(point)}") from None
            raise

    def groups(self, points: range) -> Iterator[tuple[Plan, range, Points | None]]:
        """Runs of these points that follow one plan: the plan, the points, and their values."""
        if not self.swept:
            yield self.plan, points, None
            return
        first = points.start
        for choice, group in groupby(self.choices[points.start : points.stop].tolist()):
            run, plan = range(first, first + len(list(group))), self.plans[choice]
            try:
                values = self.swept[choice].points(self.sweep.values(run), len(run))
            except ModelError:
                for point in run:  # to name the first that is to blame
                    self._plan_at(plan.model, point, partial(_filled, plan))
                raise
            yield plan, run, values
            first = run.stop


def _filled(plan: Plan, model: Model) -> Plan:
    return replace(plan, model=model, initial=plan.program.constants.fill(model.values, plan.t0))


class Outcome(NamedTuple):
    """What a block gave. After an `error`, it may hold fewer points than the block has."""

    arrays: dict[str, Any]  # "values" and those PER_PATH, by point and path together; or a summary's sums
    times: Reals
    firings: Reals | None
    used: set[str]  # the methods that integrated rates
    work: Counter[str]
    error: SimulationError | None


def run_block(study: Study, block: Block, threads: int, watch: Callable[[Ensemble], None]) -> Outcome:
    """Simulate a block. `watch` is called now and then, and may end the work by raising."""
    outcome = _joined(list(_simulated(study, block, threads, watch)))
    if study.statistics is None or outcome.error:
        return outcome
    columns = np.column_stack([array.reshape(len(array), -1) for array in outcome.arrays.values()])
    outcome.arrays.clear()
    sums = study.statistics.sums(columns.reshape(len(block.points), -1, columns.shape[1]))
    return outcome._replace(arrays=sums)


def _simulated(
    study: Study, block: Block, threads: int, watch: Callable[[Ensemble], None]
) -> Iterator[Outcome]:
    for plan, points, values in study.groups(block.points):
        numbers, seeds = study.numbers[block.paths], study.sweep.seeds[points.start : points.stop]
        ensemble = DEVICES[study.device](
            plan, numbers, study.times, study.callbacks, study.go_on, values, seeds
        )
        with _preparing:
            ensemble.prepare(threads)
        ensemble.run(watch)
        yield _outcome(study, ensemble, points.start)
        if ensemble.error:
            return


def _outcome(study: Study, ensemble: Ensemble, first: int) -> Outcome:
    """Times that a path did not reach are NaN."""
    program, values, times = ensemble.plan.program, ensemble.values, ensemble.times
    paths = [path for worker in ensemble.workers for path in worker.paths]
    if times is None:
        output = paths[0].output
        times = output.times[: output.row].copy()
        values = output.values[: output.row * output.width].reshape(1, output.row, output.width).copy()
    elif np.count_nonzero(ensemble.rows < len(times)):
        values[np.arange(len(times)) >= ensemble.rows[:, None]] = np.nan
    per_path = ensemble.t_end, ensemble.n_jumps, ensemble.stopped.view(bool), ensemble.failed.view(bool)
    if ensemble.error and study.swept:
        point = study.sweep.describe(first + ensemble.worst // ensemble.per_point)
        ensemble.error.args = (f"{ensemble.error} {point} Replay that model, without the sweep.",)
    work = ensemble.counts()
    work["accepted"] = int(ensemble.n_jumps.sum())
    return Outcome(
        {"values": values, **dict(zip(PER_PATH, per_path, strict=True))},
        times,
        firing_rows(ensemble, first) if program.request.record else None,
        set(variable_rate.used(program, paths) if program.windows.size else ()),
        work,
        ensemble.error,
    )


def _joined(parts: list[Outcome]) -> Outcome:
    if len(parts) == 1:
        return parts[0]
    arrays, times, firings, _, _, error = parts[-1]
    return Outcome(
        {name: np.concatenate([part.arrays[name] for part in parts]) for name in arrays},
        times,
        None if firings is None else np.concatenate([part.firings for part in parts]),
        set().union(*(part.used for part in parts)),
        sum((part.work for part in parts), Counter()),
        error,
    )
