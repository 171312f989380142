"""A path depends on its seed and number, and on nothing about how it is run or watched."""

import pickle

import numba
import numpy as np
import pytest
import xarray as xr
from support import every_method

import saltus as sl

pytestmark = every_method

SPAN, TIMES, PATHS = (0, 2), [0.5, 1, 2], 40


def reactions():
    A, B, C = sl.species(A=60, B=25, C=0)
    return sl.Model(
        sl.Jump(0 >> A, rate=20),
        sl.Jump(2 * A >> B, k=0.02),
        sl.Jump(C >> A + B, k=3),
        sl.Jump(B >> 0, rate=30 * B / (9 + B)),
        bind=sl.Jump(A + B >> C, k=0.05),
    )


def with_events():
    model = reactions()
    A, B, C = (model[name] for name in "ABC")
    return model.with_rules(
        forced=sl.Jump(C >> B, k=1 + np.sin(5 * sl.t), delay=0.1),
        dose=sl.Event(every=0.3, effect={A: A + 30}),
    )


@pytest.fixture(scope="module", params=[reactions, with_events])
def model(request):
    return request.param()


def solve(model, method, **options):
    options = {"t_eval": TIMES, "paths": PATHS, "workers": 1} | options
    return sl.solve(model, SPAN, seed=5, method=method, **options)


def assert_same(found, expected):
    for name in ("A", "n_jumps"):
        xr.testing.assert_equal(found[name], expected[name])


@pytest.mark.parametrize(
    "options",
    [{"t_eval": np.arange(129) / 64}, {"save": ["A"]}, {"record": True}, {"record": "bind"}, {"workers": 3}],
    ids=["t_eval", "save", "record all", "record one", "workers"],
)
def test_output_and_threads_do_not_change_a_path(model, method, options):
    assert_same(solve(model, method, **options).sel(time=TIMES), solve(model, method))


def test_a_path_run_alone_is_the_one_in_the_ensemble(model, method):
    """Under `direct`, the ensemble runs in lanes and a short single path does not."""
    ensemble = solve(model, method)
    for path in (0, 17, PATHS - 1):
        assert_same(solve(model, method, paths=[path]), ensemble.sel(path=[path]))


def test_stepping_and_pickling_do_not_change_a_path(model, method):
    expected = solve(model, method, paths=[3]).sel(path=3, time=SPAN[1])
    integrator = sl.Integrator(model, *SPAN, seed=5, path=3, method=method)
    for _ in range(30):
        integrator.step()
    integrator.advance(1.234)
    integrator = pickle.loads(pickle.dumps(integrator))
    integrator.advance(SPAN[1])
    assert (integrator["A"], integrator.n_jumps) == (expected.A, expected.n_jumps)


@pytest.mark.parametrize("build", [reactions, with_events])
def test_uncompiled_kernels_give_the_compiled_path(method, build, monkeypatch):
    compiled = solve(build(), method, paths=2, record=True)
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    xr.testing.assert_identical(solve(build(), method, paths=2, record=True), compiled)
