"""A change of units changes nothing, in random models with mixed features."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import saltus as sl

SIZE = 4
# Each is what one variable, in its own unit, adds to the slope of the next.
COUPLINGS = {
    "linear": lambda x: x,
    "saturating": lambda x: x / (0.3 + x),
    "dimer": lambda x: x * x,
    "forced": lambda x: x * (1 + np.sin(3 * sl.t)),
    "switched": lambda x: sl.where(x > 0.4, 1, 0.2) * x,
    "delayed": lambda x: sl.lag(x, 0.7),
}
FEATURES = ["dose", "counter", "event", "constraint", "noise", "stiff"]


def model(coupling, features, starts, rates, units):
    """A ring of variables, each stored as its value times its unit."""
    u = sl.parameters(u=np.array(units), dims="i")
    stored = sl.variables(x=np.array(starts) * units, dims="i")
    x, k = stored / u, sl.parameters(k=np.array(rates), dims="i")
    first, last, n = stored.isel(i=0), x.isel(i=-1), sl.species(n=0)
    slope, speed = COUPLINGS[coupling](x).roll(i=1) / 2 - k * x, 1e4 if "stiff" in features else 1
    fast, bound, price = sl.variables(fast=0.0, bound=0.0, price=0.2 * units[0])
    unit = u.isel(i=0)
    rules = {
        "dose": sl.Jump({first: first + unit}, rate=1),
        "counter": sl.Jump(0 >> n, rate=3 * last),
        "event": sl.Event(last > 0.15, {first: first / 2}),
        "constraint": sl.Algebraic(bound, (first - bound) * (unit - bound) - unit * bound),
        "noise": sl.SDE(price, drift=unit - price, diffusion=0.5 * np.sqrt(unit * price)),
        "stiff": [],
    }
    follower = sl.ODE(fast, sl.parameters(speed=speed) * (first - fast))
    return sl.Model(
        [n, bound, price], sl.ODE(stored, u * slope), follower, [rules[name] for name in features]
    )


def vectors(elements):
    return st.lists(elements, min_size=SIZE, max_size=SIZE)


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(
    st.sampled_from(list(COUPLINGS)),
    st.lists(st.sampled_from(FEATURES), unique=True).map(sorted),
    vectors(st.sampled_from([0.0, 0.0, 0.5, 1.0])).map(lambda starts: [1.0, *starts[1:]]),
    vectors(st.floats(0.5, 5)),
    vectors(st.integers(-100, 100)),
)
def test_a_change_of_units_changes_nothing(coupling, features, starts, rates, exponents):
    """Units that are powers of two round alike, so even a path's random numbers are the same."""
    units = 2.0 ** np.array(exponents)
    plain, scaled = (
        sl.solve(model(coupling, features, starts, rates, each), (0, 5), seed=1)
        for each in (np.ones(SIZE), units)
    )
    np.testing.assert_allclose(scaled.x / units, plain.x, rtol=1e-6, atol=1e-9)
    for name in ("fast", "bound", "price"):
        np.testing.assert_allclose(scaled[name] / units[0], plain[name], rtol=1e-6, atol=1e-9)
    np.testing.assert_array_equal(scaled.n, plain.n)
    assert abs(scaled.attrs["steps"] / plain.attrs["steps"] - 1) < 0.1
