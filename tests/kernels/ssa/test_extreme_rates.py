"""Totals, bounds and clocks where rounding or a loose bound could change the law."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats
from support import assert_distribution, assert_fraction, every_method

import saltus as sl

pytestmark = every_method

A, B, C, X = sl.species(A=1, B=0, C=0, X=0)
k = sl.parameters(k=1.0)


def solve(model, span, method, paths=10_000, times=None, **options):
    return sl.solve(model, span, t_eval=times or [span[1]], paths=paths, seed=1, method=method, **options)


def to_the_end(model, method, paths=1000):
    return solve(model, (0, np.inf), method, paths, [np.finfo(float).max])


@pytest.mark.parametrize("fast", [1e12, 1e17, 1e250])
def test_a_slow_rate_survives_visits_to_a_fast_one(method, fast):
    model = sl.Model(sl.Jump(A >> B, k=7.3), sl.Jump(B >> A, k=fast), sl.Jump(0 >> X, rate=0.0123))
    found = solve(model.with_values(A=3), (0, 100), method, paths=300)
    assert_distribution(found.X, stats.poisson(1.23))
    assert_distribution((found.n_jumps - found.X) / 2, stats.poisson(3 * 730))


@pytest.mark.parametrize("fast", [1e9, 1e17, 1e250])
def test_fast_channels_compete_fairly_long_after_the_start(method, fast):
    model = sl.Model(sl.Jump(0 >> A, rate=1), sl.Jump(A >> B, k=fast), sl.Jump(A >> C, k=3 * fast))
    found = solve(model.with_values(A=0), (0, 20), method, paths=2000)
    assert_distribution(found.B, stats.poisson(5))
    assert_distribution(found.C, stats.poisson(15))


def test_a_rate_of_any_size_keeps_its_law_when_it_changes(method):
    values = [5e-324, 1e-308, 1.0, 0.0, 1e-17, 2.0, 1e-300, 3.0]
    changes = (sl.Event(at=[time], effect={k: value}) for time, value in enumerate(values))
    found = solve(sl.Model(sl.Jump(0 >> X, k=k), *changes), (0, len(values)), method)
    assert_distribution(found.X, stats.poisson(6))


def test_a_tiny_rate_fires_in_the_end(method):
    found = to_the_end(sl.Model(sl.Jump(A >> 0, k=1e-200)), method)
    assert_distribution(found.t_end * 1e-200, stats.expon())


def test_nothing_fires_after_extinction(method):
    constants = xr.DataArray(np.geomspace(0.1, 1e7, 30), dims="kind")
    U = sl.species(U=xr.full_like(constants, 7))
    model = sl.Model(sl.Jump(U >> 0, k=sl.constant(constants)), sl.Jump(U >> U.shift(kind=-1), k=0.3))
    found = to_the_end(model, method)
    assert not found.U.any()
    assert found.t_end.max() < 1e3


@pytest.mark.parametrize("t0", [1e6, 0])
def test_the_clock_keeps_waits_as_short_as_its_last_bit(method, t0):
    step = 2.0**-22
    times = list(1e6 + step * np.arange(101))
    model = sl.Model(sl.Jump(0 >> X, k=k), sl.Jump(0 >> B, k=3 * k), sl.Event(at=[1e6], effect={k: 2.5e9}))
    found = solve(model.with_values(k=0), (t0, times[-1]), method, 4, times).diff("time")
    assert_distribution(found.X, stats.poisson(2.5e9 * step))
    assert_distribution(found.B, stats.poisson(7.5e9 * step))


def test_thinned_channels_keep_their_law_as_their_bounds_change(method):
    model = sl.Model(
        sl.Jump(0 >> X, rate=6 * sl.t), sl.Jump(X >> 0, k=1), sl.Jump(0 >> B, rate=np.exp(-sl.t))
    )
    found = solve(model, (0, 2), method)
    assert_distribution(found.X, stats.poisson(6 * (1 + np.exp(-2))))
    assert_distribution(found.B, stats.poisson(1 - np.exp(-2)))


def test_a_peak_inside_a_bracket_is_not_missed(method):
    N = sl.species(N=1000)
    model = sl.Model(sl.Jump(0 >> X, rate=5 * np.exp(-((N - 1000) ** 2))), sl.Jump(N >> 0, k=0))
    assert_distribution(solve(model, (0, 1), method).X, stats.poisson(5))


@pytest.mark.parametrize(
    ("jump", "left"),
    [
        (sl.Jump(2 * A >> 0, k=1), 1),
        (sl.Jump(3 * A >> 0, k=1), 2),
        (sl.Jump(A >> 0, rate=(A - 40) ** 2), 40),
        (sl.Jump(A >> 0, rate=np.log(A)), 1),
        (sl.Jump(A >> 0, rate=np.sqrt(A - 40)), 40),
        (sl.Jump(A >> 0, rate=np.exp(A / 50 - 1) - 1), 50),
    ],
    ids=["pair", "triple", "square", "log", "root", "difference"],
)
def test_a_path_ends_once_its_rates_are_zero_though_their_bounds_are_not(method, jump, left):
    found = to_the_end(sl.Model(jump).with_values(A=101), method, paths=50)
    assert (left == found.A).all()


def test_a_pole_beside_the_state_does_no_harm(method):
    model = sl.Model(sl.Jump(0 >> X, rate=1 / (A - 100)), sl.Jump(0 >> A, rate=0))
    assert_distribution(solve(model.with_values(A=101), (0, 2), method).X, stats.poisson(2))


@pytest.mark.parametrize("value", [-1e-9, np.nan, np.inf])
def test_an_invalid_rate_is_reported_though_never_selected(method, value):
    bad = sl.Jump(0 >> B, rate=sl.where(X == 105, k / sl.parameters(unit=1.0), 0))
    model = sl.Model(sl.Jump(0 >> X, rate=1e6), bad=bad)
    model = model.with_values(k=value) if np.isfinite(value) else model.with_values(k=value > 0, unit=0)
    with pytest.raises(sl.SimulationError, match=r"'bad' has a rate of .*X=105"):
        sl.solve(model, (0, 1), seed=1, method=method)


def test_an_invalid_rate_fails_only_the_paths_that_reach_it(method):
    model = sl.Model(sl.Jump(0 >> X, rate=1), sl.Jump(0 >> B, rate=1e-9 * (102.5 - X))).with_values(X=100)
    found = solve(model, (0, 2), method, paths=1000, on_error="mark")
    assert_fraction(found.failed, stats.poisson(2).sf(2))


def test_a_model_without_jumps_runs(method):
    found = solve(sl.Model(sl.Event(every=1, effect={X: X + 1})), (0, 3.5), method, paths=2)
    assert (found.X == 3).all()
