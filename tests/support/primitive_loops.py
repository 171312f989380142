"""Loops that apply one primitive to rows of arguments, generated from the table as leaves are."""

import numpy as np

from saltus.expr.primitives import PRIMITIVES
from saltus.jit import cache
from saltus.jit.native import bind

SIZES = [0.0, 5e-324, 1e-300, 0.1, 0.5, 1.0, np.pi / 2, 2.0, 3.0, 171.7, 710.0, 2.0**53, 1.7e308, np.inf]
SPECIAL = [-size for size in reversed(SIZES)] + SIZES

SOURCE = """
from saltus.numerics.arithmetic import intervals
from saltus.numerics.arithmetic import maths as m
from saltus.jit.structs import Reals

def values(x: Reals, out: Reals, rows: int) -> None:
    for row in range(rows):
        {names}, = {numbers},
        out[row] = {code}

def enclosures(x: Reals, out: Reals, rows: int) -> None:
    for row in range(rows):
        out[2 * row], out[2 * row + 1] = intervals.{name}({pairs})
"""


def _loops(name):
    primitive = PRIMITIVES[name]
    n = primitive.arity
    names = [f"v{i}" for i in range(n)]
    return cache.module(
        SOURCE.format(
            name=name,
            names=", ".join(names),
            code=primitive.code.format(*names),
            numbers=", ".join(f"x[{n} * row + {i}]" for i in range(n)),
            pairs=", ".join(
                f"(x[{2 * n} * row + {2 * i}], x[{2 * n} * row + {2 * i + 1}])" for i in range(n)
            ),
        )
    )


def _apply(loop, rows, width, compiled):
    flat, out = np.array(rows, float).ravel(), np.empty(len(rows) * width)
    with np.errstate(all="ignore"):
        if compiled:
            bind(loop)(flat, out, len(rows))
        else:  # on Python's floats, which raise more readily than NumPy's
            loop(flat.tolist(), out, len(rows))
    return out


def values(name, rows, compiled=True):
    """The primitive's `code` for each row of numbers."""
    return _apply(_loops(name).values, rows, 1, compiled)


def enclosures(name, rows, compiled=True):
    """The primitive's enclosure for each row of intervals."""
    return _apply(_loops(name).enclosures, rows, 2, compiled).reshape(-1, 2)


def rank(x):
    """Integers in the order of the floats, with -0 just below 0; one integer for every NaN."""
    bits = np.where(np.isnan(x), np.nan, x).view(np.int64)
    return np.where(bits < 0, bits ^ np.iinfo(np.int64).max, bits)


def unrank(ranks):
    return np.where(ranks < 0, ranks ^ np.iinfo(np.int64).max, ranks).view(float)


def awkward(rng, shape):
    """A mixture of special values, whole numbers, ordinary numbers and numbers of any size."""
    any_size = rng.choice([-1, 1], shape) * 10 ** (rng.uniform(-1, 1, shape) * rng.choice([20, 308], shape))
    kinds = [rng.choice(SPECIAL, shape), rng.integers(-5, 9, shape), rng.normal(1, 3, shape), any_size]
    return np.choose(rng.integers(len(kinds), size=shape), kinds)
