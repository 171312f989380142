"""What the leaping loop promises, under every scheme."""

import pickle

import numpy as np
import pytest
from scipy import stats
from support import LEAPING, assert_distribution

import saltus as sl
from saltus.methods import TauLeap

SPLIT = sl.parse("A -> B, k=9; A -> C, k=1", A=20)
DECAY = sl.parse("X -> 0, k=k", X=10**6, k=1.0)
every_scheme = pytest.mark.parametrize("method", LEAPING)


@pytest.mark.parametrize("method", [*LEAPING, TauLeap(tau=0.5), TauLeap(epsilon=0.9)])
@pytest.mark.parametrize("count", [20, 5000])
def test_no_count_goes_negative_and_the_total_is_kept(method, count):
    ds = sl.solve(SPLIT.with_values(A=count), (0, 2), paths=500, seed=1, method=method)
    assert (ds.A >= 0).all()
    assert (count == ds.A + ds.B + ds.C).all()
    assert (ds.method, ds.approximate) == (method if method in LEAPING else "tau_leap", 1)


@every_scheme
def test_outputs_and_pauses_inside_leaps_change_nothing(method):
    X = sl.species(X=[5000, 300, 4], dims="site")
    model = sl.Model(sl.Jump(X >> X.roll(site=1), k=1e-4 * X.sum()), sl.Jump(X >> 0, k=0.2))
    save = {"X": X, "total": X.sum()}
    fine = sl.solve(model, (0, 4), t_eval=np.arange(1025) / 256, seed=5, method=method, save=save)
    coarse = sl.solve(model, (0, 4), t_eval=[1, 4], seed=5, method=method, save=save)
    assert coarse.equals(fine.sel(time=[1, 4]))
    assert (fine.total == fine.X.sum("site")).all()
    it = sl.Integrator(model, seed=5, method=method)
    for time in (0.375, 1, 4):
        it.advance(time)
        assert (it["X"] == fine.X.sel(time=time)).all()


@every_scheme
def test_events_and_varying_rates_are_followed(method):
    X, Y = sl.species(X=0, Y=0)
    k = sl.parameters(k=1e5)
    pulse = sl.where((sl.t > 0.613) & (sl.t < 0.618), 400, 0)
    model = sl.Model(
        sl.Jump(0 >> X, rate=k * sl.t), sl.Jump(0 >> Y, rate=pulse), sl.Event(at=1, effect={k: 0})
    )
    ds = sl.solve(model, (0, 2), t_eval=[2], paths=2000, seed=6, method=method)
    assert_distribution(ds.X, stats.poisson(5e4))
    assert_distribution(ds.Y, stats.poisson(2))


@every_scheme
def test_the_law_is_near_the_exact_one_where_rates_follow_the_state(method):
    """A scheme of order 1 or more is within the default epsilon of the mean, and twice that of the variance.

    The variance has a sampling error of 1% besides.
    """
    model, kept = sl.parse("0 -> X, k=5000; X -> 0, k=1", X=20_000), np.exp(-1)
    ends = sl.solve(model, (0, 1), t_eval=[1], paths=20_000, seed=12, method=method).X
    assert ends.mean() == pytest.approx(5000 + 15_000 * kept, rel=TauLeap().epsilon)
    assert ends.var() == pytest.approx((1 - kept) * (5000 + 20_000 * kept), rel=2 * TauLeap().epsilon + 0.04)


@every_scheme
def test_a_condition_is_checked_after_each_leap(method):
    ds = sl.solve(DECAY.with_rules(sl.Event(DECAY["X"] < 5e5, stop=True)), (0, 9), seed=7, method=method)
    assert 0.96 * 5e5 < ds.X[-1] < 5e5


@every_scheme
def test_a_path_ends_when_nothing_can_fire(method):
    ds = sl.solve(DECAY, (0, np.inf), t_eval=[100], seed=8, method=method)
    assert (ds.X.item(), ds.n_jumps.item()) == (0, 10**6)


@every_scheme
def test_faults_are_reported_as_by_exact_methods(method):
    with pytest.raises(sl.SimulationError, match="would take X to -1"):
        sl.solve(sl.parse("X -> 0, rate=4000", X=3000), (0, 1), seed=9, method=method)
    with pytest.raises(sl.SimulationError, match="max_jumps"):
        sl.solve(DECAY, (0, 1), seed=9, method=method, max_jumps=1000)
    with pytest.raises(sl.ModelError, match="no firing times"):
        sl.solve(DECAY, (0, 1), method=method, record=True)


@every_scheme
def test_a_checkpoint_goes_on_with_the_same_scheme(method):
    it = sl.Integrator(DECAY, seed=11, method=method)
    it.advance(0.5)
    twin = pickle.loads(pickle.dumps(it))
    for each in (it, twin):
        each.advance(2)
    assert twin["X"] == it["X"]
