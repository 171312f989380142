"""Finding which entry points some code needs, before any of them is compiled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Kernel = Callable[..., Any]

_noted: ContextVar[list[Kernel] | None] = ContextVar("noted", default=None)


@contextmanager
def deferring() -> Iterator[list[Kernel]]:
    """Within this, and on this thread, `bind` lists what the cache lacks and does not compile it.

    A Struct holds a null address for such a kernel. So unless the list stays empty, no Struct that was given
    functions within this may be run.
    """
    noted: list[Kernel] = []
    token = _noted.set(noted)
    try:
        yield noted
    finally:
        _noted.reset(token)


def is_deferring() -> bool:
    return _noted.get() is not None


class Deferred:
    """An entry point that is compiled once it is called or asked for its address, and so is safe to keep."""

    def __init__(
        self, function: Kernel, compile: Callable[[Kernel], Any], is_ready: Callable[[Kernel], bool]
    ) -> None:
        self.function, self._compile, self._is_ready = function, compile, is_ready

    def stays_deferred(self) -> bool:
        """If it does, it is listed."""
        noted = _noted.get()
        if noted is None or self._is_ready(self.function):
            return False
        if self.function not in noted:
            noted.append(self.function)
        return True

    @property
    def address(self) -> int:
        return self._compile(self.function).address

    def __call__(self, *arguments: Any) -> Any:
        return self._compile(self.function)(*arguments)
