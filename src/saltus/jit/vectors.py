"""LLVM's vectors of eight floats: their Numba type, and the instructions that `simd.py` is compiled to."""

import operator

from llvmlite import ir
from numba import types
from numba.core.datamodel import DataModelManager
from numba.extending import models, register_model

from saltus.jit.intrinsics import calling, compiled_as
from saltus.jit.pointers import numba_type, tagged
from saltus.jit.structs import Reals

WIDTH = 8
_VECTOR, _INDEX = ir.VectorType(ir.DoubleType(), WIDTH), ir.IntType(32)


class _OctetType(types.Type):
    pass


@register_model(_OctetType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, kind: _OctetType) -> None:
        super().__init__(manager, kind, _VECTOR)


OCTET, _REALS = _OctetType("saltus.octet"), numba_type(Reals)


def _address(builder: ir.IRBuilder, array: ir.Value, index: ir.Value) -> ir.Value:
    return builder.gep(builder.bitcast(array, _VECTOR.as_pointer()), [index], inbounds=True)


def load(builder: ir.IRBuilder, array: ir.Value, index: ir.Value) -> ir.Value:
    return tagged(builder, builder.load(_address(builder, array, index), align=8), _REALS.name)


def store(builder: ir.IRBuilder, array: ir.Value, index: ir.Value, octet: ir.Value) -> None:
    tagged(builder, builder.store(octet, _address(builder, array, index), align=8), _REALS.name)


def shuffle(order: list[int], builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.shuffle_vector(a, b, ir.VectorType(_INDEX, WIDTH)(order))


def spread(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    first = builder.insert_element(_VECTOR(None), value, _INDEX(0))
    return shuffle([0] * WIDTH, builder, first, first)


item, fma = ir.IRBuilder.extract_element, calling("llvm.fma.v8f64")

for _name, _emit in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    compiled_as(getattr(ir.IRBuilder, _emit), OCTET, OCTET, OCTET)(getattr(operator, _name))
compiled_as(ir.IRBuilder.fneg, OCTET, OCTET)(operator.neg)
compiled_as(calling("llvm.fabs.v8f64"), OCTET, OCTET)(abs)
