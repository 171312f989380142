"""Rows between which nothing happens."""

import numpy as np
import pytest

import saltus as sl

n, x = sl.species(n=3), sl.variables(x=1.0)
DEATH = sl.Jump(n >> 0, k=1)
TIMES = np.linspace(0, 20, 401)


@pytest.mark.parametrize("rules", [[], [sl.Event(n == 1, stop=True)], [sl.Event(every=7, effect={n: n + 2})]])
def test_each_row_has_the_state_after_the_last_change(rules):
    model, options = sl.Model(DEATH, rules), {"seed": 1, "save": {"n": n, "twice": 2 * n}}
    result = sl.solve(model, (0, 20), t_eval=TIMES, paths=9, **options)
    for path in range(9):
        changes = sl.solve(model, (0, 20), t_eval="jumps", paths=[path], **options).squeeze()
        expected = changes.n.values[np.searchsorted(changes.time, TIMES, "right") - 1]
        np.testing.assert_array_equal(result.n[path], expected)
    np.testing.assert_array_equal(result.twice, 2 * result.n)


@pytest.mark.parametrize(("saved", "exact"), [(sl.t, TIMES), (x, np.exp(-TIMES))])
def test_what_moves_is_computed_for_each_row(saved, exact):
    result = sl.solve(sl.Model(DEATH, sl.ODE(x, -x)), (0, 20), t_eval=TIMES, save={"moving": saved}, seed=1)
    np.testing.assert_allclose(result.moving, exact, rtol=1e-13)


def test_wide_rows_go_on_after_a_pause(monkeypatch):
    monkeypatch.setattr("saltus.simulation.budget.FIRST_WORK", 10)
    many = sl.species(many=np.arange(100), dims="site")
    result = sl.solve(sl.Model(sl.Jump(many >> 0, k=0)), (0, 20), t_eval=TIMES)
    assert (result.many.values == np.arange(100)).all()
