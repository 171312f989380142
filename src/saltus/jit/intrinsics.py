"""Functions that are lowered straight to LLVM's instructions, so that Numba has nothing to compile."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import infer_global, make_concrete_template
from numba.extending import lower_builtin

Emit = Callable[..., Any]  # (builder, *values), which builds the result


def compiled_as(emit: Emit, result: Any, *arguments: Any) -> Callable[[Any], Any]:
    """Give a Python function its compiled form, for these Numba types."""

    def register(function: Any) -> Any:
        template = make_concrete_template(function.__name__, function, [result(*arguments)])
        infer_global(function, types.Function(template))
        lower_builtin(function, *arguments)(lambda context, builder, _, values: emit(builder, *values))
        return function

    return register


def calling(symbol: str) -> Emit:
    """A call of a pure function, whose result has the type of its arguments."""

    def emit(builder: Any, *values: Any) -> Any:
        kind = ir.FunctionType(values[0].type, [value.type for value in values])
        callee = cgutils.get_or_insert_function(builder.module, kind, symbol)
        if not symbol.startswith("llvm."):
            for attribute in ("nounwind", "readnone"):
                callee.attributes.add(attribute)
        return builder.call(callee, values)

    return emit
