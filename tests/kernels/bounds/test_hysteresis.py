"""Comparisons turn when the true solution crosses, and not on the stepper's errors."""

import numpy as np
import pytest
from support import assert_mean

import saltus as sl

pytestmark = pytest.mark.parametrize("stepper", ["auto", "taylor", "dopri5", "dop853", "radau"])
x, y, c, z = sl.variables(x=1.0, y=0.0, c=0.1, z=0.0)
n = sl.species(n=0)
MIXING = [sl.ODE(x, y - x), sl.ODE(y, x - y)]


def firings(equations, condition, end, stepper, **options):
    model = sl.Model(equations, sl.Event(condition, {n: n + 1}))
    return sl.solve(model, (0, end), stepper=stepper, **options).n[-1]


@pytest.mark.parametrize("condition", [y > x, y >= x, ~(x > y), (y > x) & (sl.t > 1), np.sign(y - x) > 0])
def test_variables_that_converge_never_cross(condition, stepper):
    assert firings(MIXING, condition, 200, stepper) == 0


@pytest.mark.parametrize("variable_rate", ["thinning", "vr_direct", "vr_frm"])
def test_nor_do_they_switch_a_rate_on(variable_rate, stepper):
    model = sl.Model(MIXING, sl.Jump(0 >> n, rate=sl.where(y > x, 1, 0)))
    assert sl.solve(model, (0, 200), stepper=stepper, variable_rate=variable_rate).n.max() == 0


def test_nor_an_equation(stepper):
    assert (
        sl.solve(sl.Model(MIXING, sl.ODE(z, sl.where(y > x, 1, 0))), (0, 200), stepper=stepper).z.max() == 0
    )


def test_nor_when_jumps_dilute_them(stepper):
    assert firings([*MIXING, sl.Jump({x: x / 2, y: y / 2}, rate=0.1)], y > x, 200, stepper) == 0


def test_an_assignment_makes_them_cross_at_once(stepper):
    assert firings([*MIXING, sl.Event(at=[100], effect={x: 0.25})], y > x, 100, stepper) == 1


def test_logistic_growth_never_passes_its_limit(stepper):
    assert firings(sl.ODE(c, c * (1 - c)), c > 1, 200, stepper) == 0


@pytest.mark.parametrize(
    "condition", [np.floor(c) >= 1, np.floor(c) > 0.5, np.less(1, np.ceil(c)), np.ceil(c) >= 2]
)
def test_nor_does_it_once_rounded(condition, stepper):
    assert firings(sl.ODE(c, c * (1 - c)), condition, 200, stepper) == 0


@pytest.mark.parametrize("rounding", [np.floor, np.ceil])
@pytest.mark.parametrize("compare", [np.greater, np.greater_equal, np.less, np.less_equal])
@pytest.mark.parametrize("level", [2, 2.5])
def test_a_rounded_variable_passes_a_level_on_time(rounding, compare, level, stepper):
    rising = compare(1, 0)
    position = y if rising else 5 - y
    model = sl.Model(sl.ODE(y, 1), sl.Event(compare(rounding(position), level), stop=True))
    times = np.arange(5) + 0.5
    first = times[compare(rounding(times if rising else 5 - times), level)][0] - 0.5
    stepper = "dopri5" if stepper == "auto" else stepper  # which would use a closed form
    assert sl.solve(model, (0, 5), stepper=stepper).t_end == pytest.approx(first, abs=1e-12)


def test_a_rounded_variable_in_an_equation_steps_only_where_it_truly_does(stepper):
    model = sl.Model(sl.ODE(c, 2 - c * c / 2), sl.ODE(z, np.floor(c)))
    passes_one = np.arctanh(0.5) - np.arctanh(0.05)
    assert sl.solve(model, (0, 200), stepper=stepper).z[-1] == pytest.approx(200 - passes_one, abs=1e-6)


@pytest.mark.parametrize("variable_rate", ["thinning", "vr_direct", "vr_frm"])
def test_so_does_one_in_a_rate(variable_rate, stepper):
    never, later = sl.Jump(0 >> n, rate=np.floor(c)), sl.Jump({z: z + 1}, rate=np.ceil(4 * c) / np.ceil(c))
    model = sl.Model(sl.ODE(c, c * (1 - c)), never, later)
    ends = sl.solve(
        model, (0, 100), t_eval=[100], paths=200, seed=1, stepper=stepper, variable_rate=variable_rate
    )
    assert ends.n.max() == 0
    assert_mean(ends.z, 400 - np.log(3 * 9 * 27))  # c reaches 1/4, 1/2 and 3/4 at the logarithms of these


def test_a_rounded_variable_may_be_nan_in_a_branch_that_is_not_taken(stepper):
    steps = sl.where(c > 1.1, np.floor(np.sqrt(c - 1)), 0)
    model = sl.Model(sl.ODE(c, 1 + 0 * c * c), sl.ODE(z, steps))
    assert sl.solve(model, (0, 6.9), stepper=stepper).z[-1] == pytest.approx(3 + 2 * 2, abs=1e-6)


def test_an_effect_sees_no_false_crossing(stepper):
    model = sl.Model(sl.ODE(c, c * (1 - c)), sl.Event(every=1, effect={n: n + (c > 1) + 100 * (c > 0.5)}))
    assert sl.solve(model, (0, 200), stepper=stepper).n[-1] == 100 * 198


def test_a_decay_never_turns_negative(stepper):
    assert firings([sl.ODE(x, -x), sl.ODE(y, x - y / 2)], y < 0, 2000, stepper) == 0


def test_a_root_empties_once(stepper):
    assert firings(sl.ODE(x, -np.sqrt(x)), x <= 0, 10, stepper) == 1


def test_a_tank_drains_to_its_outlet_once(stepper):
    assert firings(sl.ODE(x, -np.sqrt(np.maximum(x - 0.5, 0))), x <= 0.5, 10, stepper) == 1


@pytest.mark.parametrize("condition", [y >= 1, (y >= 1) & (sl.t > 5)])
def test_a_variable_that_stops_on_its_threshold_has_reached_it(condition, stepper):
    assert firings(sl.ODE(y, sl.where(y < 1, 1 + y * y, 0)), condition, 10, stepper) == 1


def test_a_crossing_at_the_end_of_the_span_counts(stepper):
    assert firings(sl.ODE(y, 1), y >= 1, 1, stepper) == 1


def test_a_crossing_just_after_the_start_counts(stepper):
    assert firings(sl.ODE(x, 1), x > 1, 1, stepper) == 1


def test_a_peak_that_barely_crosses_counts(stepper):
    """A series resolves 1e-10 at the default rtol of 1e-8. Other steppers promise only that."""
    options = {} if stepper in ("auto", "taylor") else {"rtol": 1e-11}
    assert firings(sl.ODE(y, np.cos(sl.t)), y > 1 - 1e-10, 20, stepper, **options) == 3


def test_a_slow_crossing_counts_once_it_is_beyond_doubt(stepper):
    model = sl.Model(sl.ODE(c, c * (1 + 1e-6 - c)), sl.Event(c > 1, stop=True))
    assert sl.solve(model, (0, 100), stepper=stepper).t_end == pytest.approx(np.log(9e6), abs=0.3)


def test_a_threshold_far_below_the_peak_is_crossed_on_time(stepper):
    model = sl.Model(sl.ODE(x, -x * (1 + x)), sl.Event(x < 1e-40, stop=True))
    assert sl.solve(model, (0, 200), stepper=stepper).t_end == pytest.approx(np.log(0.5e40), abs=1e-5)
