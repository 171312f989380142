"""Conditions on quantities that move together. Without margins, each takes from minutes to for ever."""

import numpy as np
import pytest

import saltus as sl
from saltus import t

x, v = sl.variables(x=0.0, v=1.0)
N = sl.species(N=0)
GAP = v - x


def end(*rules, time, **options):
    return sl.solve(sl.Model(*rules), (0, time), t_eval=[time], seed=1, **options).isel(time=0)


@pytest.mark.parametrize("flow", [GAP + GAP * abs(GAP), np.maximum(GAP, 0)], ids=["drag", "valve"])
@pytest.mark.parametrize("stepper", ["auto", "dop853"])
def test_two_tanks_level_out(flow, stepper):
    result = end(sl.ODE(x, 1 + flow), sl.ODE(v, 1 - flow), time=100, stepper=stepper)
    np.testing.assert_allclose([result.x, result.v], 100.5, rtol=1e-8)


def test_identical_variables_never_part():
    twins = sl.variables(twins=[1.0, 1.0], dims="twin")
    a, b = twins.isel(twin=0), twins.isel(twin=1)
    result = end(sl.ODE(twins, np.minimum(a, b) * (1 - twins / 10)), sl.Event(a > b, {N: N + 1}), time=5)
    np.testing.assert_allclose(result.twins, 10 / (1 + 9 * np.exp(-5)), rtol=1e-7)
    assert result.N == 0


def test_a_conserved_quantity_can_be_watched_closely():
    watch = sl.Event(abs(x * x + v * v - 1) > 1e-7, stop=True)
    assert not end(sl.ODE(x, v), sl.ODE(v, -x), watch, time=20).stopped


def test_closed_forms_cross_at_the_right_time_however_close_they_are():
    """Their gap is 1e-9 (2 exp(-t) - 1)."""
    ahead = sl.variables(ahead=1e-9)
    result = end(sl.ODE(x, 1 - x), sl.ODE(ahead, 1 - 1e-9 - ahead), sl.Event(x > ahead, stop=True), time=3)
    assert result.t_end == pytest.approx(np.log(2), abs=1e-6)


@pytest.mark.parametrize("width", [0.1, 1e-4])
def test_a_low_narrow_pulse_in_a_margin_is_seen(width):
    level = np.exp(t) + 1e-9 * np.exp(-(((t - 0.37) / width) ** 2))
    result = end(sl.Event(level > np.exp(t) + 5e-10, stop=True), time=1)
    assert result.t_end == pytest.approx(0.37 - width * np.sqrt(np.log(2)), abs=1e-5 * width)


def test_every_crossing_of_two_close_waves_is_counted():
    wave = np.sin(t) + 1e-8 * np.sin(10 * t - 1)
    result = sl.solve(sl.Model(sl.Event(wave > np.sin(t), {N: N + 1})), (0, 6), record=True)
    np.testing.assert_allclose(sl.event_table(result).time, (1 + 2 * np.pi * np.arange(10)) / 10, atol=1e-7)
