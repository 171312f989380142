"""The outcomes of blocks, put together as an xarray Dataset."""

import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from saltus.ensemble import summary
from saltus.ensemble.blocks import Block, Blocks
from saltus.ensemble.earlier import state_attrs
from saltus.ensemble.record import Firings, merged
from saltus.ensemble.results.assembly import Coordinate, aligned, assembled
from saltus.ensemble.results.firings import firing_variables
from saltus.ensemble.results.work import work_attrs
from saltus.ensemble.study import PER_PATH, SET_BY_CALLBACKS, Outcome, Study
from saltus.expr.axes import label_coords, shape, side_by_side
from saltus.expr.calendar import DATE
from saltus.kernels.core.log import LOG_HEAD
from saltus.kernels.state import tables
from saltus.numerics.containers.quantile_sketch import MAX_ENTRIES
from saltus.simulation.memory import require_memory, require_room
from saltus.simulation.parts.events import table_bytes
from saltus.simulation.plan import Plan
from saltus.version import __version__

RESULT_FORMAT = 1
BYTES_PER_ENTRY = 64  # the memory that an entry of a quantile sketch takes while it is merged


class Field(NamedTuple):
    dims: tuple[str, ...]
    dtype: Any


class Results:
    """Takes the blocks in order, and holds the result in memory.

    Attributes:
        done: how many blocks it has taken.
        sums: a summary's sums over the blocks since the last finished point.
    """

    def __init__(self, study: Study, blocks: Blocks) -> None:
        self.study, self.save = study, study.save
        self.times: Any = study.times
        self.calendar = study.plan.model.calendar
        self.done, self.quantile_error = 0, 0.0
        self.sums: summary.Sums = {}
        self.used: set[str] = set()
        self.counts: Counter[str] = Counter()
        self.firings: list[Firings] = []
        self.n_firings = 0
        self.arrays: dict[str, Any] = {}  # NumPy arrays, or in a Store, Zarr arrays
        self.axes = study.plan.model.axes_of(*(expr for _, expr in self.save))
        sweep, statistics = study.sweep.sizes, study.statistics
        inner = {"statistic": len(statistics.labels)} if statistics else {"path": len(study.numbers)}
        self.outer = sweep if study.single else sweep | inner
        outer = tuple(self.outer)
        flag = Field(tuple(sweep), int) if statistics else Field(outer, bool)  # a summary counts them
        self.fields = {name: Field((*outer, "time", *expr.axes), float) for name, expr in self.save} | {
            "t_end": Field(outer, DATE if study.in_dates and not statistics else float),
            "n_jumps": Field(outer, float if statistics else int),
            "stopped": flag,
            "failed": flag,
        }
        self.blocks, self.width = blocks, study.width
        if statistics and statistics.levels:
            columns = self.sizes["time"] * self.width
            require_memory(
                BYTES_PER_ENTRY * columns * min(len(study.numbers), MAX_ENTRIES),
                f"Finding quantiles of {columns:,} values",
                "Ask for fewer times (t_eval) or values (save), or only for means and variances.",
            )
        self.open()

    @property
    def sizes(self) -> dict[str, int]:
        return self.outer | {"time": len(self.times)} | {dim: axis.size for dim, axis in self.axes.items()}

    def open(self) -> None:
        """Refuse a result that would not fit. A lone block's Ensemble does so itself."""
        if self.blocks.size == 1:
            return
        lengths = *self.outer.values(), self.sizes["time"], self.width
        names = *self.outer, "time", "value"
        require_memory(
            8 * math.prod(lengths),
            f"The result, {' × '.join(f'{n:,} ({name})' for n, name in zip(lengths, names, strict=True))},",
            "Ask for fewer times (t_eval) or values (save), or use summary= or store=.",
        )

    def add(self, block: Block, outcome: Outcome) -> None:
        """Take the next block. If its firings do not fit in memory, raise NoRoom and take nothing."""
        if outcome.firings is not None:
            self.keep(outcome.firings)
        self.times, self.used = outcome.times, self.used | outcome.used
        self.counts.update(outcome.work)
        if self.study.statistics is None:
            self.put(block, outcome.arrays)
        else:
            self.sums = summary.merged(self.sums, outcome.arrays) if self.sums else outcome.arrays
            if block.paths.stop == len(self.study.numbers):
                self._summarise(block)
        self.done += 1

    def salvage(self, block: Block, outcome: Outcome) -> None:
        """Take what there is of a block in which a path failed. A summary covers the blocks before it."""
        if self.study.statistics is None:
            count = len(block.points) * (block.paths.stop - block.paths.start)
            whole = {name: _padded(array, count) for name, array in outcome.arrays.items()}
            self.add(block, outcome._replace(arrays=whole))
        elif self.sums:
            self._summarise(block)

    def _summarise(self, block: Block) -> None:
        assert self.study.statistics
        values, total = self.study.statistics.values(self.sums), summary.total(self.sums)
        t_end, n_jumps, stopped, failed = range(-len(PER_PATH), 0)  # the last columns
        arrays = {
            "values": values[..., :t_end],
            "t_end": values[..., t_end],
            "n_jumps": values[..., n_jumps],
            "stopped": total[:, stopped].astype(int),
            "failed": total[:, failed].astype(int),
        }
        self.put(block, arrays)
        self.sums, self.quantile_error = {}, max(self.quantile_error, summary.quantile_error(self.sums))

    def put(self, block: Block, arrays: dict[str, np.ndarray]) -> None:
        outer = [
            side.stop - side.start if (side := block.region.get(dim)) else length
            for dim, length in self.outer.items()
        ]
        values = arrays["values"].reshape(*outer, len(self.times), self.width)
        pieces, places = {}, side_by_side(expr.axes for _, expr in self.save)
        for (name, expr), place in zip(self.save, places, strict=True):
            pieces[name] = values[..., place].reshape(*values.shape[:-1], *shape(expr.axes))
        for name, field in self.fields.items():
            if name not in pieces:
                pieces[name] = arrays[name].reshape(outer[: len(field.dims)])
        if self.fields["t_end"].dtype is DATE:
            pieces["t_end"] = np.asarray(self.calendar.dates(pieces["t_end"]))
        self.write(block, pieces)

    def write(self, block: Block, pieces: dict[str, np.ndarray]) -> None:
        if pieces["t_end"].shape == tuple(self.outer.values()):
            self.arrays = pieces
            return
        self.arrays = self.arrays or self._blank()
        for name, piece in pieces.items():
            self.arrays[name][self.place(name, block)] = piece

    def place(self, name: str, block: Block) -> tuple[slice, ...]:
        return tuple(block.region.get(dim, slice(None)) for dim in self.fields[name].dims)

    def keep(self, firings: Firings) -> None:
        """Keep a block's firings, if memory has room for the table that all the firings will become.

        The first block needs no check, because its log made the same one as it grew.
        """
        rows = self.n_firings + len(firings.time)
        if self.firings:
            require_room(table_bytes(rows, LOG_HEAD + len(firings.observed)))
        self.firings.append(firings)
        self.n_firings = rows

    def _blank(self) -> dict[str, np.ndarray]:
        sizes = self.sizes
        return {
            name: np.full([sizes[dim] for dim in dims], blank(dtype, 0), dtype)
            for name, (dims, dtype) in self.fields.items()
        }

    def dataset(self) -> xr.Dataset:
        arrays = self.arrays or self._blank()
        fields = {name: (self.fields[name].dims, array) for name, array in arrays.items()}
        record, coords = self.record(), self.coords()
        dataset = aligned(fields | record, coords) if record else assembled(fields, coords)
        dataset.attrs = self.attrs()
        return dataset

    def record(self) -> dict[str, xr.Variable]:
        if not self.firings:
            return {}
        sweep, taken = self.study.sweep, {*self.fields, *self.sizes, *self.study.sweep.coords}
        labels = {dim: pd.Index(sweep.coords[dim].values) for dim in sweep.sizes}
        plan = self.study.plan
        record = firing_variables(plan.model, plan.program, merged(self.firings), labels, taken)
        if self.study.in_dates:
            name = next(name for name, column in record.items() if column.attrs.get("column") == "time")
            record[name] = record[name].copy(data=self.calendar.dates(record[name].values))
        return record

    def coords(self) -> dict[str, Coordinate]:
        """The result's coordinates."""
        study = self.study
        coords: dict[str, Coordinate] = {
            name: variable.values if variable.dims == (name,) else variable
            for name, variable in study.sweep.coords.items()
        }
        if study.statistics:
            coords["statistic"] = np.array(study.statistics.labels)
        elif not study.single:
            numbers = study.numbers
            coords["path"] = np.arange(len(numbers)) if isinstance(numbers, range) else numbers
        times = self.calendar.distinct_dates(self.times) if study.in_dates else self.times
        return coords | {"time": times} | label_coords(self.axes)

    def attrs(self) -> dict[str, Any]:
        study, plan, program = self.study, self.study.plan, self.study.plans[-1].program
        variable_rate = ["thinning"] if any(map(_thins, study.plans)) else []
        assigned = {name for name in study.model.symbols if self.counts[SET_BY_CALLBACKS + name]}
        assigned |= study.start.values.keys() if study.start else set()
        attrs = {
            "seed": plan.seed,
            "method": "+".join(sorted(plan.method_name for plan in study.plans)),
            "approximate": int(not plan.method.exact),
            "variable_rate": "+".join(variable_rate + sorted(self.used)) or "none",
            "stepper": plan.stepping.stepper if program.equations.size else "none",
            "version": __version__,
            "format": RESULT_FORMAT,
            **state_attrs(study.model, plan, dict(self.save), study.sweep.columns, assigned),
            **work_attrs(plan, self.counts),
            **self.calendar.attrs,
        }
        if study.device != "cpu":
            attrs["device"] = study.device
        if study.statistics:
            attrs |= {"paths": len(study.numbers), "quantile_error": self.quantile_error}
        return attrs


def blank(dtype: Any, otherwise: Any) -> Any:
    """What stands for a value that no path has given."""
    return np.nan if dtype is float else np.datetime64("NaT", "us") if dtype is DATE else otherwise


def _thins(plan: Plan) -> bool:
    program = plan.program
    if plan.thinning and program.varying.size:
        return True
    return bool(program.windows.size and (program.actions.flags & tables.THINNED).any())


def _padded(array: np.ndarray, count: int) -> np.ndarray:
    if len(array) == count:
        return array
    filler = np.nan if array.dtype == float else 0
    return np.concatenate([array, np.full((count - len(array), *array.shape[1:]), filler, array.dtype)])
