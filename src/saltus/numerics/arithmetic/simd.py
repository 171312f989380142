"""Explicit SIMD on octets, which are vectors of eight floats, for loops that LLVM would not vectorise.

An octet has `+`, `-`, `*`, `/` and `abs`, element by element. Uncompiled it is a NumPy array, with the same
bits. `load` and `store` treat an array of floats as consecutive octets.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from saltus.jit import vectors
from saltus.jit.intrinsics import compiled_as
from saltus.jit.native import inline
from saltus.jit.structs import Reals
from saltus.jit.vectors import OCTET, WIDTH
from saltus.numerics.arithmetic import maths as m

Octet = NDArray[np.float64]


@compiled_as(vectors.load, OCTET, Reals, int)
def load(array: Reals, index: int) -> Octet:
    return array[index * WIDTH : (index + 1) * WIDTH].copy()


@compiled_as(vectors.store, None, Reals, int, OCTET)
def store(array: Reals, index: int, octet: Octet) -> None:
    array[index * WIDTH : (index + 1) * WIDTH] = octet


@compiled_as(vectors.spread, OCTET, float)
def spread(value: float) -> Octet:
    return np.full(WIDTH, value)


@compiled_as(vectors.item, float, OCTET, int)
def item(octet: Octet, index: int) -> float:
    return octet[index]


@compiled_as(vectors.fma, OCTET, OCTET, OCTET, OCTET)
def fma(a: Octet, b: Octet, c: Octet) -> Octet:
    return np.array(list(map(m.fma, a, b, c)))


def _halves(first: int, second: int) -> Callable[[Octet, Octet], Octet]:
    """The function that joins two of the four halves of two octets."""
    order = [half * WIDTH // 2 + at for half in (first, second) for at in range(WIDTH // 2)]
    return compiled_as(partial(vectors.shuffle, order), OCTET, OCTET, OCTET)(
        lambda a, b: np.append(a, b)[order]
    )


fronts, backs, back_and_front, front_and_back = _halves(0, 2), _halves(1, 3), _halves(1, 2), _halves(0, 3)


@inline
def total(octet: Octet) -> float:
    folded = octet + back_and_front(octet, octet)
    return (item(folded, 0) + item(folded, 2)) + (item(folded, 1) + item(folded, 3))


@inline
def combination(columns: Reals, count: int, weights: Reals, index: int) -> Octet:
    """The sum of the first `count` octets of `columns`, weighted by octet `index` of `weights`."""
    result = spread(0.0)
    for column in range(count):
        result = fma(load(columns, column), spread(weights[index * WIDTH + column]), result)
    return result
