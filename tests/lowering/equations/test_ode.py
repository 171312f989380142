import numpy as np
import pytest

import saltus as sl

KNOTS, LEVELS = np.arange(50) / 10, np.random.default_rng(0).random(50)


@pytest.mark.parametrize("start", [-1, 0, 1.2, 1.23])
@pytest.mark.parametrize("kind", ["linear", "previous"])
def test_a_table_of_the_time_is_followed_from_any_start(kind, start):
    x, z = sl.variables(x=0.0, z=0.0)
    table = sl.interp(sl.t, KNOTS, LEVELS, kind)
    times = np.union1d([start, 7], KNOTS[start < KNOTS])
    values = np.interp(times, KNOTS, LEVELS)
    if kind == "previous":
        values = LEVELS[np.maximum(KNOTS.searchsorted(times, "right") - 1, 0)]
    areas = np.diff(times) * (values[:-1] if kind == "previous" else (values[:-1] + values[1:]) / 2)
    model = sl.Model(sl.ODE(x, z), sl.Algebraic(z, z - table))
    result = sl.solve(model, (start, 7), t_eval=times, paths=2)
    np.testing.assert_allclose(result.z, [values] * 2, atol=1e-9)
    np.testing.assert_allclose(result.x[:, 1:], [areas.cumsum()] * 2, atol=1e-9)
