"""Eight floats that the processor works on together, where LLVM would not see that it may.

An octet has `+`, `-`, `*`, `/` and `abs`, element by element. Uncompiled it is a NumPy array, with the same
bits. An array of floats is read as octets side by side.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from saltus.jit.intrinsics import calling, compiled_as
from saltus.jit.native import inline
from saltus.jit.pointers import numba_type, tagged
from saltus.jit.structs import Reals
from saltus.numerics.arithmetic import maths as m

Octet = Any
WIDTH = 8

_VECTOR, _INDEX = ir.VectorType(ir.DoubleType(), WIDTH), ir.IntType(32)


class _OctetType(types.Type):
    pass


@register_model(_OctetType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_OCTET, _REALS = _OctetType("saltus.octet"), numba_type(Reals)


def _address(builder: Any, array: Any, index: Any) -> Any:
    return builder.gep(builder.bitcast(array, _VECTOR.as_pointer()), [index], inbounds=True)


def _load(builder: Any, array: Any, index: Any) -> Any:
    return tagged(builder, builder.load(_address(builder, array, index), align=8), _REALS.name)


def _store(builder: Any, array: Any, index: Any, octet: Any) -> None:
    tagged(builder, builder.store(octet, _address(builder, array, index), align=8), _REALS.name)


def _shuffle(order: list[int], builder: Any, a: Any, b: Any) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(_INDEX, WIDTH)(order))


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), value, _INDEX(0))
    return _shuffle([0] * WIDTH, builder, first, first)


for _name, _emit in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    compiled_as(getattr(ir.IRBuilder, _emit), _OCTET, _OCTET, _OCTET)(getattr(operator, _name))
compiled_as(ir.IRBuilder.fneg, _OCTET, _OCTET)(operator.neg)
compiled_as(calling("llvm.fabs.v8f64"), _OCTET, _OCTET)(abs)


@compiled_as(_load, _OCTET, _REALS, types.int64)
def load(array: Reals, index: int) -> Octet:
    return array[index * WIDTH : (index + 1) * WIDTH].copy()


@compiled_as(_store, types.void, _REALS, types.int64, _OCTET)
def store(array: Reals, index: int, octet: Octet) -> None:
    array[index * WIDTH : (index + 1) * WIDTH] = octet


@compiled_as(_spread, _OCTET, types.float64)
def spread(value: float) -> Octet:
    return np.full(WIDTH, value)


@compiled_as(lambda builder, *values: builder.extract_element(*values), types.float64, _OCTET, types.int64)
def item(octet: Octet, index: int) -> float:
    return octet[index]


@compiled_as(calling("llvm.fma.v8f64"), _OCTET, _OCTET, _OCTET, _OCTET)
def fma(a: Octet, b: Octet, c: Octet) -> Octet:
    return np.array(list(map(m.fma, a, b, c)))


def _halves(first: int, second: int) -> Callable[[Octet, Octet], Octet]:
    """The function that joins two of the four halves of two octets."""
    order = [half * WIDTH // 2 + at for half in (first, second) for at in range(WIDTH // 2)]
    return compiled_as(partial(_shuffle, order), _OCTET, _OCTET, _OCTET)(lambda a, b: np.append(a, b)[order])


fronts, backs, back_and_front, front_and_back = _halves(0, 2), _halves(1, 3), _halves(1, 2), _halves(0, 3)


# The rational primitives, for generated leaves.
add, subtract, multiply = operator.add, operator.sub, operator.mul
divide, negative = operator.truediv, operator.neg


@inline
def square(x: Octet) -> Octet:
    return x * x


@inline
def saturate(x: Octet, half: Octet) -> Octet:
    return x / (half + x)


@inline
def total(octet: Octet) -> float:
    folded = octet + back_and_front(octet, octet)
    return (item(folded, 0) + item(folded, 2)) + (item(folded, 1) + item(folded, 3))


@inline
def combination(columns: Reals, count: int, weights: Reals, index: int) -> Octet:
    """The sum of `count` octets, weighted by the elements of another."""
    result = spread(0.0)
    for column in range(count):
        result = fma(load(columns, column), spread(weights[index * WIDTH + column]), result)
    return result
