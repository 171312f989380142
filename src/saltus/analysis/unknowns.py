"""The values that are estimated, as one vector on a scale without bounds."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from saltus.ensemble.sweep import symbol_of
from saltus.errors import ModelError
from saltus.expr.axes import Sparse, label_coords, size
from saltus.expr.graph import Expr, walk
from saltus.jit.structs import Reals
from saltus.model.instants import instants
from saltus.model.model import Model
from saltus.model.symbols import Symbol, element

INSIDE = 0.01  # A start that lies on a bound moves inwards by this share of its scale.
FARTHEST = 36.0  # from the start, on the free scale; beyond it, a value between two bounds would round to one


class Unknowns:
    """A value with one bound is estimated by the logarithm of its distance, and one with two by its log-odds.

    Attributes:
        places: where each name's flat values lie in the vector.
        start: the model's own values, on the free scale.
        is_whole: the elements that are counts, and are rounded.
    """

    def __init__(self, model: Model, bounds: Mapping[Any, Any], t0: float) -> None:
        self.model, self.symbols, self.places = model, dict[str, Symbol](), dict[str, slice]()
        columns: list[Reals] = []
        for key, ends in bounds.items():
            name = key.name if isinstance(key, Symbol) else key
            symbol = symbol_of(model, name)
            if symbol in set(self.symbols.values()):
                raise ModelError(f"{symbol.name} is to be estimated twice. Keep one.")
            first = sum(column.shape[1] for column in columns)
            self.symbols[name], self.places[name] = symbol, slice(first, first + size(symbol.axes))
            columns.append(_range(model, symbol, ends))
        value, self.low, self.high, whole = np.concatenate(columns, axis=1)
        self.is_whole, self.size = whole > 0, len(value)
        has_low, has_high = np.isfinite(self.low), np.isfinite(self.high)
        self._is_between, self._is_beyond = has_low & has_high, has_low ^ has_high
        self._origin = np.where(has_low, self.low, np.where(has_high, self.high, 0.0))
        self._unit = np.where(self._is_beyond, np.where(has_low, 1.0, -1.0), np.where(value, abs(value), 1.0))
        self._unit[self._is_between] = (self.high - self.low)[self._is_between]
        share = (value - self._origin) / self._unit
        share = np.where((has_low | has_high) & (share == 0), INSIDE, share)
        share = np.where(self._is_between & (share == 1), 1 - INSIDE, share)
        with np.errstate(all="ignore"):
            self.start = np.where(
                has_low | has_high, np.log(share) - np.log1p(-share * self._is_between), share
            )

        self._least, self._most = self.start - FARTHEST, self.start + FARTHEST
        # Iterated filtering calls `natural` at every datum, so it skips what these rule out.
        self._are_all_beyond, self._has_counts = bool(self._is_beyond.all()), bool(self.is_whole.any())
        self._are_positive = self._are_all_beyond and not self.low.any()

        slope = abs(self._unit) * np.where(has_low | has_high, share * (1 - share * self._is_between), 1.0)
        self._reach = np.minimum(np.where(value, abs(value) / slope, 1.0), 1.0)
        self._zoom = np.ones(self.size)
        times = instants(model) if t0 else ()
        for at in (self.places[name] for name, symbol in self.symbols.items() if symbol in times):
            since = abs(value[at] - t0)
            is_late = (since > 0) & (since < abs(value[at])) & ~self._is_between[at]
            self._zoom[at] = np.where(is_late, np.minimum(since / slope[at], 1.0), 1.0)
        self._is_zoomed = bool((self._zoom < 1).any())

    def _plain(self, free: Reals) -> Reals:
        """A late time, such as a year, moves on the scale of its distance from t0, not of its size."""
        return self.start + self._zoom * (free - self.start) if self._is_zoomed else free

    def scattered(self, generator: np.random.Generator, spread: float) -> Reals:
        """A vector near the start. Each value moves by about this share of its size, or of its room."""
        return self.start + spread * self._reach * generator.standard_normal(self.size)

    def near_bounds(self, free: Reals, far: float) -> np.ndarray:
        """The real values that have moved this far towards a finite bound."""
        free = self._plain(free)
        is_near = np.where(self._is_between, abs(free) > abs(self.start) + far, free < self.start - far)
        return np.flatnonzero(is_near & (self._is_between | self._is_beyond) & ~self.is_whole)

    def natural(self, free: Reals) -> Reals:
        """The values that vectors stand for. They lie along the last dimension."""
        free = self._plain(free)
        share = np.exp(np.minimum(np.maximum(free, self._least), self._most))
        if not self._are_all_beyond:
            share = np.where(self._is_between, share / (1 + share), np.where(self._is_beyond, share, free))
        values = share if self._are_positive else self._origin + self._unit * share
        return np.where(self.is_whole, np.rint(values) + 0.0, values) if self._has_counts else values

    def log_jacobian(self, free: Reals) -> float:
        """Of `natural` before rounding, up to a constant."""
        free = self._plain(free)
        if not (abs(free - self.start)[self._is_between | self._is_beyond] < FARTHEST).all():
            return -np.inf
        between = -np.logaddexp(0, free) - np.logaddexp(0, -free)
        return float(np.where(self._is_between, between, free * self._is_beyond).sum())

    def model_at(self, free: Reals) -> Model:
        values = self.natural(free)
        flat = {symbol: values[self.places[name]] for name, symbol in self.symbols.items()}
        return self.model.with_values(
            {s: x.reshape(s.shape) if s.axes else x.item() for s, x in flat.items()}
        )

    def columns(self, free: Reals, names: Any) -> dict[Symbol, Reals]:
        """These names' flat values, for a table of vectors."""
        values = self.natural(free)
        return {self.symbols[name]: values[:, self.places[name]] for name in names}

    def variables(self, free: Reals, dims: tuple[str, ...], suffix: str = "") -> dict[str, Any]:
        """As a Dataset takes them, where `free` has these dimensions before its last."""
        values, outer = self.natural(free), free.shape[:-1]
        return {
            name + suffix: ((*dims, *s.dims), values[..., self.places[name]].reshape(outer + s.shape))
            for name, s in self.symbols.items()
        }

    def coords(self) -> dict[str, np.ndarray]:
        axes = {dim: axis for s in self.symbols.values() for dim, axis in self.model.axes_of(s).items()}
        return label_coords(axes)

    def refuse_names(self, *taken: str) -> None:
        """Refuse a name or a dimension that a result uses for something else."""
        if clash := {*self.symbols, *(dim for s in self.symbols.values() for dim in s.dims)} & set(taken):
            raise ModelError(
                f"The result uses the name {min(clash)!r}, so no unknown can have it. Rename it."
            )

    def labels(self) -> list[str]:
        """Of the vector's elements."""
        return [name + element(s.axes, at) for name, s in self.symbols.items() for at in range(size(s.axes))]

    def acting_throughout(self) -> list[str]:
        """The names of the parameters that rules or observations read, and that may change on the way."""
        model, assigned = self.model, self.model.assigned()
        parts = [part for rule in model.rules.values() for part in rule.expressions()]
        parts += [part for observation in model.observations.values() for part in observation.expressions()]

        def read(roots: list[Expr]) -> Iterator[Expr]:
            for part in walk(roots):
                value = model.value(part) if isinstance(part, Symbol) else None
                if getattr(part, "kind", "parameter") == "parameter" and part not in assigned:
                    yield part
                    yield from read([value]) if isinstance(value, Expr) and not value.has_draws else ()

        found = set(read(parts))
        delays = [part.args[1] for part in found if part.op == "lag"]
        found -= set(read(delays))  # They set how much of the past is kept, so they cannot change.
        return [name for name, symbol in self.symbols.items() if symbol in found]


def _range(model: Model, symbol: Symbol, ends: Any) -> Reals:
    """Four flat rows: the start, the bounds, and whether each element is a count."""
    name, value = symbol.name, model.plain_value(symbol)
    if isinstance(value, Expr | Sparse):
        raise ModelError(
            f"{name} needs plain numbers to start from, not a formula or a sparse array. Set them first."
        )
    if not (isinstance(ends, tuple | list | np.ndarray) and len(ends) == 2):
        raise ModelError(f"The bounds of {name} are {ends!r:.80}. Give (low, high), such as (0, np.inf).")
    ends = [model.calendar.numbered(end, f"A bound of {name}") for end in ends]
    real = Symbol(f"a bound of {name}", "variable", 0.0, model.axes_of(symbol))
    low, high = (
        np.ravel(real.fitted(default if end is None else end))
        for end, default in zip(ends, (-np.inf, np.inf), strict=True)
    )
    value = np.ravel(value)
    if (is_wrong := ~((low <= value) & (value <= high) & (low < high) & np.isfinite(value))).any():
        at = int(is_wrong.argmax())
        raise ModelError(
            f"{name}{element(symbol.axes, at)} starts at {value[at]:g}, which is not within its bounds, from "
            f"{low[at]:g} to {high[at]:g}. Start it between them, with model.with_values, or widen them."
        )
    if is_whole := symbol.kind == "species":  # A count owns the reals that round to it.
        low, high = np.ceil(np.maximum(low, 0)) - 0.4999999, np.floor(high) + 0.4999999
    return np.array([value, low, high, np.full(len(value), is_whole)])
