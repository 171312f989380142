"""A path is the same bit for bit in a lane, alone, or moved into a lane on its way."""

import numpy as np
import pytest
from xarray.testing import assert_equal, assert_identical

import saltus as sl
from saltus.ensemble.backends import threads


def ring(channels):
    """Its last channel has a formula for a rate."""
    X = sl.species(X=np.full(channels - 1, 30), dims="site")
    Y = sl.species(Y=0)
    rates = sl.constant(np.arange(channels - 1) % 3 + 0.1, dims="site")
    return sl.Model(sl.Jump(X >> X.roll(site=1), k=rates), sl.Jump(0 >> Y, rate=9 / (1 + Y)))


def with_events():
    X, k = sl.species(X=100), sl.parameters(k=1.0)
    return sl.Model(sl.Jump(0 >> X, k=100.0), sl.Jump(X >> 0, k=k), sl.Event(every=7, effect={k: 3 - k}))


@pytest.fixture
def widths(monkeypatch):
    """How many lanes each run ended with."""
    found, run = [], threads.Worker.run

    def watched(worker, tick):
        run(worker, tick)
        found.append(len(worker.paths) if worker.lanes else 0)

    monkeypatch.setattr(threads.Worker, "run", watched)
    return found


def outcome(model, **options):
    return sl.solve(model, (0, 300), seed=1, method="direct", workers=1, on_error="mark", **options)


@pytest.mark.parametrize("model", [ring(3), ring(10), ring(21), with_events()])
@pytest.mark.parametrize("options", [{"paths": 1}, {"paths": 3, "max_jumps": 50_000}, {"paths": 19}])
def test_lanes_change_no_path(model, options, widths, monkeypatch):
    monkeypatch.setattr("saltus.simulation.budget.FIRST_WORK", 1000)
    monkeypatch.setattr(threads, "LONG_PATH", 0)
    in_lanes = outcome(model, **options)
    monkeypatch.setattr(threads, "fits_lanes", lambda *_: False)
    assert_identical(in_lanes, outcome(model, **options))
    assert widths == [min(options["paths"], 16), 0]


def test_only_a_long_path_is_moved_into_a_lane(widths):
    model = ring(10)
    jumps = [sl.solve(model, (0, end), seed=1).n_jumps for end in (150, 3000)]
    assert jumps[0] < threads.LONG_PATH < jumps[1]
    assert widths == [0, 1]


def test_a_count_that_would_go_negative_fails_as_it_does_alone():
    X, Y, Z = sl.species(X=0, Y=5, Z=0)
    model = sl.Model(X, Y, Z, sl.Jump(Y >> X + Z, rate=1.0))
    together = outcome(model, paths=5)
    assert together.failed.all()
    assert_equal(together.isel(path=[2]), outcome(model, paths=[2]))
