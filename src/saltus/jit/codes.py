"""Enumerations that kernels see as plain whole numbers.

Numba would give each enumeration a type of its own, which could not be kept in a Struct's field or an array.
"""

from enum import EnumType, IntEnum
from typing import Any

from numba import types
from numba.extending import typeof_impl


class _CodeType(EnumType):
    pass


class Code(IntEnum, metaclass=_CodeType):
    pass


@typeof_impl.register(_CodeType)
def _type_of_enumeration(enumeration: Any, context: Any) -> Any:
    return types.Module(enumeration)  # Numba takes a module's attributes as constants


@typeof_impl.register(Code)
def _type_of_member(member: Code, context: Any) -> Any:
    return types.int64
