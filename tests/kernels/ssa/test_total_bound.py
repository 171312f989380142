"""The thinning steps, driven as a compiled solver drives them."""

import math

import numba
import numpy as np
import pytest

from saltus.jit.native import Native, bind
from saltus.jit.structs import Reals, Struct
from saltus.kernels.ssa.total_bound import Failure, Outcome, TotalBound, discard, next_due, resolve, rounded
from saltus.thinning import ThinningSample, TotalRateBound, solve_thinning
from saltus.total_bound.failures import describe

CELLS = 7
DRAWS = 2000


class Cells(Struct):
    """Cell c gives birth at rate c·t / (1 + count / 8), with samples read from tables."""

    counts: Reals
    exponentials: Reals
    uniforms: Reals
    height: float
    window: float
    failing: int


def query(cells: Cells, bound: TotalBound, t: float, limit: float) -> int:
    bound.offered = cells.height
    bound.valid_until = min(t + cells.window, limit)
    return cells.failing & 1


def evaluate(cells: Cells, bound: TotalBound, t: float) -> int:
    for cell in range(bound.channels):
        rate = rounded(bound, cell * t / (1 + cells.counts[cell] / 8))
        bound.cumulative[cell + 1] = rounded(bound, bound.cumulative[cell] + rate)
    return cells.failing & 2


def draw(cells: Cells, bound: TotalBound, rate: float, index: int) -> int:
    bound.wait = cells.exponentials[index] / rate
    bound.uniform = cells.uniforms[index]
    return cells.failing & 4


def drive(cells: Cells, bound: TotalBound, t: float, end: float) -> int:
    status = Outcome.READY
    while t < end and status >= 0:
        status = next_due(bound, t, end)
        if status == Outcome.READY:
            t = bound.time
            status = resolve(bound)
            if status == Outcome.ACCEPTED:
                cells.counts[bound.channel] += 1
    return status


@pytest.fixture(params=[bind, lambda function: function], ids=["compiled", "uncompiled"])
def prepare(request):
    with np.errstate(all="ignore"):
        yield request.param


def start(prepare, cell_values=None, **values):
    generator = np.random.default_rng(1)
    tables = {"exponentials": generator.exponential(size=DRAWS), "uniforms": generator.random(DRAWS)}
    cells = Cells(counts=np.zeros(CELLS), **{**tables, "height": 100.1, "window": 0.3, **(cell_values or {})})
    bound = TotalBound(
        model=cells,
        query=prepare(query),
        evaluate=prepare(evaluate),
        draw=prepare(draw),
        cumulative=np.zeros(CELLS + 1),
        **{"channels": CELLS, "max_candidates": DRAWS, **values},
    )
    return cells, bound


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")
def test_steps_compile_without_reference_counts():
    for step in next_due, resolve, discard, drive:
        assert isinstance(bind(step), Native) and bind(step).address
    assert "NRT_incref" not in bind(drive).compiled.inspect_llvm()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_path_is_that_of_the_front_for_arrays(prepare, dtype):
    cells, bound = start(prepare, single=dtype == np.float32)
    assert prepare(drive)(cells, bound, 0.0, 4.0) == Outcome.EXPIRED

    waits = []

    def sampler(rate, index):
        waits.append(cells.exponentials[index] / float(rate))
        return ThinningSample(np.asarray(waits[-1]), cells.uniforms[index])

    states = solve_thinning(
        lambda t, state: np.arange(CELLS) * t / (1 + state.astype(float) / 8),
        [[1]],
        np.zeros((1, CELLS), dtype),
        [0, 4],
        rate_bound=lambda t, state, limit: TotalRateBound(cells.height, min(t + cells.window, limit)),
        sampler=sampler,
    )
    assert cells.counts.sum() > 50
    assert cells.counts.tolist() == states[-1, 0].tolist()
    assert (bound.draws, bound.wait) == (len(waits), waits[-1])


@pytest.mark.parametrize(
    ("cell_values", "values", "status"),
    [
        ({"height": math.nan}, {}, Failure.INVALID_BOUND),
        ({"height": 1e39}, {"single": 1}, Failure.INVALID_BOUND),
        ({"height": 1e-50}, {"single": 1}, Failure.INVALID_BOUND),
        ({"window": 0}, {}, Failure.INVALID_EXPIRY),
        ({"height": 20}, {}, Failure.BROKEN_BOUND),
        ({"uniforms": [1.0]}, {}, Failure.INVALID_SAMPLE),
        ({"exponentials": [math.nan]}, {}, Failure.INVALID_SAMPLE),
        ({"exponentials": [1e-20]}, {}, Failure.STALLED_CLOCK),
        ({}, {"max_candidates": 0}, Failure.SPENT_BUDGET),
    ],
)
def test_failures_are_statuses_with_words(prepare, cell_values, values, status):
    cells, bound = start(prepare, cell_values, **values)
    assert prepare(drive)(cells, bound, 1.0, 4.0) == status
    assert "t=1.0" in describe(status, bound)


@pytest.mark.parametrize("failing", [1, 2, 4])
def test_a_failed_callable_stops_the_step(prepare, failing):
    _, bound = start(prepare, {"failing": failing})
    assert prepare(next_due)(bound, 0.0, 1.0) == Failure.CALL_FAILED


def test_candidate_is_kept_until_discarded(prepare):
    cells, bound = start(prepare)
    for t in 0.0, 1e-6:
        assert prepare(next_due)(bound, t, 1.0) == Outcome.READY
        assert (bound.time, bound.draws) == (cells.exponentials[0] / cells.height, 1)
    prepare(discard)(bound)
    cells.height = 50
    assert prepare(next_due)(bound, 1e-6, 1.0) == Outcome.READY
    assert (bound.time, bound.draws) == (1e-6 + cells.exponentials[1] / 50, 2)


def test_constant_bound_needs_no_query_and_no_final_time(prepare):
    _, bound = start(prepare, {"failing": 1}, constant=1, offered=0.0)
    assert prepare(next_due)(bound, 0.0, math.inf) == Outcome.READY
    assert (bound.time, bound.draws) == (math.inf, 0)


def test_queried_bound_must_expire_even_with_no_final_time(prepare):
    _, bound = start(prepare, {"window": math.inf})
    assert prepare(next_due)(bound, 0.0, math.inf) == Failure.INVALID_EXPIRY


def test_model_without_channels_rejects_every_candidate(prepare):
    _, bound = start(prepare, channels=0)
    assert (prepare(next_due)(bound, 0.0, 1.0), prepare(resolve)(bound)) == (Outcome.READY, Outcome.REJECTED)
