import numpy as np
import pytest
import xarray as xr
from scipy import stats

import saltus as sl
from saltus import t

WEIGHTS = np.arange(60.0) % 7
weights = sl.parameters(weights=WEIGHTS, dims="cell")
N = sl.species(N=np.zeros(60), dims="cell")


def solved(*rules, end=2, **options):
    result = sl.solve(sl.Model(*rules), (0, end), t_eval=[end], seed=1, **options)
    assert result.attrs["method"] == "pooled"
    return result.isel(time=0)


def assert_poisson_totals(counts, means):
    assert not counts[means == 0].any()
    statistic = ((counts - means)[means > 0] ** 2 / means[means > 0]).sum()
    assert 1e-4 < stats.chi2.sf(statistic, np.count_nonzero(means)) < 1 - 1e-4


@pytest.mark.parametrize(
    ("rate", "integral"),
    [
        (weights, 2),
        (weights * 3 * t * t, 8),
        (-weights * (t - 2), 2),
        (weights * sl.where(abs(t - 1.3) < 1e-3, 500, 0), 1),
        (weights * t**-0.5, 2 * np.sqrt(2)),
    ],
    ids=["constant", "rising", "two negative factors", "pulse", "singular"],
)
def test_each_channel_has_its_own_rate(rate, integral):
    result = solved(sl.Jump(0 >> N, rate=rate), paths=200)
    assert_poisson_totals(result.N.sum("path").values, 200 * integral * WEIGHTS)


def test_pools_follow_their_reactants_and_formulas():
    A, B = sl.species(A=0, B=0)
    rules = sl.Jump(0 >> A, rate=20), sl.Jump(A >> N, k=weights * t / 180), sl.Jump(0 >> B, rate=A / (1 + A))
    pooled = solved(*rules, end=3, paths=2000)
    plain = sl.solve(sl.Model(*rules), (0, 3), t_eval=[3], seed=2, paths=2000, method="nrm").isel(time=0)
    for name in "AB":
        assert stats.ttest_ind(pooled[name], plain[name]).pvalue > 1e-4
    assert_poisson_totals(pooled.N.sum("path").values, float(pooled.N.sum()) * WEIGHTS / WEIGHTS.sum())


def test_separate_rules_share_a_pool_and_a_tight_bound():
    u = sl.variables(u=0.2)
    result = solved(sl.ODE(u, u), *(sl.Jump({u: u / 2}, rate=u) for _ in range(100)), end=10, paths=500)
    np.testing.assert_allclose(result.u, 0.2 * np.exp(10) / 2.0**result.n_jumps, rtol=1e-9)
    assert result.attrs["acceptance_rate"] > 0.3


@pytest.mark.parametrize("bad", [-1, np.inf])
def test_one_invalid_weight_is_found(bad):
    rate = sl.where(sl.constant(np.arange(60) == 17, dims="cell"), bad, weights) * (1 + t)
    with pytest.raises(sl.SimulationError, match="17"):
        solved(sl.Jump(0 >> N, rate=rate))


def test_a_path_depends_on_no_other_and_follows_new_weights():
    model = sl.Model(sl.Jump(0 >> N, rate=weights * (1 + np.sin(9 * t))))
    together = sl.solve(model, (0, 2), paths=4, seed=1, workers=1)
    xr.testing.assert_equal(sl.solve(model, (0, 2), paths=[3], seed=1), together.sel(path=[3]))
    path = sl.Integrator(model, 0, 2, seed=1, path=3)
    path.advance(1)
    before = np.array(path["N"])
    np.testing.assert_array_equal(before, together.N.sel(path=3, time=1))
    path["weights"] = 50.0 * (np.arange(60) == 7)
    path.advance(2)
    assert np.flatnonzero(np.array(path["N"]) - before).tolist() == [7]


def test_a_result_replays_by_the_name_of_its_method():
    h = sl.variables(h=0.0)
    hawkes = sl.Model(sl.ODE(h, -2 * h), sl.Jump({h: h + 1}, rate=1 + h))
    for model, other in ((sl.Model(sl.Jump(0 >> N, rate=weights)), "branching"), (hawkes, "pooled")):
        first = sl.solve(model, (0, 5), seed=1)
        xr.testing.assert_identical(sl.solve(model, (0, 5), seed=1, method=first.attrs["method"]), first)
        with pytest.raises(sl.ModelError, match="runs only where"):
            sl.solve(model, (0, 5), method=other)
