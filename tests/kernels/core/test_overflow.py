import numpy as np
import pytest

import saltus as sl

x, n, V = sl.variables(x=1.0), sl.species(n=0), sl.parameters(V=0.0)
DEATH = sl.Jump(n >> 0, k=1)


def failure(model, end, message, **options):
    with pytest.raises(sl.SimulationError, match=message) as caught:
        sl.solve(model, (0, end), seed=1, **options)
    return caught.value.result


@pytest.mark.parametrize("others", [(), (DEATH,)])
@pytest.mark.parametrize("derivative", [np.log(n), 1 / n - x, 1 - x / V, n / (n + V) - x, x / n])
def test_a_closed_form_that_is_undefined_at_the_start_fails_there(derivative, others):
    model = sl.Model(sl.ODE(x, derivative), *others)
    result = failure(model, 1, "A derivative is not finite, with x at 1, at t=0 ", t_eval=[0, 1])
    np.testing.assert_array_equal(result.x, [1, np.nan])


@pytest.mark.parametrize("derivative", [1 / n - x, n / (n + V) - x])
@pytest.mark.parametrize("options", [{}, {"t_eval": [0.0], "save": ["n"]}, {"t_eval": "jumps"}])
def test_a_closed_form_fails_when_a_jump_leaves_it_undefined(derivative, options):
    model = sl.Model(sl.ODE(x, derivative), DEATH).with_values(n=3)
    last = sl.solve(sl.Model(DEATH).with_values(n=3), (0, 50), seed=1, t_eval="jumps").time[-2].item()
    result = failure(model, 50, f"not finite, with x at .* at t={last:.10g} ", **options)
    assert result.t_end == last
    assert np.isfinite(result.sel(time=slice(last)).to_dataarray()).all()


def test_an_event_may_mend_a_coefficient_in_the_same_instant():
    model = sl.Model(sl.ODE(x, n / (n + V) - x), DEATH, sl.Event(n == 0, {n: 1}))
    np.testing.assert_allclose(sl.solve(model, (0, 20), seed=1).x, 1, rtol=1e-13)
    model = sl.Model(sl.ODE(x, 1 / n), DEATH, sl.Event(n == 0, stop=True)).with_values(n=1)
    result = sl.solve(model, (0, 50), seed=1)
    assert result.x[-1] == pytest.approx(1 + result.t_end.item())


@pytest.mark.parametrize("paths", [1, 40])
@pytest.mark.parametrize(
    "rules",
    [
        [sl.ODE(x, x)],
        [sl.ODE(x, x), sl.Jump(0 >> n, rate=1)],
        [sl.ODE(x, x), sl.Jump({x: x}, rate=1)],
        [sl.ODE(x, (n + 1) / (n + 1) * x), sl.Jump(0 >> n, rate=1)],
    ],
)
def test_growth_fails_just_before_it_overflows(rules, paths):
    result = sl.solve(sl.Model(*rules), (0, 1000), paths=paths, seed=1, on_error="mark")
    assert result.failed.all()
    np.testing.assert_allclose(result.t_end, np.log(np.finfo(float).max), atol=2)
    np.testing.assert_allclose(np.log(result.x[-1, :71]), result.time[:71], atol=1e-9)


def test_the_element_that_overflows_first_is_named():
    y = sl.variables(y=[1.0, 1.0], dims="site")
    model = sl.Model(sl.ODE(y, sl.constant([1, 2], "site") * y))
    failure(model, 1000, r"overflows, with y\[site=1\] too large for a float, at t=354")


def test_growth_that_is_reset_in_time_goes_on():
    model = sl.Model(sl.ODE(x, x), sl.Event(every=700, effect={x: 1}))
    assert sl.solve(model, (0, 2101)).x[-1] == pytest.approx(np.e)


@pytest.mark.parametrize("level", [0.0, 1.0])
def test_an_unstable_equilibrium_is_kept(level):
    model = sl.Model(sl.ODE(x, x - level), sl.Event(x > 2, stop=True)).with_values(x=level)
    result = sl.solve(model, (0, 1000))
    assert (result.x == level).all()
    assert not result.stopped


def test_an_assignment_from_python_is_checked():
    path = sl.Integrator(sl.Model(sl.ODE(x, 1 - x / V)).with_values(V=1), seed=1)
    path.advance(1)
    path["V"] = 0
    with pytest.raises(sl.SimulationError, match="not finite, with x at 1, at t=1 "):
        path.advance(2)


@pytest.mark.parametrize("others", [(), (sl.Event(at=1, effect={n: 1}),)])
def test_an_exact_transition_that_overflows_fails(others):
    failure(sl.Model(sl.SDE(x, drift=x, diffusion=0.1 * x), *others), 1000, "with x too large for a float")


def test_a_hawkes_process_with_an_infinite_decay_fails():
    model = sl.Model(sl.ODE(x, -x / V), sl.Jump({x: x + 0.5}, rate=1 + x))
    failure(model, 1, "not finite, with x at 1, at t=0 ")


def test_a_switch_that_is_nan_is_shown():
    model = sl.Model(sl.ODE(x, np.floor(np.sqrt(1 - sl.t)) * x * x))
    failure(model, 2, r"^floor\(sqrt\(1 - t\)\), in an equation, is NaN at t=1")
