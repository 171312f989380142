"""How Numba sees Structs and their arrays: as bare pointers.

Every load and store is tagged with what it touches (one field, or arrays of one element type), so that
LLVM can keep values in registers across stores to anything else. Whole numbers are read as int64, so that
a function is compiled once whatever array its argument came from.
"""

import operator
import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, Signature, infer_global
from numba.extending import (
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
)

from saltus.jit.structs import ELEMENTS, NUMBERS, Struct, Table, address_of

Values = Sequence[ir.Value]


class StructType(types.Type):
    def __init__(self, cls: Any) -> None:
        self.cls = cls
        super().__init__(f"{cls.__module__}.{cls.__name__}")


class ArrayType(types.Type):
    def __init__(self, element: types.Type) -> None:
        self.element = element
        self.item = types.int64 if isinstance(element, types.Integer) else element
        super().__init__(f"saltus.array({element})")


register_model(StructType)(models.OpaqueModel)
register_model(ArrayType)(models.OpaqueModel)


def numba_type(hint: Any) -> types.Type:
    """The Numba type that an annotation stands for."""
    if hint in NUMBERS:
        return from_dtype(np.dtype(NUMBERS[hint]))
    if hint in ELEMENTS:
        return ArrayType(from_dtype(np.dtype(ELEMENTS[hint])))
    if hint is Any:
        return types.voidptr
    if hint in (None, type(None)):
        return types.void
    if get_origin(hint) is tuple:
        return types.Tuple(tuple(map(numba_type, get_args(hint))))
    if get_origin(hint) is list:
        return ArrayType(numba_type(*get_args(hint)))
    if get_origin(hint) is Callable:
        arguments, result = get_args(hint)
        return types.ExternalFunctionPointer(numba_type(result)(*map(numba_type, arguments)), address_of)
    return StructType(hint)


@cache
def field_hints(cls: Any) -> dict[str, Any]:
    """Each field's annotation. It may name a Struct that its module cannot import without a cycle."""
    structs = {each.__name__: each for each in Struct.__subclasses__()}
    hints = get_type_hints(cls, structs | vars(sys.modules[cls.__module__]))
    return {name: hints[name] for name in cls.fields}


@cache
def field_types(cls: Any) -> dict[str, types.Type]:
    return {name: numba_type(hint) for name, hint in field_hints(cls).items()}


def tagged(builder: ir.IRBuilder, access: ir.Instruction, name: str) -> ir.Instruction:
    """Tell LLVM that a load or store cannot overlap any that is tagged with another name."""
    module, zero = builder.module, ir.IntType(64)(0)
    kind = module.add_metadata([name, module.add_metadata(["saltus"]), zero])
    access.set_metadata("tbaa", module.add_metadata([kind, kind, zero]))
    return access


def _address(
    context: BaseContext, builder: ir.IRBuilder, pointer: ir.Value, kind: types.Type, index: ir.Value | int
) -> ir.Value:
    return cgutils.gep_inbounds(
        builder, builder.bitcast(pointer, context.get_value_type(kind).as_pointer()), index
    )


@infer_getattr
class _Fields(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> types.Type | None:
        return field_types(struct.cls).get(name)


@lower_getattr_generic(StructType)
def _load_field(
    context: BaseContext, builder: ir.IRBuilder, struct: StructType, pointer: ir.Value, name: str
) -> ir.Value:
    kind, word = field_types(struct.cls)[name], list(struct.cls.fields).index(name)
    value = tagged(builder, builder.load(_address(context, builder, pointer, kind, word)), f"{struct}.{name}")
    if issubclass(struct.cls, Table) or not isinstance(kind, types.Number):  # only Python sets these
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@lower_setattr_generic(StructType)
def _store_field(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values, name: str
) -> None:
    struct = signature.args[0]
    kind, word = field_types(struct.cls)[name], list(struct.cls.fields).index(name)
    value = context.cast(builder, arguments[1], signature.args[1], kind)
    tagged(
        builder,
        builder.store(value, _address(context, builder, arguments[0], kind, word)),
        f"{struct}.{name}",
    )


@infer_global(operator.getitem)
@infer_global(operator.setitem)
class _Items(AbstractTemplate):
    def generic(self, args: tuple[types.Type, ...], options: object) -> Signature | None:
        array, index, *value = args
        if not (isinstance(array, ArrayType) and isinstance(index, types.Integer)):
            return None
        return types.void(array, types.int64, array.element) if value else array.item(array, types.int64)


@lower_builtin(operator.getitem, ArrayType, types.int64)
def _load_item(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
) -> ir.Value:
    array, (pointer, index) = signature.args[0], arguments
    value = tagged(
        builder, builder.load(_address(context, builder, pointer, array.element, index)), array.name
    )
    return context.cast(builder, value, array.element, array.item)


@lower_builtin(operator.setitem, ArrayType, types.int64, types.Any)
def _store_item(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values) -> None:
    array, (pointer, index, value) = signature.args[0], arguments
    tagged(
        builder, builder.store(value, _address(context, builder, pointer, array.element, index)), array.name
    )


def prefetch(array: Any, index: int) -> None:
    """Ask for an element to be brought into the cache. It has no other effect, even out of bounds."""


@type_callable(prefetch)
def _prefetch_type(context: object) -> Callable[[types.Type, types.Type], types.Type | None]:
    return lambda array, index: types.void if index == types.int64 else None


@lower_builtin(prefetch, ArrayType, types.int64)
def _prefetch(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values) -> None:
    (pointer, index), word = arguments, ir.IntType(32)
    address = builder.bitcast(
        _address(context, builder, pointer, signature.args[0].element, index), cgutils.voidptr_t
    )
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
    # The three constants ask for a read, into the nearest cache, of data rather than code.
    builder.call(
        cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"),
        [address, word(0), word(3), word(1)],
    )
