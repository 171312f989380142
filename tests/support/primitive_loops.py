"""Loops that apply one primitive to rows of arguments, traced as leaves are."""

from functools import cache

import numpy as np

from saltus.codegen.tracer import compiled, count, inlined
from saltus.expr.primitives import PRIMITIVES
from saltus.jit.structs import Reals
from saltus.numerics.arithmetic import floats, intervals

SIZES = [0.0, 5e-324, 1e-300, 0.1, 0.5, 1.0, np.pi / 2, 2.0, 3.0, 171.7, 710.0, 2.0**53, 1.7e308, np.inf]
SPECIAL = [-size for size in reversed(SIZES)] + SIZES


@cache
def _loop(name, width, is_compiled):
    n = PRIMITIVES[name].arity

    def values(x: Reals, out: Reals, rows: int) -> None:
        for row in count(0, rows):
            out[row] = inlined(getattr(floats, name), *(x[n * row + i] for i in range(n)))

    def enclosures(x: Reals, out: Reals, rows: int) -> None:
        for row in count(0, rows):
            pairs = ((x[2 * (n * row + i)], x[2 * (n * row + i) + 1]) for i in range(n))
            out[2 * row], out[2 * row + 1] = inlined(getattr(intervals, name), *pairs)

    loop = values if width == 1 else enclosures
    return compiled(loop) if is_compiled else loop


def _apply(name, rows, width, is_compiled):
    flat, out = np.array(rows, float).ravel(), np.empty(len(rows) * width)
    with np.errstate(all="ignore"):  # uncompiled, on Python's floats, which raise more readily than NumPy's
        _loop(name, width, is_compiled)(flat if is_compiled else flat.tolist(), out, len(rows))
    return out


def values(name, rows, compiled=True):
    """The primitive's value for each row of numbers."""
    return _apply(name, rows, 1, compiled)


def enclosures(name, rows, compiled=True):
    """The primitive's enclosure for each row of intervals."""
    return _apply(name, rows, 2, compiled).reshape(-1, 2)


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
