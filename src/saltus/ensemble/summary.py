"""Statistics over paths, kept as sums and tallies that merge block by block.

Variances merge as in Chan, Golub and LeVeque, The American Statistician 37 (1983). As in xarray, missing
values are skipped, a variance divides by n, and quantiles interpolate linearly.

Values are summed as their excess over an origin, the point of their range that is nearest zero. That keeps
the digits in which large values differ, and whole numbers still add up exactly.
"""

from numbers import Real
from typing import Any

import numpy as np

from saltus.errors import ModelError, unknown
from saltus.jit.native import bind
from saltus.jit.structs import Reals
from saltus.numerics.containers.quantile_sketch import Tallies, merge_tallies

NAMED = ("mean", "var", "std", "min", "max", "count", "median")
MANTISSA_BITS = 52
TALLY_FIELDS = ("start", "shift", "bits", "counts")

Sums = dict[str, Any]  # arrays by point and column, and the fields of their Tallies


class Statistics:
    """What `summary=` asks for. `levels` holds the quantiles among `labels`."""

    def __init__(self, given: Any) -> None:
        self.labels: list[str] = []
        self.levels: dict[str, float] = {}
        for item in given if np.iterable(given) and not isinstance(given, str) else [given]:
            if isinstance(item, str):
                if item not in NAMED:
                    raise ModelError(f"{unknown('statistic', item, NAMED)} A quantile is a number: 0.95.")
                label, level = item, 0.5 if item == "median" else None
            elif isinstance(item, Real) and not isinstance(item, bool) and 0 <= float(item) <= 1:
                label, level = repr(float(item)), float(item)
            else:
                raise ModelError(
                    f"summary has {item!r:.80}. List quantiles from 0 to 1, and any of {', '.join(NAMED)}."
                )
            self.labels.append(label)
            self.levels |= {} if level is None else {label: level}
        if not 0 < len(self.labels) == len(set(self.labels)):
            raise ModelError(f"summary={given!r:.80} must list each statistic once, and at least one.")

    def sums(self, values: Reals) -> Sums:
        """The sums of `values`, which are indexed by point, path and column, and are overwritten."""
        with np.errstate(all="ignore"):
            sums = _tallied(values) if self.levels else {}
            sums |= {"min": np.fmin.reduce(values, axis=1), "max": np.fmax.reduce(values, axis=1)}
            values -= _origin(sums)[:, None]
            excess, missing = values.sum(axis=1), None
            count = np.full(excess.shape, values.shape[1])
            if np.isnan(excess).any():
                values[missing := np.isnan(values)] = 0
                excess, count = values.sum(axis=1), count - missing.sum(axis=1)
            if {"var", "std"} & set(self.labels):
                values -= (excess / count)[:, None]
                if missing is not None:
                    values[missing] = 0
                sums["squares"] = np.square(values, out=values).sum(axis=1)
        return sums | {"excess": excess, "count": count}

    def values(self, sums: Sums) -> Reals:
        """The statistics that these sums give, indexed by point, statistic and column."""
        count = sums["count"]
        with np.errstate(all="ignore"):
            found = sums | {"mean": total(sums) / count}
            if "squares" in sums:
                found |= {"var": sums["squares"] / count, "std": np.sqrt(sums["squares"] / count)}
            for label, level in self.levels.items():
                found[label] = _quantile(sums, level).reshape(count.shape)
        return np.stack([found[label] for label in self.labels], axis=1, dtype=float)


def merged(a: Sums, b: Sums) -> Sums:
    """The sums over the paths of `a` followed by those of `b`."""
    with np.errstate(all="ignore"):
        sums = {"min": np.fmin(a["min"], b["min"]), "max": np.fmax(a["max"], b["max"])}
        origin = _origin(sums)
        first, second = (part["excess"] + part["count"] * (_origin(part) - origin) for part in (a, b))
        sums |= {"excess": first + second, "count": a["count"] + b["count"]}
        if "squares" in a:
            weight = a["count"] / sums["count"] * b["count"]
            between = weight * (first / a["count"] - second / b["count"]) ** 2
            sums["squares"] = a["squares"] + b["squares"] + np.where(weight > 0, between, 0)
    return sums | (_merged_tallies(a, b) if "bits" in a else {})


def total(sums: Sums) -> Reals:
    return sums["count"] * _origin(sums) + sums["excess"]


def _origin(sums: Sums) -> Reals:
    """The point of each column's range that is nearest zero, or zero if it has no finite value."""
    nearest = np.clip(0, sums["min"], sums["max"])
    return np.where(np.isfinite(nearest), nearest, 0)


def quantile_error(sums: Sums) -> float:
    """A bound on the relative error of each value that quantiles are interpolated between."""
    shift = int(sums["shift"].max(initial=0)) if "shift" in sums else 0
    return 2.0 ** (shift - MANTISSA_BITS) if shift else 0.0


def _tallied(values: Reals) -> Sums:
    ordered = np.add(values.transpose(0, 2, 1), 0.0, order="C").reshape(-1, values.shape[1])  # -0 becomes 0
    ordered.sort()
    present = ordered == ordered
    start = np.append(0, np.cumsum(np.count_nonzero(present, axis=1)))
    bits = (ordered.ravel() if start[-1] == ordered.size else ordered[present]).view(np.int64)
    each = {"start": start, "shift": np.zeros_like(start[1:]), "bits": bits, "counts": np.ones_like(bits)}
    return _merged_tallies(each, each | {"start": np.zeros_like(start)})


def _merged_tallies(a: Sums, b: Sums) -> Sums:
    size, room = len(a["shift"]), a["start"][-1] + b["start"][-1]
    bits, counts = np.empty((2, room), np.int64)
    out = Tallies(size=size, start=np.zeros(size + 1), shift=np.zeros(size), bits=bits, counts=counts)
    first, second = (Tallies(**{name: sums[name] for name in TALLY_FIELDS}) for sums in (a, b))
    bind(merge_tallies)(first, second, out)
    used = out.start[-1]
    return {
        "start": out.start,
        "shift": out.shift,
        "bits": bits[:used].copy(),
        "counts": counts[:used].copy(),
    }


def _quantile(sums: Sums, level: float) -> Reals:
    count, passed = sums["count"].ravel(), np.append(0, np.cumsum(sums["counts"]))
    values, position = np.append(sums["bits"].view(float), np.nan), level * np.maximum(count - 1, 0)
    low, high = (
        values[np.searchsorted(passed, passed[sums["start"][:-1]] + rank.astype(np.int64), "right") - 1]
        for rank in (np.floor(position), np.ceil(position))
    )
    return np.where(count == 0, np.nan, np.where(low == high, low, low + (high - low) * (position % 1)))
