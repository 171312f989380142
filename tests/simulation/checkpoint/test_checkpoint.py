"""A checkpoint resumes bit for bit in the build that wrote it, and in law in any other."""

import io
import pickle

import numpy as np
import pytest
from scipy import stats
from support import assert_distribution, assert_mean, every_variable_rate
from support.stored_models import END, clockwork, crowd, loaded, paused, state

import saltus as sl
from saltus import t
from saltus.ensemble.results.fingerprint import fingerprint
from saltus.simulation.checkpoint import checkpoint

N, x = sl.species(N=0), sl.variables(x=1.0)


def elsewhere(path):
    """As another build would load it."""
    loader, (version, kind, stored) = path.__reduce__()
    stored = pickle.loads(pickle.dumps(stored | {"exact": {"build": "another"}}))
    return loader(version, kind, stored)


def assert_close(found, expected):
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, rtol=1e-6, atol=1e-9, err_msg=name)


def test_a_pickle_names_nothing_in_saltus_but_its_loader():
    names = set()

    class Spy(pickle.Unpickler):
        def find_class(self, module, name):
            names.add((module, name))
            return super().find_class(module, name)

    Spy(io.BytesIO(pickle.dumps([paused(), sl.methods.TauLeap(), sl.methods.Thinning(1)]))).load()
    assert {pair for pair in names if not pair[0].startswith("numpy")} == {
        ("saltus", "restore"),
        ("operator", "methodcaller"),
    }


@pytest.mark.parametrize("make", [clockwork, crowd, loaded])
def test_a_model_keeps_every_attribute_and_the_symbols_beside_it(make):
    model = make()
    twin, symbols = pickle.loads(pickle.dumps((model, list(model.symbols.values()))))
    assert vars(twin).keys() == vars(model).keys()
    assert fingerprint(twin, twin) == fingerprint(model, model)
    assert all(twin[symbol.name] is symbol for symbol in symbols)


@pytest.mark.parametrize("rate", [1, 1 + np.sin(t)])
def test_a_method_that_only_auto_can_choose_is_resumed(rate):
    U = sl.species(U=np.zeros(40), dims="site")
    model = sl.Model(sl.Jump(0 >> U, k=rate))
    assert "method: pooled" in model.explain()
    path = sl.Integrator(model, 0, 5, seed=1)
    path.advance(1)
    twin, stranger = pickle.loads(pickle.dumps(path)), elsewhere(path)
    assert stranger["U"].equals(path["U"])
    for each in (path, twin, stranger):
        each.advance(5)
    assert twin["U"].equals(path["U"]) and stranger.t == 5


def test_a_later_format_is_refused():
    with pytest.raises(sl.ModelError, match=r"Model was pickled in format 99.* Upgrade"):
        sl.restore(99, "Model", {})


def test_the_same_build_has_the_same_future(monkeypatch):
    monkeypatch.delattr(checkpoint.meaning, "resumed")
    for path in paused().values():
        twin = pickle.loads(pickle.dumps(path))
        twin.advance(END), path.advance(END)
        assert state(twin) == state(path)


def test_another_build_goes_on_from_any_pause():
    path = sl.Integrator(clockwork(), t1=END, seed=1)
    whole = path.copy()
    whole.advance(END)
    for _ in range(25):  # at events, and then between them
        path.step()
        path = elsewhere(path)
    for time in np.linspace(path.t, END, 8)[1:]:
        path.advance(time)
        before, path = state(path), elsewhere(path)
        assert state(path) == before
    assert_close(state(path), state(whole))


@pytest.mark.parametrize("slope", [1 - x / 3, 1 - x * x / 9], ids=["closed form", "stepped"])
@pytest.mark.parametrize("disturb", [elsewhere, lambda path: path.__setitem__("N", path["N"]) or path])
def test_a_crossing_that_has_just_fired_does_not_fire_again(slope, disturb):
    level = sl.parameters(level=2.0)
    model = sl.Model(sl.ODE(x, slope), sl.Event(x > level, {N: N + 1}))
    for value in np.linspace(1.1, 2.9, 40):
        path = sl.Integrator(model.with_values(level=value), t1=50)
        path.step()
        path = disturb(path)
        path.advance(50)
        assert path["N"] == 1


def futures(model, name, **options):
    """How much a value grows from 1 to 2, across a change of build."""
    found = []
    for number in range(100):
        path = sl.Integrator(model, seed=1, path=number, **options)
        path.advance(1)
        before, (loader, (version, kind, stored)) = path[name], path.__reduce__()
        path = loader(version, kind, stored | {"exact": {"build": "another"}})
        path.advance(2)
        found.append(path[name] - before)
    return found


@every_variable_rate
def test_a_varying_rate_and_its_arrivals_keep_their_law(variable_rate):
    model = sl.Model(sl.Jump(0 >> N, rate=20 * t, delay=0.5))
    assert_distribution(futures(model, "N", variable_rate=variable_rate), stats.poisson(20))


@pytest.mark.parametrize("method", ["rssa", "tau_leap", sl.methods.Thinning(30)], ids=str)
def test_other_methods_keep_their_law(method):
    assert_mean(futures(sl.Model(sl.Jump(0 >> N, rate=20)), "N", method=method), 20)


def test_a_hawkes_process_keeps_its_law():
    model = sl.Model(sl.ODE(x, -2 * x), sl.Jump({x: x + 1, N: N + 1}, rate=1 + x))
    assert_mean(futures(model.with_values(x=30), "N"), 2 + 29 * (np.exp(-1) - np.exp(-2)))


def test_a_path_from_a_callback_keeps_its_swept_values_and_later_callbacks():
    k, kept = sl.parameters(k=1.0), []
    callbacks = [
        sl.Callback(lambda path: kept.append(checkpoint.write(path)), at=1),
        sl.Callback(sl.Integrator.copy, every=1),
    ]
    model = sl.Model(sl.ODE(x, 2 * k), sl.Jump(0 >> N, rate=5))
    options = {"sweep": {"k": [3.0]}, "save": {"N": N, "y": x * N}, "record": True, "seed": 1}
    result = sl.solve(model, (0, 2), callbacks=callbacks, **options)
    for stored in kept:
        same, other = (checkpoint.read(stored | exact) for exact in ({}, {"exact": {"build": "another"}}))
        same.advance(2), other.advance(2)
        assert same["x"] == other["x"] == 13
        assert same["N"] == result.N[0, -1]
        assert stored["path"]["agenda"]["time"].tolist() == [1, 2]
    assert len(kept) == 1


def test_a_failed_or_stopped_path_stays_so():
    path = sl.Integrator(sl.Model(sl.Jump(0 >> N, rate=5)), seed=1, max_jumps=3)
    stopped = path.copy()
    stopped.stop()
    assert not elsewhere(stopped).step()
    with pytest.raises(sl.SimulationError) as caught:
        path.advance(100)
    for twin in (elsewhere(path).copy(), pickle.loads(pickle.dumps(path))):
        assert twin["N"] == 3
        with pytest.raises(sl.SimulationError) as again:
            twin.step()
        assert str(again.value) == str(caught.value)
