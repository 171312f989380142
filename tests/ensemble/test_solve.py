import _thread
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
import xarray as xr

import saltus as sl

SIR = sl.parse("S + I -> 2 I, k=beta; I -> R, k=0.1", S=99, I=1, R=0, beta=3e-3)
X = sl.species(X=3)
LEAKY = sl.Model(decay=sl.Jump(X >> 0, rate=4))
SPAN = (0, 100)


def test_the_result_is_an_ordinary_dataset(tmp_path):
    U = sl.species(U=xr.DataArray([[1, 2, 3]] * 2, {"age": ["young", "old"]}, ("age", "x")))
    ds = sl.solve(sl.Model(sl.Jump(U >> 0, k=1)), (1, 3), paths=[5, 2], seed=2**63 - 1)
    assert ds.U.dims == ("path", "time", "age", "x") and ds.t_end.dims == ds.n_jumps.dims == ("path",)
    assert ds.path.values.tolist() == [5, 2] and ds.time.values.tolist() == np.linspace(1, 3, 101).tolist()
    assert ds.U.sel(age="old", time=1, path=2).values.tolist() == [1, 2, 3]
    assert ds.attrs["seed"] == 2**63 - 1 and ds.attrs["version"] == sl.__version__ and ds.attrs["format"] == 1
    rebuilt = xr.Dataset(
        {name: (a.dims, a.values) for name, a in ds.items()}, {d: ds[d].values for d in ds.coords}, ds.attrs
    )
    xr.testing.assert_identical(ds, rebuilt)
    ds.to_netcdf(tmp_path / "result.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "result.nc"), ds)


def test_a_path_depends_on_the_seed_and_its_number_alone():
    ds = sl.solve(SIR, SPAN, paths=50, seed=1, workers=1)
    for options in (
        {"paths": 50, "workers": 3},
        {"paths": [41, 3]},
        {"paths": 9, "t_eval": [7, 50]},
        {"paths": 9, "record": True},
        {"paths": 9, "save": {"I": "I", "n": SIR["jump_0"].count, "share": SIR["I"] / (1 + SIR["S"])}},
        {"paths": 9, "callbacks": sl.Callback(lambda it: it["I"], every=3)},
    ):
        other = sl.solve(SIR, SPAN, seed=1, **options)
        xr.testing.assert_equal(other.I, ds.I.sel(path=other.path, time=other.time))
    xr.testing.assert_equal(sl.solve(SIR, SPAN, seed=1).I, ds.I.sel(path=0, drop=True))


@pytest.mark.parametrize("seed", [None, np.random.default_rng(1)])
def test_a_drawn_seed_is_kept(seed):
    ds = sl.solve(SIR, SPAN, paths=3, seed=seed)
    xr.testing.assert_identical(sl.solve(SIR, SPAN, paths=3, seed=ds.attrs["seed"]), ds)


def test_concurrent_solves_are_independent():
    model = SIR.with_rules(sl.Event(at=20, effect={SIR["beta"]: SIR["beta"] / 2}))

    def solve(number):
        return sl.solve(model.with_values(beta=1e-3 * number), SPAN, paths=40, seed=number)

    with ThreadPoolExecutor(6) as pool:
        for number, ds in enumerate(list(pool.map(solve, range(12)))):
            xr.testing.assert_identical(ds, solve(number))


def test_every_jump_of_a_long_path():
    model = sl.Model(sl.Jump(0 >> X, k=1000))
    ds = sl.solve(model, (0, 10), t_eval="jumps", seed=1, record=True)
    assert ds.X.values.tolist() == [*range(3, int(ds.n_jumps) + 4), ds.n_jumps + 3] and ds.n_jumps > 9000
    assert ds.time.values.tolist() == [0, *sl.event_table(ds).time, 10]


@pytest.mark.parametrize(
    ("rules", "counts"), [([], [3, 2, 1, 0]), ([sl.Event(X == 1, stop=True)], [3, 2, 1])]
)
def test_an_infinite_span_ends_at_a_stop_or_when_nothing_can_fire(rules, counts):
    model = sl.Model(sl.Jump(X >> 0, k=1), rules)
    ds = sl.solve(model, (0, np.inf), t_eval="jumps", seed=1)
    assert ds.X.values.tolist() == counts and ds.t_end == ds.time[-1] and ds.stopped == bool(rules)
    sampled = sl.solve(model, (0, np.inf), t_eval=[0, 1e9], seed=1)
    assert sampled.X.values.tolist() == [3, counts[-1]] and sampled.t_end == ds.t_end


def test_values_are_right_continuous():
    jumps = sl.solve(SIR, SPAN, t_eval="jumps", seed=3)
    xr.testing.assert_equal(sl.solve(SIR, SPAN, t_eval=jumps.time, seed=3).I, jumps.I)


@pytest.mark.parametrize("options", [{"t_eval": []}, {"save": []}, {"save": [], "t_eval": "jumps"}])
def test_nothing_need_be_saved(options):
    assert sl.solve(SIR, SPAN, seed=3, **options).n_jumps == sl.solve(SIR, SPAN, seed=3).n_jumps


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("paths", [400, list(range(399, -1, -1))], ids=["rising", "falling"])
def test_the_lowest_failing_path_is_raised(workers, paths):
    marked = sl.solve(LEAKY, (0, 0.2), paths=paths, seed=1, workers=workers, on_error="mark")
    failed = marked.sel(path=marked.failed)
    assert len(failed.path) > 1 and (failed.X.isnull() == (failed.time > failed.t_end)).all()
    lowest = int(failed.path.min())
    message = rf"'decay' would take X to -1 .*path {lowest}\).*rate=4.*X is 0.*k=.*seed=1, paths=\[{lowest}]"
    with pytest.raises(sl.SimulationError, match=message) as raised:
        sl.solve(LEAKY, (0, 0.2), paths=paths, seed=1, workers=workers)
    done = range(lowest + 1)
    xr.testing.assert_equal(raised.value.result.sel(path=done), marked.sel(path=done))


@pytest.mark.parametrize("paths", [1, 20])
@pytest.mark.parametrize(
    ("rate", "shown"), [(4.5 - X, "-0.5"), (np.sqrt(4.5 - X), "nan"), (1 / (5 - X), "inf")]
)
def test_an_invalid_rate_is_an_error(rate, shown, paths):
    with pytest.raises(sl.SimulationError, match=f"Jump 'birth' has a rate of {shown} at .*X=5"):
        sl.solve(sl.Model(birth=sl.Jump(0 >> X, rate=rate)), (0, 1000), paths=paths, seed=1)


def test_a_failure_names_the_channel():
    U = sl.species(U=xr.DataArray([1, 0], {"age": ["young", "old"]}))
    with pytest.raises(sl.SimulationError, match=r"'die'\[age='old'\] would take U\[age='old'\] to -1"):
        sl.solve(sl.Model(die=sl.Jump(U >> 0, rate=1 - U)), (0, 100), seed=1)


@pytest.mark.parametrize("paths", [1, 20])
def test_max_jumps_is_a_budget_for_each_path(paths):
    model = sl.Model(sl.Jump(X >> 0, k=1))
    assert (sl.solve(model, SPAN, paths=paths, max_jumps=3, seed=1).n_jumps == 3).all()
    with pytest.raises(sl.SimulationError, match="max_jumps=2") as raised:
        sl.solve(model, SPAN, paths=paths, max_jumps=2, seed=1)
    assert raised.value.result.n_jumps[0] == 2


def saturating(x, half):
    if x > 1000:
        raise ValueError("too many")
    return x / (half + x)


@pytest.mark.parametrize("function", [saturating, numba.njit(saturating)], ids=["python", "numba"])
def test_external_functions_serve_rates_conditions_and_effects(function):
    v, half = sl.variables(v=[0.0, 0.0], dims="x"), sl.parameters(half=[1, 2], dims="x")

    def solve(f, **values):
        rules = sl.Jump(0 >> X, rate=f(X, 2) * f(half, 1).sum()), sl.Event(f(X, 3) > 0.7, {v: f(X, half)})
        return sl.solve(sl.Model(rules).with_values(**values), (0, 30), paths=3, seed=1)

    def external(*args):
        return sl.external(function, *args)

    ds = solve(external)
    xr.testing.assert_identical(ds, solve(lambda x, half: x / (half + x)))
    assert ds.v[0, -1].values.tolist() == [8 / 9, 8 / 10]
    with pytest.raises(sl.SimulationError, match=r"saturating raised .*path 0") as raised:
        solve(external, X=999)
    assert function is not saturating or isinstance(raised.value.__cause__, ValueError)


def test_an_external_function_of_time_needs_a_resolution_or_a_bound():
    with pytest.raises(sl.ModelError, match="resolution="):
        sl.solve(sl.Model(sl.Jump(0 >> X, rate=sl.external(saturating, sl.t, 1))), SPAN)


def test_a_progress_bar_goes_to_standard_error(capsys):
    sl.solve(SIR, SPAN, progress=True)
    assert "100%" in (shown := capsys.readouterr()).err and not shown.out
    sl.solve(SIR, SPAN)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"span": 10}, "two times"),
        ({"span": (1, 0)}, "before t1"),
        ({"span": (-1e308, 1e308)}, "overflows"),
        ({"span": (0, np.inf)}, "needs t_eval"),
        ({"t_eval": [2, 1]}, "must increase"),
        ({"t_eval": [101]}, "outside the span"),
        ({"t_eval": "jump"}, '"jumps"'),
        ({"t_eval": [[1], [2, 3]]}, "list of finite times"),
        ({"t_eval": "jumps", "paths": 2}, "one path"),
        ({"paths": 0}, "paths=0"),
        ({"paths": [1, 1]}, "once"),
        ({"paths": 10**12}, "GB.*fewer paths"),
        ({"seed": -1}, "seed=-1"),
        ({"seed": 2**63}, "2\\*\\*63"),
        ({"method": "drect"}, "'direct'"),
        ({"on_error": "ignore"}, "'raise', 'mark'"),
        ({"workers": 0}, "workers=0"),
        ({"save": ["i"]}, "Did you mean 'I'"),
        ({"save": [SIR["S"] + 1]}, "needs a name"),
        ({"save": {"time": "S"}}, "cannot hold 'time'"),
        ({"save": "jump_0"}, r"\.count"),
        ({"save": {"z": sl.random.normal()}}, "draw"),
        ({"record": "jump0"}, "Did you mean 'jump_0'"),
        ({"callbacks": [print]}, r"sl\.Callback"),
        ({"model": "sir.net"}, r"sl\.load"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(sl.ModelError, match=message):
        sl.solve(**{"model": SIR, "span": SPAN} | options)


@pytest.mark.parametrize("workers", [1, 2])
def test_an_interrupt_ends_an_endless_run(workers):
    model = sl.Model(sl.Jump(0 >> X, k=1))
    sl.solve(model, SPAN, paths=20, workers=workers)
    threads, timer = threading.active_count(), threading.Timer(0.1, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        sl.solve(model, (0, 1e10), paths=20, workers=workers)
    timer.join()
    assert threading.active_count() == threads


def test_a_result_is_freed_without_waiting_for_the_collector():
    values = weakref.ref(sl.solve(SIR, SPAN).I.values.base)
    assert values() is None


def test_a_model_without_jumps_runs_uncompiled(monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    assert (sl.solve(sl.Model(X), SPAN, t_eval=[100], paths=600, seed=1).X == 3).all()
