import numpy as np
import pytest
from scipy.integrate import quad

import saltus as sl
from saltus import t
from saltus.expr.graph import apply
from saltus.expr.primitives import PRIMITIVES
from saltus.expr.switches import STEPWISE
from saltus.jit.native import uncompiled
from saltus.kernels.ode.switching import Scheme

u, w = sl.variables(u=0.0, w=0.0)
WITHOUT_SERIES = {"gamma", "gammaln", "choose", "relax"}  # the last only where its rate of decay moves


def advanced(time, *rules, stepper="taylor", **options):
    path = sl.Integrator(sl.Model(*rules), seed=1, stepper=stepper, **options)
    path.advance(time)
    return path, path._state.ode


@pytest.mark.parametrize("op", sorted(PRIMITIVES.keys() - STEPWISE - WITHOUT_SERIES))
def test_every_primitive_has_its_series(op):
    """A wrong term would show as a defect, and so as many short steps."""

    def arguments(time):
        first = 0.3 + time * (0.1 + 0.05 * time) + (op == "arccosh")
        return (first, 0.9 + 0.2 * time, 1.5 - time * time, 0.4 + time)[: PRIMITIVES[op].arity]

    with uncompiled():
        path, motion = advanced(1, sl.ODE(u, 1), sl.ODE(w, apply(op, *arguments(u))), rtol=1e-12, atol=1e-12)
    exact = quad(lambda time: PRIMITIVES[op].numpy(*arguments(time)), 0, 1, epsabs=1e-13)[0]
    assert path["w"] == pytest.approx(exact, abs=1e-11)
    assert motion.stepper.method == Scheme.SERIES
    assert motion.evaluations < 25


def test_sums_tables_and_time_have_their_series():
    x = sl.variables(x=[1.0, 2.0, 3.0], dims="site")
    ramp = sl.interp(t, [0, 1, 2], [0, 2, 0])
    path, motion = advanced(3, sl.ODE(x, -x * x.sum()), sl.ODE(w, ramp + np.cos(t)))
    np.testing.assert_allclose(path["x"], np.array([1, 2, 3]) / 19, rtol=1e-7)
    assert path["w"] == pytest.approx(2 + np.sin(3), 1e-8)
    assert motion.steps < 60


def test_a_closed_form_has_its_series():
    with uncompiled():
        path, motion = advanced(2, sl.ODE(u, 1), sl.ODE(w, apply("relax", 3, 1, 1, u)))
    assert path["w"] == pytest.approx(4 - 2 * np.exp(-2), 1e-8)
    assert motion.evaluations < 25


def test_a_series_does_not_follow_a_root_through_zero():
    """The series of a draining tank is a parabola, which would fill it again."""
    path, _ = advanced(10, sl.ODE(u, 1), sl.ODE(w, np.sqrt((u - 3) ** 2)))
    assert path["w"] == pytest.approx(4.5 + 24.5, 1e-7)
    level = sl.variables(level=1.0)
    assert advanced(10, sl.ODE(level, -np.sqrt(level)))[0]["level"] == pytest.approx(0, abs=1e-9)


def test_a_series_of_zeros_is_not_believed():
    assert advanced(2, sl.ODE(u, 1), sl.ODE(w, (u * u * u) ** 16))[0]["w"] == pytest.approx(2**49 / 49, 1e-7)


def test_the_order_falls_where_jumps_keep_cutting_the_steps():
    x, y = sl.variables(x=1.0, y=0.0)
    circle = sl.ODE(x, y), sl.ODE(y, -x)
    orders = [
        advanced(300, *circle, sl.Jump({y: -y}, rate=kicks), stepper="auto")[1].stepper.series.order
        for kicks in (0.01, 200)
    ]
    assert orders[0] > 15 > 8 > orders[1]


@pytest.mark.parametrize(
    ("slope", "cause"),
    [
        (-sl.lag(u, 1.0), "a lag reads their past"),
        (sl.external(np.cos, u, resolution=1.0), "external function"),
        (apply("gamma", u + 1), "no series for gamma"),
        (sum(np.sin(k * u) for k in range(200)), "too large"),
    ],
    ids=["lag", "external", "gamma", "large"],
)
def test_equations_without_a_series_are_refused_by_name_only(slope, cause):
    model = sl.Model(sl.ODE(u, slope), sl.Jump({u: 0}, rate=1))
    with pytest.raises(sl.ModelError, match=cause):
        sl.Integrator(model, stepper="taylor")
    assert cause in str(model.explain())


@pytest.mark.parametrize("seed", [1e-12, 1e-20, 1e-40])
def test_a_seed_far_below_atol_grows_on_time(seed):
    model = sl.Model(sl.ODE(u, u * (1 - u))).with_values(u=seed)
    assert sl.solve(model, (0, -np.log(seed))).u[-1] == pytest.approx(0.5, abs=1e-5)


@pytest.mark.parametrize("turn", [30, 100])
def test_a_variable_regrows_from_far_below_atol(turn):
    model = sl.Model(sl.ODE(u, sl.where(t < turn, -1, 1) * u * (1 - u))).with_values(u=0.5)
    assert sl.solve(model, (0, 2 * turn)).u[-1] == pytest.approx(0.5, abs=1e-5)


def test_a_variable_made_of_rounding_noise_costs_few_steps():
    plain = sl.ODE(u, 1 + np.sin(u) / 2)
    noisy = sl.ODE(w, np.sin(u) ** 2 + np.cos(u) ** 2 - 1 - w)
    assert advanced(100, plain, noisy)[1].steps < 2 * advanced(100, plain)[1].steps
