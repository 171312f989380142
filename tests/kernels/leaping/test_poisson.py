import numpy as np
import pytest
from scipy import stats
from support import assert_distribution, assert_mean, assert_variance

import saltus as sl
from saltus.methods import TauLeap

SPLIT = sl.parse("A -> B, k=9; A -> C, k=1", A=20)
DECAY = sl.parse("X -> 0, k=k", X=10**6, k=1.0)


@pytest.mark.parametrize("method", ["tau_leap", TauLeap(tau=0.5), TauLeap(epsilon=0.9)])
@pytest.mark.parametrize("count", [20, 5000])
def test_no_count_goes_negative_and_the_total_is_kept(method, count):
    ds = sl.solve(SPLIT.with_values(A=count), (0, 2), paths=500, seed=1, method=method)
    assert (ds.A >= 0).all()
    assert (count == ds.A + ds.B + ds.C).all()
    assert (ds.method, ds.approximate) == ("tau_leap", 1)


@pytest.mark.parametrize("method", [TauLeap(epsilon=1e-3), TauLeap(tau=1e-4)])
def test_the_law_is_exact_as_the_tolerance_shrinks(method):
    ds = sl.solve(SPLIT, (0, 0.2), t_eval=[0.2], paths=5000, seed=2, method=method)
    assert_distribution(ds.A, stats.binom(20, np.exp(-2)))


def test_fixed_leaps_have_the_mean_of_eulers_method():
    ds = sl.solve(DECAY, (0, 1), t_eval=[0.3, 1], paths=1000, seed=3, method=TauLeap(tau=0.1))
    assert_mean(ds.X[:, 0], 1e6 * 0.9**3)
    assert_mean(ds.X[:, 1], 1e6 * 0.9**10)


def test_the_error_is_of_first_order_in_epsilon():
    def error(epsilon):
        ds = sl.solve(DECAY, (0, 2), t_eval=[2], paths=2000, seed=4, method=TauLeap(epsilon=epsilon))
        return 1 - ds.X.mean().item() / (1e6 * np.exp(-2))

    assert error(0.02) == pytest.approx(0.02, rel=0.05)
    assert error(0.005) == pytest.approx(0.005, rel=0.05)


def test_outputs_and_pauses_inside_leaps_change_nothing():
    X = sl.species(X=[5000, 300, 4], dims="site")
    model = sl.Model(sl.Jump(X >> X.roll(site=1), k=1e-4 * X.sum()), sl.Jump(X >> 0, k=0.2))
    save = {"X": X, "total": X.sum()}
    fine = sl.solve(model, (0, 4), t_eval=np.arange(1025) / 256, seed=5, method="tau_leap", save=save)
    coarse = sl.solve(model, (0, 4), t_eval=[1, 4], seed=5, method="tau_leap", save=save)
    assert coarse.equals(fine.sel(time=[1, 4]))
    assert (fine.total == fine.X.sum("site")).all()
    it = sl.Integrator(model, seed=5, method="tau_leap")
    for time in (0.375, 1, 4):
        it.advance(time)
        assert (it["X"] == fine.X.sel(time=time)).all()


def test_events_and_varying_rates_are_followed():
    X, Y = sl.species(X=0, Y=0)
    k = sl.parameters(k=1e5)
    pulse = sl.where((sl.t > 0.613) & (sl.t < 0.618), 400, 0)
    model = sl.Model(
        sl.Jump(0 >> X, rate=k * sl.t), sl.Jump(0 >> Y, rate=pulse), sl.Event(at=1, effect={k: 0})
    )
    ds = sl.solve(model, (0, 2), t_eval=[2], paths=2000, seed=6, method="tau_leap")
    assert_distribution(ds.X, stats.poisson(5e4))
    assert_distribution(ds.Y, stats.poisson(2))


def test_a_condition_is_checked_after_each_leap():
    ds = sl.solve(DECAY.with_rules(sl.Event(DECAY["X"] < 5e5, stop=True)), (0, 9), seed=7, method="tau_leap")
    assert 0.96 * 5e5 < ds.X[-1] < 5e5


def test_a_path_ends_when_nothing_can_fire():
    ds = sl.solve(DECAY, (0, np.inf), t_eval=[100], seed=8, method="tau_leap")
    assert (ds.X.item(), ds.n_jumps.item()) == (0, 10**6)


def test_faults_are_reported_as_by_exact_methods():
    with pytest.raises(sl.SimulationError, match="would take X to -1"):
        sl.solve(sl.parse("X -> 0, rate=4000", X=3000), (0, 1), seed=9, method="tau_leap")
    with pytest.raises(sl.SimulationError, match="max_jumps"):
        sl.solve(DECAY, (0, 1), seed=9, method="tau_leap", max_jumps=1000)
    with pytest.raises(sl.ModelError, match="no firing times"):
        sl.solve(DECAY, (0, 1), method="tau_leap", record=True)


def test_epsilon_limits_the_error_of_a_variance_at_equilibrium():
    model = sl.parse("A <-> B, k=(1, 1)", A=10**6, B=10**6)
    ds = sl.solve(model, (0, 6), t_eval=[6], paths=4000, seed=10, method="tau_leap")
    assert_variance(ds.A, 5e5 / (1 - 0.03))
