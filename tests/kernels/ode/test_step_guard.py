"""Steps miss no pulse in the variables, and get over removable singularities."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.special import expit, exprel
from support import assert_mean, normal_density

import saltus as sl
from saltus import t
from saltus.lowering.lower import lower
from saltus.lowering.program import Request

u, v, w = sl.variables(u=0.0, v=0.0, w=0.0)
RAMP = sl.ODE(u, 1 + 1e-30 * u * u)  # which has no closed form
PULSES = {
    "normal": normal_density(u, 37.3, 0.1),
    "with time": 2 * normal_density(u + t, 37.3, 0.1),
    "two edges": 10 * (expit(200 * (u - 37.3)) - expit(200 * (u - 37.4))),
    "Hill": 10 * (1 / (1 + (u / 37.4) ** 500) - 1 / (1 + (u / 37.3) ** 500)) * np.sinc(1 / 500),
    "heavy tails": 1e-7 / np.pi / (1e-14 + (u - 37.3) ** 2),
}


@pytest.mark.parametrize("stepper", ["taylor", "dopri5", "dop853", "radau"])
@pytest.mark.parametrize("pulse", PULSES.values(), ids=list(PULSES))
def test_a_pulse_in_another_variable_is_seen(pulse, stepper):
    result = sl.solve(sl.Model(RAMP, sl.ODE(w, pulse)), (0, 100), stepper=stepper)
    assert result.w[-1] == pytest.approx(1, 1e-6)


def test_a_pulse_in_the_variable_itself_is_seen():
    slowed = sl.ODE(u, 1 / (1 + normal_density(u, 37.3, 0.1)))
    assert sl.solve(sl.Model(slowed), (0, 100)).u[-1] == pytest.approx(99, 1e-7)


def test_a_pulse_at_a_turning_point_and_one_after_a_reset_are_seen():
    peak = sl.ODE(u, 37.3 - t), sl.ODE(w, np.exp(100 * (u - 37.3**2 / 2)))
    assert sl.solve(sl.Model(peak), (0, 100)).w[-1] == pytest.approx(np.sqrt(2 * np.pi / 100), 1e-6)
    synapse = RAMP, sl.ODE(w, 1e6 * u * np.exp(-1e3 * u)), sl.Event(every=30, effect={u: 0})
    assert sl.solve(sl.Model(synapse), (0, 100)).w[-1] == pytest.approx(4, 1e-6)


@pytest.mark.parametrize(
    ("slope", "guarded", "always"),
    [
        (u * v - w**3 + u / (2 + u) + np.sqrt(v) + abs(w), False, False),
        (np.tanh(u / 18) * (u - 120) + np.sin(v) + 1 / (1 + np.exp(-w)), True, False),
        (u**4 / (2 + u**4) + 1 / (1 + (v / 3) ** 2.5 + w * w), True, False),
        (1 / (u * u - 2 * u + 1.001), True, True),
        (np.exp(-u * u), True, True),
    ],
    ids=repr,
)
def test_only_what_could_hide_a_pulse_is_guarded(slope, guarded, always):
    model = sl.Model(RAMP, sl.ODE(v, u), sl.ODE(w, slope))
    equations = lower(model, Request()).equations
    assert (equations.needs_guard, equations.unlimited) == (guarded, always)


def test_the_guard_leaves_a_stiff_equation_its_long_steps():
    path = sl.Integrator(
        sl.Model(sl.ODE(u, 1 - u * u), sl.ODE(w, 1e12 * (np.exp(-u * u) - w))), stepper="radau"
    )
    path.advance(10)
    assert path["w"] == pytest.approx(np.exp(-(np.tanh(10) ** 2)), 1e-7)
    assert path._state.ode.steps < 150


GATES = [
    0.1 * (v + 40) / (1 - np.exp(-(v + 40) / 10)),
    (-40 - v) / (10 * (np.exp((-40 - v) / 10) - 1)),
    -0.1 * (v + 40) / np.expm1(-0.1 * v - 4),
    (v + 40) / (1 - np.exp(-(v + 40) / sl.parameters(k=10))) / 10,
]


@pytest.mark.parametrize("stepper", ["auto", "taylor", "radau"])
@pytest.mark.parametrize("gate", GATES, ids=repr)
def test_a_gate_may_start_at_its_removable_singularity(gate, stepper):
    result = sl.solve(sl.Model(sl.ODE(v, gate - 3)).with_values(v=-40), (0, 5), stepper=stepper)
    exact = solve_ivp(lambda _, y: 1 / exprel(-(y + 40) / 10) - 3, (0, 5), [-40], rtol=1e-11, atol=0)
    assert result.v[-1] == pytest.approx(exact.y[0, -1], 1e-7)


def test_a_rate_may_rest_at_its_removable_singularity():
    model = sl.Model(sl.Jump(0 >> sl.species(N=0), rate=GATES[0])).with_values(v=-40)
    assert_mean(sl.solve(model, (0, 5), paths=1000, seed=1).n_jumps, 5)


@pytest.mark.parametrize("rule", [sl.ODE, sl.Algebraic, lambda x, a: sl.SDE(x, drift=a, diffusion=1)])
def test_an_equation_cannot_read_beyond_an_edge(rule):
    U = sl.variables(U=np.ones(4), dims="x")
    with pytest.raises(sl.ModelError, match=r"equation of U\[x=3\] reads beyond an edge.*fill_value"):
        sl.solve(sl.Model(rule(U, U.shift(x=-1) - U)), (0, 1))


def test_tolerances_may_be_keyed_by_symbols():
    model = sl.Model(sl.ODE(u, 1 - u * u))
    by_symbol, by_name = (sl.solve(model, (0, 3), atol={key: 1e-3}, rtol={key: 1e-2}) for key in (u, "u"))
    assert by_symbol.u.equals(by_name.u)
    assert not by_symbol.u.equals(sl.solve(model, (0, 3)).u)


def test_a_root_of_what_has_decayed_costs_few_panels():
    model = sl.Model(sl.ODE(u, -u - u * u), sl.Jump(0 >> sl.species(N=0), rate=np.sqrt(u))).with_values(u=1)
    path = sl.Integrator(model, variable_rate="vr_direct", seed=1)
    path.advance(1000)
    assert path._state.rate_evaluations < 100_000
