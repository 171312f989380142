"""The driver of the thinning steps for Python callables."""

from bisect import bisect_right
from collections.abc import Callable

import numpy as np

from saltus.errors import SimulationError
from saltus.kernels.ssa.total_bound import Outcome, TotalBound, next_due, resolve
from saltus.total_bound.arguments import candidate_budget, function, increasing_times
from saltus.total_bound.callbacks import Callbacks
from saltus.total_bound.contract import Array, NumpyThinningSampler, RateBoundFunction, ThinningSampler
from saltus.total_bound.failures import describe
from saltus.total_bound.network import Network


def solve_thinning(
    propensity: Callable[[float, Array], Array],
    stoichiometry: Array,
    initial: Array,
    times: Array,
    *,
    rate_bound: float | RateBoundFunction,
    sampler: ThinningSampler | None = None,
    breakpoints: Array = (),
    max_candidates: int = 10**6,
    reaction_axis: int = 0,
) -> Array:
    """One path of a reaction network whose rates vary with time. It is exact if the bound holds.

    Args:
        propensity: Maps a time and a (species, cell) state to (reaction, cell) rates.
        stoichiometry: The whole-number change in each species from each reaction, (species, reaction).
        initial: The counts at `times[0]`. Sets the array library, device and dtype.
        times: Increasing times to observe. Only the first and last affect the path.
        rate_bound: A bound on the sum of the rates over all reactions and cells: a constant or a function.
        sampler: The source of random numbers; by default an unseeded `NumpyThinningSampler`.
        breakpoints: Increasing times at which the forcing changes. Every bound expires at them.
        max_candidates: The most draws in the run, rejected and expired ones included.
        reaction_axis: The axis of the state that holds species, and of the rates that holds reactions.

    Returns:
        The states, (time, species, cell).

    Raises:
        ModelError: An argument is wrong.
        SimulationError: The path cannot go on. Its `result` holds the states at the times already reached.
    """
    times = increasing_times("times", times, required=True)
    limits = [*(time for time in increasing_times("breakpoints", breakpoints) if time < times[-1]), times[-1]]
    network = Network(stoichiometry, initial, reaction_axis)
    callbacks = Callbacks(
        network,
        function("propensity", propensity, "t, state"),
        rate_bound,
        NumpyThinningSampler() if sampler is None else function("sampler", sampler, "bound_rate, draw_index"),
    )
    states = np.empty((len(times), *network.counts.shape), network.counts.dtype)
    with np.errstate(over="ignore", under="ignore"):  # The steps report what leaves the dtype's range.
        bound = callbacks.record(candidate_budget(max_candidates))
        t = times[0]
        for row, time in enumerate(times):
            try:
                t = _advance(network, bound, limits, t, time)
            except SimulationError as error:
                error.result = network.library.array(states[:row])
                raise
            states[row] = network.counts
    return network.library.array(states)


def _advance(network: Network, bound: TotalBound, limits: list[float], t: float, until: float) -> float:
    """Settle everything due up to and at `until`. Returns the time of the last thing settled."""
    while t < until:
        _checked(next_due(bound, t, limits[bisect_right(limits, t)]), bound)
        if bound.time > until:
            break
        t = bound.time
        if _checked(resolve(bound), bound) == Outcome.ACCEPTED:
            network.fire(bound.channel, t)
    return t


def _checked(status: int, bound: TotalBound) -> int:
    if status < 0:
        raise SimulationError(describe(status, bound))
    return status
