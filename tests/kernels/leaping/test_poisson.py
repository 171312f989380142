import numpy as np
import pytest
from scipy import stats
from support import assert_distribution, assert_mean, assert_variance

import saltus as sl
from saltus.methods import TauLeap

SPLIT = sl.parse("A -> B, k=9; A -> C, k=1", A=20)
DECAY = sl.parse("X -> 0, k=k", X=10**6, k=1.0)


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


def test_epsilon_limits_the_error_of_a_variance_at_equilibrium():
    model = sl.parse("A <-> B, k=(1, 1)", A=10**6, B=10**6)
    ds = sl.solve(model, (0, 6), t_eval=[6], paths=4000, seed=10, method="tau_leap")
    assert_variance(ds.A, 5e5 / (1 - 0.03))
