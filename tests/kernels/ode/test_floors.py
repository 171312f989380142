"""The default tolerances give the right values in any units, at about the cost of a fixed atol."""

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.special import ive
from support import NETWORKS, SHARED, assert_mean, needs_shared

import saltus as sl

STEPPERS = ["auto", "taylor", "dopri5", "dop853", "radau"]
WITHOUT_SERIES = [name for name in STEPPERS if name != "taylor"]
UNITS = [1e-150, 1e-12, 1e-9, 1e9]
t = sl.t


def in_units(build, span, u, **options):
    """The result in the model's own unit, after checking that it takes as many steps as in units of 1."""
    plain, scaled = (
        sl.solve(build(sl.parameters(u=size), size), span, seed=1, **options) for size in (1.0, u)
    )
    assert scaled.attrs["steps"] == pytest.approx(plain.attrs["steps"], rel=0.1)
    return scaled / u


@pytest.mark.parametrize("stepper", WITHOUT_SERIES)
@pytest.mark.parametrize("u", UNITS)
def test_the_delayed_logistic_equation(u, stepper):
    def build(unit, size):
        x = sl.variables(x=size / 2)
        return sl.Model(sl.ODE(x, 1.8 * x * (1 - sl.lag(x, 1) / unit)))

    assert in_units(build, (0, 30), u, stepper=stepper).x[-1] == pytest.approx(1.4946607, rel=1e-6)


@pytest.mark.parametrize("stepper", STEPPERS)
@pytest.mark.parametrize("u", [1e-100, 1e-12, 1.0, 1e9])
def test_a_root_empties_in_a_finite_time_and_stays_empty(u, stepper):
    x = sl.variables(x=u)
    model = sl.Model(sl.ODE(x, -np.sqrt(sl.parameters(u=u) * x)))
    result = sl.solve(model, (0, 4), t_eval=[1, 3, 4], stepper=stepper).x / u
    assert result[0] == pytest.approx(0.25, rel=1e-7)
    assert list(result[1:]) == [0, 0]


@pytest.mark.parametrize("u", [1e-100, 1e-12, 1e-10, 1e9])
def test_a_binding_equilibrium(u):
    def build(unit, size):
        total, bound = sl.variables(total=size, bound=0.0)
        return sl.Model(
            sl.ODE(total, -bound), sl.Algebraic(bound, (total - bound) * (3 * unit - bound) - unit * bound)
        )

    result = in_units(build, (0, 10), u)
    exact = sl.solve(build(1, 1.0), (0, 10), rtol=1e-12, atol=1e-16)
    np.testing.assert_allclose(result.bound, exact.bound, rtol=1e-7)
    assert sl.solve(build(u, u), (0, 10)).attrs["steps"] < 25


@pytest.mark.parametrize("u", [1e-12, 1.0])
def test_a_square_root_diffusion(u):
    x, unit = sl.variables(x=0.2 * u), sl.parameters(u=u)
    model = sl.Model(sl.SDE(x, drift=2 * (unit - x), diffusion=0.8 * np.sqrt(unit * x)))
    ends = sl.solve(model, (0, 1), t_eval=[1], paths=4000, seed=1).x / u
    assert_mean(ends, 1 - 0.8 * np.exp(-2))


@pytest.mark.parametrize("stepper", STEPPERS)
@pytest.mark.parametrize("turn", [10, 20, 35])
def test_a_variable_regrows_from_any_depth(turn, stepper):
    x = sl.variables(x=1.0)
    result = sl.solve(sl.Model(sl.ODE(x, (t - sl.parameters(turn=turn)) * x)), (0, 2 * turn), stepper=stepper)
    np.testing.assert_allclose(result.x, np.exp(result.time * (result.time / 2 - turn)), rtol=1e-5)


@pytest.mark.parametrize("stepper", WITHOUT_SERIES)
def test_an_array_regrows(stepper):
    x = sl.variables(x=np.ones(100), dims="i")
    result = sl.solve(sl.Model(sl.ODE(x, (t - 10) * x)), (0, 20), stepper=stepper)
    np.testing.assert_allclose(result.x[-1], 1, rtol=1e-6)


@pytest.mark.parametrize("stepper", ["auto", "radau"])
def test_a_variable_regrows_beside_a_stiff_one(stepper):
    x, y = sl.variables(x=1.0, y=1.0)
    model = sl.Model(sl.ODE(x, (t - 10) * x), sl.ODE(y, -1e5 * (y - np.cos(t))))
    assert sl.solve(model, (0, 20), stepper=stepper).x[-1] == pytest.approx(1, rel=1e-6)


def test_a_stochastic_variable_regrows():
    x, noise = sl.variables(x=1.0, noise=0.0)
    model = sl.Model(sl.SDE(noise, diffusion=1), sl.ODE(x, (t - 10 + 1e-30 * noise) * x))
    assert sl.solve(model, (0, 20), seed=1).x[-1] == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize("stepper", STEPPERS)
def test_terms_that_cancel_cost_few_steps(stepper):
    p, q, z = sl.variables(p=1.0, q=1.0, z=0.0)
    model = sl.Model(sl.ODE(p, -p * p), sl.ODE(q, -(q**3) / q), sl.ODE(z, p - q - z))
    free, fixed = (sl.solve(model, (0, 10), stepper=stepper, atol=atol) for atol in (None, 1e-10))
    assert abs(free.z).max() < 1e-13
    assert free.attrs["steps"] < 3 * fixed.attrs["steps"]


@pytest.mark.parametrize("stepper", STEPPERS)
def test_rounding_within_one_function_stalls_nothing(stepper):
    x, z = sl.variables(x=1.0, z=0.0)
    model = sl.Model(sl.ODE(x, 1 - np.exp(x)), sl.ODE(z, np.sin(t) ** 2 + np.cos(t) ** 2 - 1 - z))
    result = sl.solve(model, (0, 60), stepper=stepper)
    np.testing.assert_allclose(result.x, -np.log1p(np.expm1(-1) * np.exp(-result.time)), 1e-6, 1e-13)
    assert result.attrs["steps"] < 1000


@pytest.mark.parametrize("stepper", WITHOUT_SERIES)
def test_rounding_within_an_external_function_stalls_nothing(stepper):
    x = sl.variables(x=1.0)
    model = sl.Model(sl.ODE(x, sl.external(lambda x: 1 - np.exp(x), x)))
    result = sl.solve(model, (0, 60), stepper=stepper)
    np.testing.assert_allclose(result.x, -np.log1p(np.expm1(-1) * np.exp(-result.time)), 1e-6, 1e-9)
    assert result.attrs["steps"] < 3000


@pytest.mark.parametrize("stepper", ["auto", "radau"])
@pytest.mark.parametrize("sites", [101, 2001])
def test_a_chain_of_diffusing_sites_costs_few_steps(sites, stepper):
    c = sl.variables(c=1e-20 * np.eye(sites)[sites // 2], dims="i")
    model = sl.Model(sl.ODE(c, c.roll(i=1) + c.roll(i=-1) - 2 * c))
    free, fixed = (sl.solve(model, (0, 20), stepper=stepper, atol=atol) for atol in (None, 1e-30))
    exact = ive(np.arange(sites) - sites // 2, 40)
    np.testing.assert_allclose(free.c[-1] / 1e-20, exact, 1e-6, 1e-10)
    assert free.attrs["steps"] < 3 * fixed.attrs["steps"]


@needs_shared
def test_a_signalling_network_costs_few_steps():
    model = sl.load(NETWORKS / "egfr_net.net").mean_field()
    free, fixed = (sl.solve(model, (0, 10), atol=atol) for atol in (None, 1e-10))
    assert free.attrs["steps"] < 4 / 3 * fixed.attrs["steps"]
    np.testing.assert_allclose(free.to_array(), fixed.to_array(), 1e-6, 1e-8)


@pytest.mark.parametrize("stepper", WITHOUT_SERIES)
@pytest.mark.parametrize("start", [0, 1950])
@pytest.mark.parametrize("rate", [1e-7, 1.0])
def test_the_end_of_a_chain_has_its_digits_however_small_it_stays(rate, start, stepper):
    stages = sl.variables(stages=np.eye(8)[0], dims="i")
    model = sl.Model(sl.ODE(stages, sl.parameters(k=rate) * (stages.shift(i=1, fill_value=0) - stages)))
    result = sl.solve(model, (start, start + 70), stepper=stepper).stages[-1, -1]
    assert result == pytest.approx((70 * rate) ** 7 / 5040 * np.exp(-70 * rate), rel=1e-5, abs=0)


STARTS = [0, 2000, 1.7e9]  # the last is a date in seconds, where floats are 2e-7 apart


@pytest.mark.parametrize("stepper", STEPPERS)
@pytest.mark.parametrize("start", STARTS)
def test_prey_come_back_from_a_deep_crash(start, stepper):
    prey, predators = sl.variables(prey=60.0, predators=1.0)
    model = sl.Model(sl.ODE(prey, prey * (1 - predators)), sl.ODE(predators, predators * (prey - 1)))
    result = sl.solve(model, (start, start + 150), stepper=stepper)
    conserved = result.prey - np.log(result.prey) + result.predators - np.log(result.predators)
    np.testing.assert_allclose(conserved, 61 - np.log(60), rtol=1e-6)


@pytest.mark.parametrize("stepper", STEPPERS)
@pytest.mark.parametrize("start", STARTS)
def test_tanks_and_cascades_fill_from_zero_at_any_date(start, stepper):
    a, b, c = sl.variables(a=0.0, b=0.0, c=0.0)
    model = sl.Model(
        sl.ODE(a, (1 - np.sqrt(a)) / 3600),
        sl.ODE(b, (np.sqrt(a) - np.sqrt(b)) / 3600),
        sl.ODE(c, (b**4 / (0.1 + b**4) - c) / 3600),
    )
    result = sl.solve(model, (start, start + 7200), stepper=stepper)
    exact = sl.solve(model, (0, 7200), rtol=1e-11, atol=1e-14)
    assert result.c[-1] == pytest.approx(exact.c[-1].item(), rel=1e-6)


@pytest.mark.parametrize("stepper", WITHOUT_SERIES)
@pytest.mark.parametrize("start", STARTS)
def test_a_chain_of_lags_rises_from_zero(start, stepper):
    a, b, c = sl.variables(a=0.0, b=0.0, c=0.0)
    model = sl.Model(sl.ODE(a, 1), sl.ODE(b, sl.lag(a, 1)), sl.ODE(c, sl.lag(b, 1) ** 2))
    result = sl.solve(model, (start, start + 4), stepper=stepper)
    assert result.c[-1] == pytest.approx(2**5 / 20, rel=1e-6)
    assert result.attrs["steps"] < 5000


@pytest.mark.parametrize("stepper", STEPPERS)
@pytest.mark.parametrize("start", STARTS[:2])
def test_an_inflow_that_begins_as_a_high_power(start, stepper):
    x = sl.variables(x=0.0)
    model = sl.Model(sl.ODE(x, np.maximum(t - sl.parameters(onset=start + 1), 0) ** 4.5))
    result = sl.solve(model, (start, start + 2), stepper=stepper)
    assert result.x[-1] == pytest.approx(1 / 5.5, rel=1e-6)
    assert result.attrs["steps"] < 1500


@pytest.mark.parametrize("stepper", STEPPERS)
def test_a_cycle_that_a_trickle_seeds_grows_on_time(stepper):
    exposed, infected = sl.variables(exposed=0.0, infected=0.0)
    model = sl.Model(sl.ODE(exposed, 1e-40 + 9 * infected - exposed), sl.ODE(infected, exposed - infected))
    exact = 1e-40 * expm(40 * np.array([[-1, 9, 1], [1, -1, 0], [0, 0, 0]]))[1, 2]
    assert sl.solve(model, (0, 40), stepper=stepper).infected[-1] == pytest.approx(exact, rel=1e-5, abs=0)


@pytest.mark.parametrize("stepper", WITHOUT_SERIES)
def test_a_chain_that_has_faded_takes_each_new_dose_in_few_steps(stepper):
    stages = sl.variables(stages=np.zeros(10), dims="i")
    first = stages.isel(i=0)
    model = sl.Model(
        sl.ODE(stages, stages.shift(i=1, fill_value=0) - stages),
        sl.Event(every=100, effect={first: first + 1}),
    )
    result = sl.solve(model, (0, 310), t_eval=[110, 210, 310], stepper=stepper)
    np.testing.assert_allclose(result.stages[:, -1], 10**9 / 362880 * np.exp(-10), rtol=1e-6)
    assert result.attrs["steps"] < 3000


def rod(*rules, source=0.0):
    heat = sl.variables(heat=np.ones(5), dims="i")
    curvature = heat.shift(i=1, fill_value=0) - 2 * heat + heat.shift(i=-1, fill_value=0)
    return sl.Model(sl.ODE(heat, 1e4 * curvature - heat**3 + source), [rule(heat) for rule in rules])


@pytest.mark.parametrize("stepper", STEPPERS[:1] + STEPPERS[-1:])
def test_a_fast_decay_that_nothing_can_undo_is_not_followed_to_the_end(stepper):
    model = rod(lambda heat: sl.Event(every=1, effect={heat: heat + 1}))
    free, fixed = (sl.solve(model, (0, 10), stepper=stepper, atol=atol) for atol in (None, 1e-10))
    np.testing.assert_allclose(free.heat, fixed.heat, atol=1e-9)
    assert free.attrs["steps"] < 3 * fixed.attrs["steps"]


def test_a_fast_decay_still_finds_a_tiny_equilibrium():
    result = sl.solve(rod(source=1e-30), (0, 10)).heat[-1]
    np.testing.assert_allclose(result, 1e-34 * np.array([2.5, 4, 4.5, 4, 2.5]), rtol=1e-6)


def test_a_fast_decay_is_followed_if_something_could_tell():
    x, k = sl.variables(x=1.0), sl.parameters(k=-1e4)
    decay, ends = sl.ODE(x, k * x * (1 + x)), {"t_eval": [0.01]}
    turned = sl.Model(sl.ODE(x, k * x * (1 - x * x / 4)), sl.Event(at=[0.005], effect={k: 1e4}))
    assert sl.solve(turned, (0, 10), **ends).x == pytest.approx(1, rel=1e-5)
    multiplied = sl.Model(decay, sl.Event(at=[0.01], effect={x: x * np.exp(100)}))
    assert sl.solve(multiplied, (0, 10), **ends).x == pytest.approx(0.5, rel=1e-5)
    watched = sl.Model(decay, sl.Event(x < 1e-40, stop=True))
    assert sl.solve(watched, (0, 10)).t_end == pytest.approx(np.log(0.5e40) / 1e4, rel=1e-6)


@pytest.mark.parametrize("stepper", ["auto", "radau"])
def test_a_variable_slides_along_a_moving_pole(stepper):
    x, s = sl.variables(x=1.0, s=0.02)
    model = sl.Model(sl.ODE(x, 1e-9 / (x - s) - 0.25), sl.ODE(s, 0.002))
    result = sl.solve(model, (0, 10), stepper=stepper)
    assert result.x[-1] == pytest.approx(0.04 + 1e-9 / 0.252, rel=1e-8)
    assert result.attrs["steps"] < 300


@pytest.mark.parametrize("stepper", ["auto", "radau"])
@needs_shared
def test_a_cell_cycle_whose_enzyme_slides_along_a_pole(stepper):
    model = sl.load(SHARED / "data/biomodels/BIOMD0000000111.xml").mean_field()
    result, finer = (sl.solve(model, (0, 100), stepper=stepper, rtol=rtol) for rtol in (1e-8, 1e-10))
    assert result.attrs["steps"] < 1000
    np.testing.assert_allclose(result.slp1, finer.slp1, rtol=1e-5)
