"""Balls hold the complex values of the primitives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from saltus.expr.primitives import PRIMITIVES
from saltus.numerics.arithmetic import balls
from saltus.numerics.arithmetic import maths as m

RIM = np.exp(2j * np.pi * np.arange(16) / 16)
ball = st.tuples(st.floats(-6, 6), st.sampled_from([0, 1e-3, 0.1, 0.4, 1, 3])).map(
    lambda b: tuple(np.float64(b))
)


def held(name):
    """A switch, in the mode that it has at the centres."""
    return lambda centres, *values: PRIMITIVES[name].numpy(*centres) + 0 * sum(values)


def free(function):
    return lambda centres, *values: function(*values)


def angle(c, y, x):
    turn = np.log((x + 1j * y) / (c[1] + 1j * c[0])) - np.log((x - 1j * y) / (c[1] - 1j * c[0]))
    return np.arctan2(*c) + np.where((y == c[0]) & (x == c[1]), 0, turn / 2j)


STEPWISE = [
    "less",
    "less_equal",
    "greater",
    "greater_equal",
    "equal",
    "not_equal",
    "logical_and",
    "logical_or",
    "logical_xor",
    "logical_not",
    "is_true",
    "sign",
    "floor",
    "ceil",
    "trunc",
    "rint",
    "floor_divide",
    "heaviside",
    "choose",
]
CONTINUED = {name: held(name) for name in STEPWISE} | {
    "where": lambda c, condition, a, b: a if c[0] else b,
    "absolute": lambda c, a: a * np.sign(c[0]),
    "minimum": lambda c, a, b: a if c[0] < c[1] else b,
    "maximum": lambda c, a, b: a if c[0] > c[1] else b,
    "remainder": lambda c, a, b: a - b * (c[0] // c[1]),
    "fmod": lambda c, a, b: a - b * np.rint((c[0] - np.fmod(*c)) / c[1]),
    "cbrt": lambda c, a: np.sign(c[0]) * (a * np.sign(c[0])) ** (1 / 3),
    "hypot": free(lambda a, b: np.sqrt(a * a + b * b)),
    "logaddexp": lambda c, a, b: a + np.log1p(np.exp(b - a)) if c[0] >= c[1] else b + np.log1p(np.exp(a - b)),
    "arctan2": angle,
    "expit": free(lambda a: 1 / (1 + np.exp(-a))),
    "bernoulli": free(lambda a: np.where(abs(a) < 1e-9, 1, a / np.expm1(a))),
    "gammaln": free(special.loggamma),
    "relax": free(
        lambda x0, a, b, dt: x0 + (a - b * x0) * np.where(abs(b) < 1e-12, dt, -np.expm1(-b * dt) / b)
    ),
}


def continued(name):
    return CONTINUED.get(name, free(PRIMITIVES[name].numpy))


@pytest.mark.parametrize("name", PRIMITIVES)
@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.tuples(ball, ball, ball, ball), st.booleans())
def test_a_ball_holds_the_complex_values_on_its_arguments_rims(name, arguments, whole):
    arguments = list(arguments[: PRIMITIVES[name].arity])
    if name == "relax":
        arguments[:3] = [(centre, 0.0) for centre, _ in arguments[:3]]
    if name == "power" and whole:
        arguments[1] = np.rint(arguments[1][0]), 0.0
    centres, radii = zip(*arguments, strict=True)
    with np.errstate(all="ignore"):
        centre, radius = getattr(balls, name)(*arguments)
        value = float(PRIMITIVES[name].numpy(*centres))
        if not np.isfinite([centre, radius, value]).all():
            return
        assert centre == pytest.approx(value, rel=1e-12, abs=1e-12)
        if not any(radii):
            assert radius == 0
            return
        rims = np.meshgrid(*(c + 0.999 * r * (RIM if r else RIM[:1]) for c, r in arguments))
        real = PRIMITIVES[name].numpy(*(rim.real for rim in rims))
        for values in (continued(name)(centres, *rims), real):
            assert np.all(np.abs(values - centre) <= radius * (1 + 1e-9) + 1e-9 * (1 + abs(centre)))


@pytest.mark.parametrize("name", sorted(set(PRIMITIVES) - {"choose", "relax", "logical_xor"}))
def test_a_small_ball_away_from_any_singularity_stays_small(name):
    centres = [1.3] if name == "arccosh" else [0.3, 0.7, 0.9][: PRIMITIVES[name].arity]
    assert getattr(balls, name)(*((centre, 1e-3) for centre in centres))[1] < 0.05


@pytest.mark.parametrize(
    ("point", "linear", "previous"),
    [((1.5, 0.25), 1, 0), ((-3, 1), 0, 0), ((9, 1), 0, 0), ((2, 0.1), np.inf, np.inf), ((1, 0.1), np.inf, 0)],
)
def test_a_table_has_a_ball_only_within_one_segment(point, linear, previous):
    table = np.array([3, 1, 2, 4, 0, 4, 5.0])
    assert balls.interp_linear(table, 0, point) == (m.interp_linear(table, 0, point[0]), linear)
    assert balls.interp_previous(table, 0, point)[1] == previous
