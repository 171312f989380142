"""Numba's typing context, made to remember its answers about operators and built-in functions.

Numba tries dozens of templates, among them those of NumPy's ufuncs, for each `+` or `[]`. It does so in every
round of type inference, and again as it emits the code. Kernels use few types, so few of the questions
differ.
"""

from functools import cache
from typing import Any

from numba import types
from numba.core.typing import Context, Signature
from numba.extending import models, register_model


class _Remembered(types.Function):
    """A function's type. Numba interns types by class, so users' own compilations never meet this one."""

    def get_call_type(
        self, context: "RememberingContext", args: tuple[types.Type, ...], kws: Any
    ) -> Signature:
        return self._call_type(context.original, tuple(args), tuple(dict(kws).items()))

    @cache  # noqa: B019  Types live as long as the process in any case.
    def _call_type(self, context: Context, args: tuple[types.Type, ...], kws: Any) -> Signature:
        return super().get_call_type(context, args, dict(kws))


register_model(_Remembered)(models.OpaqueModel)


@cache
def _remembered(function: types.Function) -> _Remembered:
    return _Remembered(function.templates)


class RememberingContext(Context):
    """It shares all its state with the original."""

    def __init__(self, original: Context) -> None:
        self.__dict__.update(vars(original), original=original)

    def _lookup_global(self, value: object) -> types.Type | None:
        found = self.original._lookup_global(value)
        return _remembered(found) if type(found) is types.Function else found

    def resolve_value_type(self, value: object) -> types.Type:
        return (callable(value) and self._lookup_global(value)) or self.original.resolve_value_type(value)
