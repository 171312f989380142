"""Calling a function that a user compiled with Numba."""

from collections.abc import Callable

import numba
from numba.core.ccallback import CFunc
from numba.extending import is_jitted

from saltus.jit.pointers import numba_type

__all__ = ["CompileError", "entry_point", "is_jitted"]

CompileError = numba.NumbaError


def entry_point(wrapper: Callable[..., object], hint: object) -> CFunc:
    """Compile a wrapper of such a function, to the `Callable` type `hint`.

    Unlike a kernel, it may allocate and catch exceptions. It is never cached, since no hash could cover all
    that the user's code reads.
    """
    return numba.cfunc(numba_type(hint).sig)(wrapper)
