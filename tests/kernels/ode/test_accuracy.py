"""Each stepper's order, and its error on problems with known or independent solutions."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import saltus as sl
from saltus import t
from saltus.codegen import stages
from saltus.kernels.core.dense import position
from saltus.kernels.ode import EXPLICIT

every_stepper = pytest.mark.parametrize("stepper", ["auto", *EXPLICIT, "taylor", "radau"])
stiff_steppers = pytest.mark.parametrize("stepper", ["auto", "radau"])


def robertson(a, b, c):
    return [-0.04 * a + 1e4 * b * c, 0.04 * a - 1e4 * b * c - 3e7 * b * b, 3e7 * b * b]


def van_der_pol(x, y):
    return [y, 1000 * (1 - x * x) * y - x]


def oregonator(x, y, z):
    return [77.27 * (y + x * (1 - 8.375e-6 * x - y)), (z - (1 + x) * y) / 77.27, 0.161 * (x - z)]


def lotka_volterra(x, y):
    return [x * (1.5 - y), y * (x - 3)]


def ours(equations, start, times, **options):
    symbols = sl.variables(**{f"y{i}": value for i, value in enumerate(start)})
    model = sl.Model([sl.ODE(*pair) for pair in zip(symbols, equations(*symbols), strict=True)])
    result = sl.solve(model, (0, times[-1]), t_eval=times, **options)
    assert result.n_jumps == 0
    return np.array([result[symbol.name] for symbol in symbols])


def scipys(equations, start, times):
    return solve_ivp(
        lambda _, y: equations(*y), (0, times[-1]), start, "LSODA", times, rtol=1e-12, atol=1e-20
    ).y


def errors_of_one_step(stepper, length):
    """At its end, and the largest within it, on a circle that is traced at a speed of 1."""
    x, y = sl.variables(x=1.0, y=0.0)
    speed = 1 if stepper == "radau" else x * x + y * y  # Newton's method is exact only on linear equations
    model = sl.Model(sl.ODE(x, -speed * y), sl.ODE(y, speed * x))
    path = sl.Integrator(model, stepper=stepper, rtol=1e3, atol=1e3, max_step=length)
    path.advance(10 * length)
    motion, theta = path._state.ode, np.linspace(0, 1, 41)
    assert motion.length == pytest.approx(length)
    start, found = (
        motion.y @ [1, 1j],
        [[position(motion, i, motion.start + at * length) for i in (0, 1)] for at in theta],
    )
    exact = start * np.exp(1j * length * theta * (1 if stepper == "radau" else abs(start) ** 2))
    return abs(motion.y_end @ [1, 1j] - exact[-1]), abs(np.dot(found, [1, 1j]) - exact).max()


@pytest.mark.parametrize(
    ("stepper", "length", "order", "dense_order"),
    [("dopri5", 0.02, 5, 4), ("dop853", 0.2, 8, 7), ("radau", 2, 13, 7)],
)
def test_measured_orders(stepper, length, order, dense_order):
    """The error of one step has one power more than the method's order."""
    measured = np.log2(
        np.divide(errors_of_one_step(stepper, length * 2), errors_of_one_step(stepper, length))
    )
    surplus = measured - 1 - [order, dense_order]  # the leading terms are small by design, so later ones show
    assert ((surplus > -0.5) & (surplus < 1)).all(), measured


@every_stepper
@pytest.mark.parametrize("rtol", [1e-4, 1e-8, 1e-12])
def test_the_error_follows_the_tolerance(stepper, rtol):
    x = sl.variables(x=0.01)
    model = sl.Model(sl.ODE(x, x * (1 - x)))
    result = sl.solve(model, (0, 10), stepper=stepper, rtol=rtol, atol=rtol / 100)
    np.testing.assert_allclose(result.x, 1 / (1 + 99 * np.exp(-result.time)), rtol=20 * rtol)


@every_stepper
def test_predators_and_prey_against_scipy(stepper):
    problem = lotka_volterra, [10.0, 5.0], np.linspace(0, 15, 301)
    np.testing.assert_allclose(ours(*problem, stepper=stepper), scipys(*problem), rtol=1e-5)


@stiff_steppers
@pytest.mark.parametrize(
    "problem",
    [
        (robertson, [1.0, 0, 0], np.logspace(-6, 11, 200)),
        (van_der_pol, [2.0, 0], np.linspace(0, 3000, 101)),
        (oregonator, [1.0, 2, 3], np.linspace(0, 360, 101)),
    ],
)
def test_stiff_problems_against_scipy(stepper, problem):
    np.testing.assert_allclose(ours(*problem, stepper=stepper), scipys(*problem), rtol=1e-6, atol=1e-9)


@stiff_steppers
@pytest.mark.parametrize("rate", [1, 10, 100, 1e3, 1e6, 1e12])
def test_dense_output_is_accurate_on_a_stiff_component(stepper, rate):
    """Prothero and Robinson's problem, where the ends of even very long steps are right."""
    x = sl.variables(x=1.0)
    model = sl.Model(sl.ODE(x, -rate * (x - np.cos(t)) - np.sin(t)))
    result = sl.solve(model, (0, 20), t_eval=np.linspace(0, 20, 5001), stepper=stepper)
    np.testing.assert_allclose(result.x, np.cos(result.time), rtol=0, atol=5e-8)


@stiff_steppers
def test_diffusion_on_ten_thousand_sites(stepper):
    sites = 10_000
    wave = np.sin(2 * np.pi * np.arange(sites) / sites)
    u = sl.variables(u=1 + wave, dims="site")
    model = sl.Model(sl.ODE(u, sites**2 / 100 * (u.roll(site=1) - 2 * u + u.roll(site=-1)) - u * u.mean()))
    decay = np.exp(-((2 * sites * np.sin(np.pi / sites)) ** 2) / 100)
    result = sl.solve(model, (0, 1), t_eval=[1], stepper=stepper)
    np.testing.assert_allclose(result.u[0], (1 + decay * wave) / 2, rtol=1e-8)


@every_stepper
@pytest.mark.parametrize("start", [0, 1e-300, 1e-40])
def test_a_root_leaves_zero_despite_its_infinite_slope(stepper, start):
    u = sl.variables(u=start)
    root = np.sqrt(sl.solve(sl.Model(sl.ODE(u, 1 - np.sqrt(u))), (0, 3), stepper=stepper).u)
    np.testing.assert_allclose(-2 * (root + np.log1p(-root)), root.time, atol=1e-6)


def test_tolerances_by_name():
    x, y = sl.variables(x=1e-12, y=1.0)
    model = sl.Model(sl.ODE(x, 1e12 * x * x), sl.ODE(y, -1e-3 * y * y))

    def error(**options):
        return abs(1e12 * sl.solve(model, (0, 0.99), **options).x[-1] / 100 - 1)

    assert error(atol={"x": 1e-22}) < 1e-5 < error(atol={"x": 1e-10, "y": 1e-22})
    assert error(atol=1e-30, rtol={"x": 1e-12}) < 1e-9 < error(atol=1e-30, rtol={"x": 1e-5})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stepper": "euler"}, "dopri5"),
        ({"rtol": 0}, "rtol=0"),
        ({"atol": {"w": 1e-3}}, "'w'"),
        ({"max_step": -1}, "max_step=-1"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(sl.ModelError, match=message):
        ours(lotka_volterra, [1.0, 1.0], [1], **options)


@pytest.mark.parametrize(("theirs", "name"), [("RK45", "dopri5"), ("DOP853", "dop853"), ("Radau", "radau")])
def test_scipys_names(theirs, name):
    problem = lotka_volterra, [10.0, 5.0], [1]
    np.testing.assert_array_equal(ours(*problem, stepper=theirs), ours(*problem, stepper=name))


def test_stages_give_the_same_bits_together_as_one_by_one(monkeypatch):
    def solved():
        x, feed = sl.variables(x=[1.0, 2.0, 3.0], dims="site"), sl.species(feed=0)
        flow = feed - 1e4 * x / (2 + x) * x.sum() + x.roll(site=1) ** 2
        path = sl.Integrator(sl.Model(sl.ODE(x, flow), sl.Jump(0 >> feed, rate=3)), seed=1, stepper="radau")
        path.advance(4)
        return path._state.ode.stepper.implicit.stages.together, path["x"].values.tolist()

    together, values = solved()
    monkeypatch.setattr(stages, "RATIONAL", set())
    assert together
    assert solved() == (0, values)
