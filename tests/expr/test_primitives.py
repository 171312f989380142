import itertools
import math
import subprocess
import sys

import numpy as np
import pytest
from support.primitive_loops import SPECIAL, awkward, rank, values

from saltus.expr.primitives import PRIMITIVES


def arguments(name):
    arity = PRIMITIVES[name].arity
    special = [*SPECIAL, np.nan] if arity <= 2 else [-np.inf, -2.0, -0.0, 0.0, 0.3, 1.0, np.inf, np.nan]
    grid = list(itertools.product(special, repeat=arity))
    return np.concatenate([grid, awkward(np.random.default_rng(0), (1000, arity))])


def by_numpy(name, rows):
    with np.errstate(all="ignore"):
        return np.asarray(PRIMITIVES[name].numpy(*np.array(rows, float).T), float)


@pytest.mark.parametrize("name", PRIMITIVES)
def test_compiled_and_uncompiled_code_give_the_same_bits(name):
    rows = arguments(name)
    np.testing.assert_array_equal(rank(values(name, rows)), rank(values(name, rows, compiled=False)))


@pytest.mark.parametrize("name", PRIMITIVES)
def test_code_agrees_with_numpy(name):
    rows = arguments(name)
    np.testing.assert_allclose(values(name, rows), by_numpy(name, rows), rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize("name", ["remainder", "fmod", "floor_divide"])
def test_whole_division_matches_numpy_exactly_at_the_ends_of_periods(name):
    rows = [(k / 10, period) for k in range(-200, 200) for period in (0.1, -0.1, 0.3)]
    rows += [(np.pi * 7.0**k, 0.3) for k in range(30)]
    np.testing.assert_array_equal(rank(values(name, rows)), rank(by_numpy(name, rows)))


@pytest.mark.parametrize("evaluate", [values, by_numpy])
def test_choose_counts_combinations_exactly(evaluate):
    rows = list(itertools.product([0, 1, 2, 3, 7, 50, 1000], range(6)))
    assert evaluate("choose", rows).tolist() == [math.comb(x, n) for x, n in rows]
    assert evaluate("choose", [(1.5, 2), (-3, 2)]).tolist() == [0, 0]
    assert np.isnan(evaluate("choose", [(5, -1), (5, 1.5), (1e300, 1e18)])).all()


@pytest.mark.parametrize("evaluate", [values, by_numpy])
@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ((2, 3, 0, 5), 17),
        ((2, 3, 4, 0), 2),
        ((0, 1, 1e-9, 1), 1 - 0.5e-9),
        ((0, 1, 1e-320, 0.3), 0.3),
        ((3, 0, 2, 300), 3 * math.exp(-600)),
        ((3, 1, 2, np.inf), 0.5),
        ((1, 1, -1, 2), 2 * math.exp(2) - 1),
    ],
)
def test_relax_keeps_its_relative_accuracy(evaluate, row, expected):
    np.testing.assert_allclose(evaluate("relax", [row]), expected, rtol=1e-15)


def test_text_is_parenthesised_in_pythons_order():
    order = [
        "logical_or",
        "logical_and",
        "logical_not",
        "less",
        "add",
        "multiply",
        "negative",
        "power",
        "exp",
    ]
    levels = [PRIMITIVES[name].precedence for name in order]
    assert levels == sorted(set(levels))
    assert PRIMITIVES["where"].text.format("c", "a", "b") == "where(c, a, b)"


def test_importing_the_table_leaves_scipy_special_unloaded():
    script = "import sys, saltus.expr.primitives; sys.exit('scipy.special' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
