import pickle

import numpy as np
import pytest

import saltus as sl
from saltus.simulation.checkpoint import checkpoint

N = sl.species(N=0)


def counting(at):
    return sl.Model(sl.Event(at=at, effect={N: N + 1}))


@pytest.mark.parametrize(
    ("at", "span", "times", "counts"),
    [
        ([1, 1, 2, 3], (0, 3), [0.5, 1, 3], [0, 2, 4]),
        (np.arange(1, 8) * 0.1, (0, 0.7), [0.3, 0.6, 0.7], [3, 6, 7]),
        (np.arange(10, 20.05, 0.1), (0, 20), [15, 20], [51, 101]),
        (np.cumsum([0.01] * 100), (0, 1), [0.5, 1], [50, 100]),
        ([0.3, 0.5], (3 * 0.1, 1), [3 * 0.1, 1], [1, 2]),
        ([3 * 0.1, 0.5], (0.3, 1), [0.3, 1], [1, 2]),
        (np.arange(-1, 0.25, 0.1), (0, 1), [0, 1], [1, 3]),
        ([-1e-9, 0.5 + 1e-9, 1 + 1e-9], (0, 1), [0.5, 1], [0, 1]),
    ],
)
def test_every_listed_time_in_the_span_fires(at, span, times, counts):
    assert sl.solve(counting(at), span, t_eval=times).N.values.tolist() == counts
    path = sl.Integrator(counting(at), *span)
    for time, count in zip(times, counts, strict=True):
        path.advance(time)
        assert (path.t, path["N"]) == (time, count)


def test_another_build_goes_on_to_equal_times(monkeypatch):
    path = sl.Integrator(counting([0.1, 0.1, 0.5, 0.5, 7 * 0.1, 7 * 0.1]), 0, 0.7)
    stored = []
    for time in (0, 0.1, 0.6):
        path.advance(time)
        stored.append(pickle.dumps(path))
    monkeypatch.setattr(checkpoint, "build", lambda: "a later one")
    for resumed in map(pickle.loads, stored):
        resumed.advance(0.7)
        assert resumed["N"] == 6


def test_times_that_a_sweep_makes_equal_each_fire():
    p, q = sl.parameters(p=1, q=2)
    found = sl.solve(counting([p, q, 2, 2]), (0, 3), t_eval=[1, 3], sweep={"p": [0, 1, 2]})
    assert found.N.values.reshape(3, 2).tolist() == [[1, 4], [1, 4], [0, 4]]


def test_computed_times_allow_for_rounding():
    p = sl.parameters(p=0.1)
    model = counting([k * p for k in range(1, 8)])
    assert sl.solve(model, (0, 0.7), t_eval=[0.3, 0.6, 0.7]).N.values.tolist() == [3, 6, 7]
    assert sl.solve(model, (0.3, 0.65), t_eval=[0.3, 0.65]).N.values.tolist() == [1, 4]
    assert sl.solve(model.mean_field(), (0, 0.7)).N[-1] == 7


def test_many_equal_computed_times_fit_the_agenda_and_a_checkpoint(monkeypatch):
    path = sl.Integrator(counting([sl.parameters(p=1)] * 100 + [2]), 0, 3)
    path.advance(1)
    path["p"] = 1
    stored = pickle.dumps(path)
    monkeypatch.setattr(checkpoint, "build", lambda: "a later one")
    resumed = pickle.loads(stored)
    resumed.advance(3)
    assert (path["N"], resumed["N"]) == (100, 101)
