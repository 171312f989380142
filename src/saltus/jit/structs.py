"""Records that Python and compiled code share.

A `Struct` declares its fields by annotation. Compiled code receives one pointer to it, so a call costs
the same however many fields there are, and nothing is reference counted. Uncompiled code uses the same
object through ordinary attributes.

| Annotation | In a kernel |
|---|---|
| `int`, `float`, `np.uint64` | a number, which kernels may assign |
| `Reals`, `Indices`, `Longs`, `Flags`, `list[...]` | a pointer: index it, but take no `len` or slice |
| a `Struct` subclass | a pointer to it |
| `Any` | a pointer to some Struct, only to be passed on |
| `Callable[...]` | the address of a compiled function (see `native.bind`) |
"""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, ClassVar, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]
Indices = NDArray[np.int32]
Longs = NDArray[np.int64]
Flags = NDArray[np.uint8]

ELEMENTS: dict[Any, Any] = {Reals: np.float64, Indices: np.int32, Longs: np.int64, Flags: np.uint8}
NUMBERS: dict[Any, Any] = {int: np.int64, float: np.float64, np.uint64: np.uint64}
PADDING = 16  # words, so that threads share no cache line


class _Number:
    """A field that lives in the record itself."""

    def __init__(self, word: int, dtype: Any) -> None:
        self.word, self.dtype = word, dtype

    def __get__(self, struct: "Struct", owner: type) -> Any:
        return struct._views[self.dtype][self.word]

    def __set__(self, struct: "Struct", value: Any) -> None:
        struct._views[self.dtype][self.word] = value


class _Pointer:
    """A field whose object is kept alive by the instance, and whose address is in the record."""

    def __init__(self, word: int, name: str, element: Any) -> None:
        self.word, self.name, self.element = word, name, element

    def __set__(self, struct: "Struct", value: Any) -> None:
        if self.element is not None:
            value = np.ascontiguousarray(value, self.element)
            address = value.ctypes.data
        elif isinstance(value, list):
            table = struct.__dict__["_" + self.name] = np.array(
                [address_of(item) for item in value], np.int64
            )
            address = table.ctypes.data
        else:
            address = address_of(value)
        struct.__dict__[self.name] = value
        struct._views[np.int64][self.word] = address


def address_of(value: Any) -> int:
    """Where compiled code finds a Struct or a function; 0 for one that exists only in Python."""
    return getattr(value, "address", 0)


class Struct:
    """Base of every record. Fields left out of the constructor are zero, or null."""

    fields: ClassVar[dict[str, Any]] = {}
    _is_number: ClassVar[Any]  # by word
    _data: ClassVar[list[str]]  # the pointers to anything but functions

    def __init_subclass__(cls) -> None:
        cls.fields = dict(cls.__annotations__)
        for word, (name, hint) in enumerate(cls.fields.items()):
            number = NUMBERS.get(hint)
            setattr(cls, name, _Number(word, number) if number else _Pointer(word, name, ELEMENTS.get(hint)))
        cls._is_number = np.array([hint in NUMBERS for hint in cls.fields.values()] + [False] * PADDING)
        cls._data = [name for name, hint in cls.fields.items() if not (hint in NUMBERS or _is_code(hint))]

    def __init__(self, **values: Any) -> None:
        words = np.zeros(len(self.fields) + PADDING, np.int64)
        self._views = {dtype: words.view(dtype) for dtype in NUMBERS.values()}
        self.address = words.ctypes.data
        self.__setstate__(values)

    def __setstate__(self, values: dict[str, Any]) -> None:
        for name, value in values.items():
            type(self).__dict__[name].__set__(self, value)

    def __reduce__(self) -> tuple[Any, ...]:
        """Functions are left out: their addresses mean nothing to another process."""
        numbers = {name: getattr(self, name) for name, hint in self.fields.items() if hint in NUMBERS}
        return type(self), (), numbers | self._pointed_to()

    def __deepcopy__(self, memo: dict[int, Any]) -> "Struct":
        """What `__reduce__` would give, with the numbers copied all at once."""
        twin = memo[id(self)] = type(self)()
        np.copyto(twin._views[np.int64], self._views[np.int64], where=self._is_number)
        twin.__setstate__({name: deepcopy(value, memo) for name, value in self._pointed_to().items()})
        return twin

    def _pointed_to(self) -> dict[str, Any]:
        return {name: self.__dict__[name] for name in self._data if name in self.__dict__}


def _is_code(hint: Any) -> bool:
    return get_origin(hint) is Callable or (get_origin(hint) is list and _is_code(*get_args(hint)))


class Table(Struct):
    """A Struct that no kernel writes to, and that copies of a path therefore share."""

    def __deepcopy__(self, memo: dict[int, Any]) -> "Table":
        return self
