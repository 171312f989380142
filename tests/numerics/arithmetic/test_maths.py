import numpy as np
import pytest

from saltus.jit.native import bind
from saltus.jit.structs import Reals
from saltus.numerics.arithmetic import maths as m

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def interpolate(x: Reals, table: int, at: Reals, linear: Reals, previous: Reals, n: int) -> None:
    for i in range(n):
        linear[i], previous[i] = m.interp_linear(x, table, at[i]), m.interp_previous(x, table, at[i])


def constant_powers(x: Reals, out: Reals, n: int) -> None:
    for i in range(n):
        out[3 * i], out[3 * i + 1] = m.power(10.0, x[i]), m.power(8.0, x[i])
        out[3 * i + 2] = m.power(x[i], -1)


@pytest.mark.parametrize("prepare", [bind, lambda function: function], ids=["compiled", "uncompiled"])
@pytest.mark.parametrize("n", [1, 2, 3, 50])
@pytest.mark.parametrize("is_even", [False, True])
def test_tables_interpolate_and_are_constant_beyond_their_ends(prepare, n, is_even):
    rng = np.random.default_rng(n)
    knots, heights = np.sort(rng.normal(size=n)), rng.normal(size=n)
    knots = np.arange(n) * 0.1 - 1 if is_even else knots
    x = np.r_[np.nan, np.nan, n, knots, heights, np.nan]
    at = np.r_[knots, np.nextafter(knots, -np.inf), rng.normal(0, 2, 100), -np.inf, np.inf, np.nan]
    linear, previous = np.empty((2, len(at)))
    prepare(interpolate)(x, 2, at, linear, previous, len(at))
    np.testing.assert_array_equal(linear[:n], heights)
    np.testing.assert_allclose(linear[:-1], np.interp(at[:-1], knots, heights), atol=1e-14)
    steps = heights[np.maximum(np.searchsorted(knots, at[:-1], side="right") - 1, 0)]
    np.testing.assert_array_equal(previous[:-1], steps)
    assert np.isnan([linear[-1], previous[-1]]).all()


def test_the_compiler_does_not_rewrite_library_calls_with_constant_arguments():
    x = np.random.default_rng(0).normal(0, 30, 5000)
    compiled, uncompiled = np.empty((2, 3 * len(x)))
    bind(constant_powers)(x, compiled, len(x))
    constant_powers(x, uncompiled, len(x))
    np.testing.assert_array_equal(compiled, uncompiled)


def test_overflow_and_domain_errors_give_special_values_uncompiled():
    results = [
        m.exp(1000.0),
        m.log(0.0),
        m.sqrt(-1.0),
        m.divide(1.0, 0.0),
        m.power(-8.0, 0.5),
        m.floor(np.inf),
    ]
    np.testing.assert_array_equal(results, [np.inf, -np.inf, np.nan, np.inf, np.nan, np.inf])


def floats_before(x: Reals, n: int) -> None:
    for at in range(n):
        x[at] = m.before(x[at])


def test_the_float_before_is_numpys():
    sizes = [0.0, 5e-324, 2.3e-308, 1.0, 0.1, np.finfo(float).max, np.inf, np.nan]
    x = np.concatenate([sizes, np.negative(sizes)])
    with np.errstate(over="ignore"):
        expected = np.nextafter(x, -np.inf)
    bind(floats_before)(x, len(x))
    np.testing.assert_array_equal(x, expected)
