"""Sums that are corrected term by term stay as good as fresh ones."""

import numpy as np
import pytest

import saltus as sl


def watched(total, *rules):
    """The values that an eager sum takes after each firing."""
    model = sl.Model(sl.Event((total == total) & (total == -1)), *rules)
    return sl.solve(model, (0, np.inf), t_eval="jumps", save={"total": total}, seed=1).total.values


@pytest.mark.parametrize("visitor", [1e30, np.inf, -np.inf, 1e12 + 0.1])
def test_a_huge_term_leaves_no_trace(visitor):
    v = sl.variables(v=[0.1, 0.2, 0.3], dims="x")
    visits = [sl.Event(at=at, effect={v.isel(x=1): value}) for at, value in ((1, visitor), (2, 0.25))]
    assert watched(v.sum(), *visits).tolist() == pytest.approx([0.6, visitor + 0.4, 0.65], rel=1e-14)


def test_nan_passes_through_a_sum():
    I, N = sl.species(I=[0, 1], N=[1, 2], dims="x")
    visits = [sl.Event(at=at, effect={N.isel(x=0): value}) for at, value in ((1, 0), (2, 5))]
    np.testing.assert_array_equal(watched((I / N).sum(), *visits), [0.5, np.nan, 0.5])


def test_a_weighted_sum_is_exactly_zero_at_extinction():
    weights = 10.0 ** np.linspace(-12, 12, 200)
    U = sl.species(U=np.full(200, 5), dims="x")
    total = U @ sl.constant(weights, "x")
    ds = sl.solve(
        sl.Model(sl.Event(total == 0, stop=True), sl.Jump(U >> 0, k=1)),
        (0, np.inf),
        t_eval="jumps",
        save={"total": total, "U": U},
        seed=1,
    )
    assert ds.stopped and ds.n_jumps == 1000
    np.testing.assert_allclose(ds.total, ds.U.values @ weights, rtol=1e-9)
