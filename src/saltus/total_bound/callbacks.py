"""The caller's three functions, in the form that the kernel steps call.

Bounds and samples are read by their fields' names, so that functions written for op-engine work unchanged.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from saltus.errors import ModelError, SimulationError
from saltus.kernels.ssa.total_bound import Outcome, TotalBound, is_valid_bound
from saltus.total_bound.arrays import REAL_KINDS, Library, to_float
from saltus.total_bound.contract import (
    Array,
    RateBoundFunction,
    ThinningSample,
    ThinningSampler,
    TotalRateBound,
)
from saltus.total_bound.failures import sketch
from saltus.total_bound.network import Network


@dataclass
class Callbacks:
    """Checks the kinds and shapes of what comes back. These run only uncompiled, so they may raise."""

    network: Network
    propensity: Callable[[float, Array], Array]
    rate_bound: Any
    sampler: ThinningSampler

    def record(self, max_candidates: int) -> TotalBound:
        """The state of a new path's thinning.

        It has a `TotalBound`'s fields as plain attributes. They are quicker in Python, and keep times as
        Python floats, which do not promote a callback's float32 arithmetic to float64.
        """
        channels, dtype = math.prod(self.network.rate_shape), self.network.counts.dtype
        bound: Any = SimpleNamespace(**dict.fromkeys(TotalBound.fields, 0))
        vars(bound).update(
            model=self,
            query=Callbacks.query,
            evaluate=Callbacks.evaluate,
            draw=Callbacks.draw,
            constant=not callable(self.rate_bound),
            single=dtype == np.float32,
            max_candidates=max_candidates,
            channels=channels,
            cumulative=np.zeros(channels + 1),
        )
        if bound.constant:
            bound.offered = constant_bound(self.rate_bound, bound.single)
        return bound

    def query(self, bound: TotalBound, t: float, limit: float) -> int:
        ask_bound(self.rate_bound, self.network.state, bound, t, limit)
        return Outcome.READY

    def evaluate(self, bound: TotalBound, t: float) -> int:
        network = self.network
        answer = self.propensity(t, network.state)
        if not network.library.holds(answer, network.rate_shape, REAL_KINDS):
            raise SimulationError(
                f"propensity returned {sketch(answer)} at t={t}. Return a real array of shape "
                f"{network.rate_shape} from the state's library."
            )
        rates = network.library.numpy(answer).ravel()
        for channel in int(rates.argmin()), int(rates.argmax()):  # Both searches stop at a NaN.
            if not 0 <= rates.item(channel) < math.inf:
                raise SimulationError(
                    f"The rate of {network.name(channel)} is {rates[channel]} at t={t}. Make propensity "
                    f"return rates that are not negative, and finite in {rates.dtype}."
                )
        # Summed in order: rounding in a library's parallel scan can give a share to a zero rate.
        bound.cumulative[1:] = np.add.accumulate(rates)
        return Outcome.READY

    def draw(self, bound: TotalBound, rate: float, index: int) -> int:
        ask_sampler(self.sampler, self.network.library, bound, rate, index)
        return Outcome.READY


def constant_bound(value: Any, single: int) -> float:
    """A constant `rate_bound`, checked in the state's precision."""
    rate = to_float(value)
    record: Any = SimpleNamespace(offered=rate, single=single)
    if rate is None or not is_valid_bound(record):
        raise ModelError(
            f"rate_bound is {value!r}. Give zero, a positive number that neither overflows nor rounds to "
            f"zero in {'float32' if single else 'float64'}, or a function of (t, state, limit)."
        )
    return rate


def ask_bound(rate_bound: RateBoundFunction, state: Array, bound: TotalBound, t: float, limit: float) -> None:
    answer = rate_bound(t, state, limit)
    rate, valid_until = (to_float(getattr(answer, name, None)) for name in TotalRateBound._fields)
    if rate is None or valid_until is None:
        raise SimulationError(
            f"rate_bound returned {sketch(answer)} at t={t}. Return TotalRateBound(rate, valid_until), "
            "of two real numbers."
        )
    bound.offered, bound.valid_until = rate, valid_until


def ask_sampler(
    sampler: ThinningSampler, library: Library, bound: TotalBound, rate: float, index: int
) -> None:
    answer = sampler(library.array(float(rate)), index)
    if not all(hasattr(answer, name) for name in ThinningSample._fields):
        raise SimulationError(
            f"Draw {index} of the sampler, at t={bound.time}, is {sketch(answer)}. Return "
            "ThinningSample(waiting_time, uniform)."
        )
    for name in ThinningSample._fields:
        if not library.holds(value := getattr(answer, name), (), "real floating"):
            raise SimulationError(
                f"Draw {index} of the sampler, at t={bound.time}, has {sketch(value)} as its {name}. "
                "Return a floating array of shape () from the state's library."
            )
    bound.wait, bound.uniform = float(answer.waiting_time), float(answer.uniform)
