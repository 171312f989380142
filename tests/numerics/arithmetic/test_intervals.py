import itertools
from math import exp, inf, nan, pi

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.primitive_loops import SPECIAL, awkward, enclosures, rank, unrank, values

from saltus.expr.primitives import PRIMITIVES
from saltus.jit.native import bind
from saltus.jit.structs import Reals
from saltus.numerics.arithmetic import intervals
from saltus.numerics.arithmetic import maths as m

UNDEFINED = (nan, nan)
NUMBERS = st.sampled_from(SPECIAL) | st.floats(-10, 10) | st.floats(allow_nan=False)
INTERVALS = st.tuples(NUMBERS, NUMBERS).map(lambda ends: sorted(ends, key=rank)) | NUMBERS.map(
    lambda x: [x, x]
)


def random_boxes(name, rng, count):
    """Points, intervals a few floats wide, narrow ones, wide ones and undefined ones."""
    shape = count, PRIMITIVES[name].arity
    a = awkward(rng, shape)
    near = unrank(np.minimum(rank(a) + rng.integers(30, size=shape), rank(inf)))
    others = [a, a, near, a + 10 ** rng.uniform(-8, 1, shape), awkward(rng, shape)]
    b = np.choose(rng.integers(len(others), size=shape), others)
    boxes = unrank(np.sort(rank(np.stack([a, b], axis=-1))))
    boxes[rng.random(shape) < 0.01] = nan
    return boxes


def points_in(boxes, rng):
    """Ends, their neighbours, and interior points, whole or special ones among them."""
    low, high = boxes[..., 0], boxes[..., 1]
    share, steps = rng.random(low.shape), rng.integers(15, size=low.shape)
    with np.errstate(all="ignore"):
        inside = low * share + high * (1 - share)
    kinds = [*map(rank, (low, high, inside, np.rint(inside), awkward(rng, low.shape)))]
    kinds += [rank(low) + steps, rank(high) - steps]
    points = unrank(
        np.clip(np.choose(rng.integers(len(kinds), size=low.shape), kinds), rank(low), rank(high))
    )
    return np.where(np.isnan(low) & (share < 0.5), awkward(rng, low.shape), points)


def assert_enclosed(name, boxes, rng):
    points = points_in(boxes, rng)
    value, (low, high) = values(name, points), enclosures(name, boxes).T
    inside = ~np.isnan(value) & (rank(low) <= rank(value)) & (rank(value) <= rank(high))
    missed = np.flatnonzero(~(inside | (np.isnan(low) & np.isnan(high))) | (np.isnan(low) != np.isnan(high)))
    assert not [(boxes[i].tolist(), points[i].tolist(), low[i], value[i], high[i]) for i in missed[:3]]


@pytest.mark.parametrize("name", PRIMITIVES)
@settings(derandomize=True, deadline=None, max_examples=25)
@given(data=st.data())
def test_enclosures_contain_sampled_values(name, data):
    box = [data.draw(INTERVALS) for _ in range(PRIMITIVES[name].arity)]
    assert_enclosed(name, np.tile(box, (200, 1, 1)), np.random.default_rng(0))


@pytest.mark.parametrize("name", PRIMITIVES)
def test_enclosures_survive_rounding_and_special_values(name):
    rng = np.random.default_rng(1)
    assert_enclosed(name, random_boxes(name, rng, 30_000), rng)


@pytest.mark.parametrize("name", PRIMITIVES)
def test_compiled_and_uncompiled_enclosures_are_the_same_bits(name):
    boxes = random_boxes(name, np.random.default_rng(2), 300)
    np.testing.assert_array_equal(
        rank(enclosures(name, boxes)), rank(enclosures(name, boxes, compiled=False))
    )


@pytest.mark.parametrize("name", PRIMITIVES)
def test_finite_points_give_points(name):
    points = awkward(np.random.default_rng(3), (3000, PRIMITIVES[name].arity))
    points = points[np.isfinite(points).all(axis=1)]
    value = values(name, points)
    np.testing.assert_array_equal(enclosures(name, np.stack([points, points], axis=-1)).T, [value, value])


@pytest.mark.parametrize("name", PRIMITIVES)
def test_enclosures_shrink_with_their_arguments(name):
    points = np.random.default_rng(4).uniform(-4, 4, (300, PRIMITIVES[name].arity))
    boxes = np.stack([points, points + 1e-10], axis=-1)
    if name == "choose":
        boxes[:, 1], points[:, 1] = 2, 2
    value = values(name, points)
    defined = ~np.isnan(value)
    np.testing.assert_allclose(enclosures(name, boxes)[defined].T, [value[defined]] * 2, rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize(
    ("name", "box", "expected"),
    [
        ("square", [(-2, 3)], (0, 9)),
        ("sqrt", [(0, 4)], (0, 2)),
        ("sqrt", [(-1, 4)], UNDEFINED),
        ("exp", [(-inf, 0)], (0, 1)),
        ("exp", [UNDEFINED], UNDEFINED),
        ("log", [(0, 1)], (-inf, 0)),
        ("sin", [(1, 5)], (-1, 1)),
        ("sin", [(0, 2)], (0, 1)),
        ("cos", [(0, inf)], UNDEFINED),
        ("tan", [(1, 2)], (-inf, inf)),
        ("tanh", [(0, 50)], (0, 1)),
        ("arctan2", [(-1, 1), (-2, -1)], (-pi, pi)),
        ("gamma", [(-1.5, -0.5)], UNDEFINED),
        ("subtract", [(0, inf), (0, inf)], UNDEFINED),
        ("multiply", [(-1, 1), (1, inf)], UNDEFINED),
        ("divide", [(1, 2), (0, 4)], (0.25, inf)),
        ("divide", [(1, 2), (-4, -0.0)], (-inf, -0.25)),
        ("divide", [(1, 2), (-4, 0)], (-inf, inf)),
        ("divide", [(0, 1), (0, 1)], UNDEFINED),
        ("power", [(0, 1), (2.5, 2.5)], (0, 1)),
        ("power", [(-1, 1), (3, 3)], (-1, 1)),
        ("power", [(-1, 0.5), (4, 4)], (0, 1)),
        ("power", [(-1, 1), (-1, -1)], (-inf, inf)),
        ("power", [(-1, 1), (2, 3)], UNDEFINED),
        ("saturate", [(0, 1e30), (1, 2)], (0, 1)),
        ("choose", [(0, 5), (2, 2)], (0, 10)),
        ("relax", [(0, 0), (0, 0), (1, 1), (0, 5)], (0, 0)),
        ("maximum", [UNDEFINED, (0, 0)], UNDEFINED),
        ("less", [UNDEFINED, (inf, inf)], UNDEFINED),
        ("not_equal", [UNDEFINED, (0, 0)], UNDEFINED),
        ("is_true", [UNDEFINED], (0, 1)),
        ("logical_or", [UNDEFINED, (1, 1)], (1, 1)),
        ("logical_or", [UNDEFINED, (0, 1)], UNDEFINED),
        ("where", [UNDEFINED, (2, 3), (5, 6)], UNDEFINED),
        ("logical_and", [UNDEFINED, (0, 0)], (0, 0)),
        ("where", [(1, 1), (2, 3), UNDEFINED], (2, 3)),
        ("where", [(0, 1), (2, 3), UNDEFINED], UNDEFINED),
        ("where", [(0, 1), (2, 3), (5, 6)], (2, 6)),
    ],
)
def test_range_limits_poles_and_undefined_values(name, box, expected):
    np.testing.assert_array_equal(enclosures(name, [box])[0], expected)


@pytest.mark.parametrize(
    ("name", "box", "expected"),
    [
        ("saturate", [(1, 3), (1, 1)], (0.5, 0.75)),
        ("relax", [(3, 3), (0, 0), (2, 2), (1, 300)], (3 * exp(-600), 3 * exp(-2))),
        ("relax", [(1, 1), (2, 2), (2, 2), (0, inf)], (1, 1)),
        ("relax", [(-1, 5), (2, 2), (0, 0), (1, 2)], (1, 9)),
    ],
)
def test_repeated_arguments_do_not_loosen_enclosures(name, box, expected):
    # Each term gets SLACK, and the terms here are up to three times their sum.
    np.testing.assert_allclose(enclosures(name, [box])[0], expected, rtol=4 * intervals.SLACK)


@pytest.mark.parametrize(
    ("name", "start", "others"),
    [
        ("saturate", 2.0**53, [1.0]),
        ("tanh", 18.0, []),
        ("erf", 5.8, []),
        ("expit", 36.0, []),
        ("arctan", 5e15, []),
    ],
)
def test_enclosures_hold_where_a_function_rounds_to_its_limit(name, start, others):
    rng = np.random.default_rng(5)
    ends = np.sort(start * rng.uniform(1, 1.2, (20_000, 2)))
    boxes = np.stack([ends, *(np.full_like(ends, other) for other in others)], axis=1)
    assert_enclosed(name, boxes, rng)


def test_remainder_is_exact_from_the_first_float_of_a_period_to_the_last():
    near = unrank(rank(np.arange(1, 300) * 0.1)[:, None] + np.arange(-3, 4))
    starts = near[np.arange(len(near)), np.argmin(near % 0.1, axis=1)]
    periods = np.stack([starts[:-1], np.nextafter(starts[1:], 0)], axis=1)
    np.testing.assert_array_equal(enclosures("remainder", [(t, (0.1, 0.1)) for t in periods]), periods % 0.1)
    jumps = [((np.nextafter(t, 0), t), (0.1, 0.1)) for t in starts]
    assert (enclosures("remainder", jumps) == (0, 0.1)).all()


def enclose_table(x: Reals, low: float, high: float, out: Reals) -> None:
    out[0], out[1] = intervals.interp_linear(x, 1, (low, high))
    out[2], out[3] = intervals.interp_previous(x, 1, (low, high))


@pytest.mark.parametrize("prepare", [bind, lambda function: function], ids=["compiled", "uncompiled"])
def test_enclosures_of_tables_are_their_exact_ranges(prepare):
    knots = [0.0, 0.3, 1.0, 1.1, 4.0]
    x, out = np.array([nan, len(knots), *knots, 2.0, -0.7, 5.0, 0.1, 3.0, nan]), np.empty(4)
    grid = np.sort([-inf, -1, 0.2, 2, 3, 9, inf, *knots, *np.nextafter(knots, -inf)])
    for low, high in itertools.combinations_with_replacement(grid, 2):
        prepare(enclose_table)(x, low, high, out)
        for function, enclosure in ((m.interp_linear, out[:2]), (m.interp_previous, out[2:])):
            sampled = [function(x, 1, v) for v in grid if low <= v <= high]
            assert enclosure.tolist() == [min(sampled), max(sampled)]
    prepare(enclose_table)(x, nan, nan, out)
    assert np.isnan(out).all()
